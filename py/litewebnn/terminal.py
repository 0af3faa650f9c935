"""Output for people. Text from a model is only ever shown: it can't steer the terminal."""

import sys
from collections.abc import Sequence


def _plain(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: object = "", end: str = "\n") -> None:
    print(_plain(str(text)), end=end, flush=True)


def notice(text: str) -> None:
    print(_plain(text), file=sys.stderr, flush=True)


def table(rows: Sequence[Sequence[object]], indent: str = "") -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

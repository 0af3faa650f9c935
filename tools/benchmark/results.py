"""The tables, the bars that they are held to, and what went wrong."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf, isnan
from statistics import geometric_mean
from typing import NamedTuple

SLACK_MS = 0.2
"""Added to both sides of a ratio, so that the smallest models don't decide a mean."""


class Fault(Exception):
    """A figure can't be trusted."""


class Row(NamedTuple):
    name: str
    ours: float
    theirs: float
    compile_ms: float
    note: str = ""
    profile: str = ""
    peer_failure: str = ""
    """With one, `theirs` is native LiteRT's time, or NaN."""

    @property
    def ratio(self) -> float:
        return (self.ours + SLACK_MS) / (self.theirs + SLACK_MS)

    def cells(self) -> tuple[object, ...]:
        return self.name, self.ours, self.theirs, self.ratio, round(self.compile_ms), self.note


class Bars(NamedTuple):
    """The most for the geometric mean of a group's ratios, the most for one of them, and the aim for the mean."""

    mean: float
    worst: float
    aim: float


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, unless there are no rows."""
    if body := [[*map(_text, row)] for row in rows]:
        print(f"\n## {title}\n")
        for line in head, ["---"] * len(head), *body:
            print("|", " | ".join(line), "|", flush=True)


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return "" if isnan(cell) else f"{cell:.2f}"
    return str(cell).replace("|", "\\|")


def verdict(holds: bool) -> str:
    return "met" if holds else "MISSED"


@dataclass
class Results:
    faults: list[str] = field(default_factory=list)
    _groups: list[Sequence[object]] = field(default_factory=list)
    _limits: list[Sequence[object]] = field(default_factory=list)

    @contextmanager
    def noting_faults(self, name: str) -> Iterator[None]:
        """Around one case, so that its fault doesn't cost the others' figures."""
        try:
            yield
        except Fault as fault:
            self.faults.append(f"{name}: {fault}")

    def ratios(
        self, title: str, rows: Iterable[Row], bars: Bars | None = None, peer: str = "LiteRT.js"
    ) -> None:
        """Print a group's table, the worst first. The cases that LiteRT.js fails count in no mean."""
        rows = sorted(rows, key=lambda row: inf if isnan(row.ratio) else -row.ratio)
        if paired := [row for row in rows if not row.peer_failure]:
            mean, worst = geometric_mean(row.ratio for row in paired), paired[0]
            cells = [*(row.cells() for row in paired), ("Geometric mean", "", "", mean, "", "")]
            table(title, ("Case", "Ours", peer, "Ratio", "Our compile", "Note"), cells)
            if bars:
                outcome = verdict(mean <= bars.mean and worst.ratio <= bars.worst)
                named = f"{worst.ratio:.2f} ({worst.name})"
                self._groups.append(
                    (title, len(paired), mean, bars.mean, named, bars.worst, bars.aim, outcome)
                )
        head = "Case", "Ours", "Native LiteRT", "Ratio", "Our compile", "Note", "Why"
        unpaired = ((*row.cells(), row.peer_failure) for row in rows if row.peer_failure)
        table(f"{title}: what LiteRT.js can't run", head, unpaired)
        for row in rows:
            if row.profile:
                print(f"\n{row.name}:\n```\n{row.profile}\n```")

    def limit(self, what: str, value: float, most: float) -> None:
        """Keep a figure and its bar for the summary."""
        self._limits.append((what, float(value), float(most), verdict(value <= most)))

    def sum_up(self) -> None:
        head = "Our time over the peer's", "Cases", "Mean", "Bar", "Worst", "No case above", "Aim", "Outcome"
        table("Summary", head, self._groups)
        table("Other bars", ("What", "Measured", "At most", "Outcome"), self._limits)
        table("FAILED", ["Why"], ([fault] for fault in self.faults))

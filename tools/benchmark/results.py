"""The tables, the bars that they are held to, and what went wrong."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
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

    @property
    def ratio(self) -> float:
        return (self.ours + SLACK_MS) / (self.theirs + SLACK_MS)


class Bars(NamedTuple):
    """The most for the geometric mean of a group's ratios, the most for one of them, and the aim for the mean."""

    mean: float
    worst: float
    aim: float


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, unless there are no rows."""
    if body := [[f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]:
        print(f"\n## {title}\n")
        for line in head, ["---"] * len(head), *body:
            print("|", " | ".join(line), "|", flush=True)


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

    def ratios(self, title: str, rows: Iterable[Row], bars: Bars | None = None) -> None:
        """Print a group's table, the worst first."""
        if not (rows := sorted(rows, key=lambda row: -row.ratio)):
            return
        mean, worst = geometric_mean(row.ratio for row in rows), rows[0]
        cells = [(row.name, row.ours, row.theirs, row.ratio, round(row.compile_ms), row.note) for row in rows]
        head = "Case", "Ours", "LiteRT.js", "Ratio", "Our compile", "Note"
        table(title, head, [*cells, ("Geometric mean", "", "", mean, "", "")])
        if bars:
            outcome = verdict(mean <= bars.mean and worst.ratio <= bars.worst)
            print(f"\nBar {bars.mean}, no case above {bars.worst}, aim {bars.aim}: {outcome}")
            named = f"{worst.ratio:.2f}, {worst.name}"
            self._groups.append((title, len(rows), mean, bars.mean, named, bars.worst, bars.aim, outcome))
        for row in rows:
            if row.profile:
                print(f"\n{row.name}:\n```\n{row.profile}\n```")

    def limit(self, what: str, value: float, most: float) -> None:
        """Keep a figure and its bar for the summary."""
        self._limits.append((what, float(value), float(most), verdict(value <= most)))

    def sum_up(self) -> None:
        head = "Our time over LiteRT.js's", "Cases", "Mean", "Bar", "Worst", "No case above", "Aim", "Outcome"
        table("Summary", head, self._groups)
        table("Other bars", ("What", "Measured", "At most", "Outcome"), self._limits)
        table("FAILED", ["Why"], ([fault] for fault in self.faults))

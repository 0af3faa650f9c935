"""What ran where, and why."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby, product
from typing import Any, Literal, NamedTuple, Self

from litewebnn.backends import AUTOMATIC, TITLES
from litewebnn.backends.protocol import Backend, Device, Threads
from litewebnn.graph import Graph, Node, Operand
from litewebnn.graph.outline import Outline, joined_outline

_NAMED_PER_REASON = 3


Code = Literal[
    "unavailable",
    "cannot_wait",
    "unsupported",
    "refused",
    "failed",
    "varying_shapes",
    "threads",
    "integer_weights",
    "dynamic_range",
    "small_spectrum",
    "small_loop",
]


class Reason(str):
    """Why a backend didn't get a node. The words are for people, and the `code` is for programs."""

    code: Code

    def __new__(cls, words: str, code: Code = "unsupported") -> Self:
        reason = super().__new__(cls, words)
        reason.code = code
        return reason


class Fallback(NamedTuple):
    """A node that runs on a later backend than the one that was wanted."""

    node: str
    reason: Reason

    @property
    def code(self) -> Code:
        return self.reason.code


@dataclass(frozen=True, repr=False)
class Report:
    """`segments` has the backend and the node count of each stretch of the graph, in the order of running."""

    segments: tuple[tuple[str, int], ...]
    fallbacks: tuple[Fallback, ...]
    compile_ms: float
    outlines: tuple[Outline, ...] = ()
    """The nodes of each compiled graph, with their backends."""
    losses: tuple[str, ...] = ()
    """How a device failed, if the model had to be compiled again."""
    held_bytes: int = 0
    """What the devices took for these graphs, beside the weights that they had already."""
    threads: int = 1
    """How many threads the fallback may work on."""
    advice: str = ""
    """How to get threads, where the page has none."""
    caveat: str = ""
    """What a reader of its times must know: that a device only imitates a GPU."""
    destinations: frozenset[tuple[str, str]] = frozenset()
    """Each reason for a fallback, paired with each backend that got some of its nodes."""

    @classmethod
    def total(cls, reports: Collection["Report"]) -> "Report":
        return cls(
            tuple(segment for report in reports for segment in report.segments),
            tuple(fallback for report in reports for fallback in report.fallbacks),
            sum(report.compile_ms for report in reports),
            tuple(outline for report in reports for outline in report.outlines),
            tuple(loss for report in reports for loss in report.losses),
            sum(report.held_bytes for report in reports),
            max((report.threads for report in reports), default=1),
            max((report.advice for report in reports), default=""),
            max((report.caveat for report in reports), default=""),
            frozenset(pair for report in reports for pair in report.destinations),
        )

    def destination(self, reason: str) -> str:
        """Where the nodes run that fell back for this reason, in words."""
        titles = [title for name, title in TITLES.items() if (reason, name) in self.destinations]
        return " or ".join(titles) or "the fallback"

    @property
    def nodes(self) -> dict[str, int]:
        """How many nodes each backend runs. One that "auto" only tries is listed if it runs some."""
        counts = {name: sum(count for backend, count in self.segments if backend == name) for name in TITLES}
        return {name: count for name, count in counts.items() if count or name in AUTOMATIC}

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON data."""
        return {
            "nodes": self.nodes,
            "segments": [{"backend": backend, "nodes": count} for backend, count in self.segments],
            "fallbacks": [
                {"node": node, "reason": str(why), "code": why.code} for node, why in self.fallbacks
            ],
            "losses": list(self.losses),
            "compile_ms": self.compile_ms,
            "threads": self.threads,
        } | ({"caveat": self.caveat} if self.caveat else {})

    def __repr__(self) -> str:
        nodes = self.nodes
        counts = ", ".join(f"{count} on {TITLES[name]}" for name, count in nodes.items()).replace(
            " ", " nodes ", 1
        )
        if self.threads > 1:
            counts += f", on {self.threads} threads"
        lines = [f"{counts}; compiled in {self.compile_ms:.0f} ms"]
        lines += [f"compiled again after {loss}" for loss in self.losses[-1:]]
        if self.caveat:
            lines.append(self.caveat)
        if len(self.segments) > 1:
            lines.append("segments: " + ", ".join(f"{backend} ({count})" for backend, count in self.segments))
        by_reason: dict[Reason, list[str]] = {}
        for node, reason in self.fallbacks:
            by_reason.setdefault(reason, []).append(node)
        for reason, named in by_reason.items():
            lines.append(f"on {self.destination(reason)} because {reason}")
            if len(named) < sum(nodes.values()) or len(named) <= _NAMED_PER_REASON:
                lines += [f"  {node}" for node in named[:_NAMED_PER_REASON]]
                if len(named) > _NAMED_PER_REASON:
                    lines.append(f"  and {len(named) - _NAMED_PER_REASON} more")
        return "\n".join([*lines, f"on one thread, since {self.advice}"] if self.advice else lines)


class PlacementLog:
    """What placing notes as it goes, for the report."""

    def __init__(self) -> None:
        self.parts: list[tuple[Backend, Graph]] = []
        self._same: dict[Operand, Operand] = {}
        self._fallbacks: list[Fallback] = []
        self._destinations: set[tuple[str, str]] = set()

    def same(self, operands: Sequence[Operand], sources: Sequence[Operand]) -> None:
        """Each of `operands` is just another name for its source, in a graph that was made later or earlier."""
        self._same.update((x, source) for x, source in zip(operands, sources, strict=True) if x is not source)

    @contextmanager
    def falling_back(self, reasons: Mapping[Node, Reason]) -> Iterator[None]:
        """Around the compile of these nodes. If one reason holds for all, it is given for what they became."""
        start = len(self.parts)
        yield
        backends = {backend.name for backend, _ in self.parts[start:]}
        self._destinations.update(product({*reasons.values()}, backends))
        if len({*reasons.values()}) == 1:
            became = (node for _, part in self.parts[start:] for node in _nodes(part))
            reasons = dict.fromkeys(became, *{*reasons.values()})
        self._fallbacks += [Fallback(str(node), reason) for node, reason in reasons.items()]

    def report(
        self, graph: Graph, devices: Sequence[Device] = (), compile_ms: float = 0, held_bytes: int = 0
    ) -> Report:
        parts = [(backend.name, part) for backend, part in self.parts]
        stretches = groupby(parts, lambda part: part[0])
        segments = ((name, sum(1 for _, part in own for _ in _nodes(part))) for name, own in stretches)
        threads = max((device.threads for device in devices), default=Threads())
        # Under the headers that give a page threads, a notebook's kernel may hang as it starts.
        is_in_a_notebook = "IPython" in sys.modules
        return Report(
            tuple(segments),
            tuple(self._fallbacks),
            compile_ms,
            (joined_outline(graph.inputs, parts, self._same),),
            held_bytes=held_bytes,
            threads=threads.number,
            advice="" if is_in_a_notebook else threads.advice,
            caveat=max((device.caveat for device in devices), default=""),
            destinations=frozenset(self._destinations),
        )


def _nodes(graph: Graph) -> Iterator[Node]:
    """The nodes that a run computes, with those in the bodies of loops."""
    for node in graph.work:
        yield node
        yield from _nodes(node["body"]) if node["body"] else ()

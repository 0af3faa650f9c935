"""What ran where, and why."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from litewebnn.graph.outline import Outline

_NAMED_PER_REASON = 3


class Fallback(NamedTuple):
    """A node that runs on NumPy though WebNN was wanted."""

    node: str
    reason: str


@dataclass(frozen=True, repr=False)
class Report:
    """`segments` has the backend and the node count of each stretch of the graph, in the order of running."""

    segments: tuple[tuple[str, int], ...]
    fallbacks: tuple[Fallback, ...]
    compile_ms: float
    outlines: tuple[Outline, ...] = ()
    """The nodes of each compiled graph, with their backends."""
    losses: tuple[str, ...] = ()
    """How WebNN failed, if the model had to be compiled again."""

    @classmethod
    def total(cls, reports: Collection["Report"]) -> "Report":
        return cls(
            tuple(segment for report in reports for segment in report.segments),
            tuple(fallback for report in reports for fallback in report.fallbacks),
            sum(report.compile_ms for report in reports),
            tuple(outline for report in reports for outline in report.outlines),
            tuple(loss for report in reports for loss in report.losses),
        )

    @property
    def nodes(self) -> dict[str, int]:
        """How many nodes each backend runs."""
        return {
            name: sum(count for backend, count in self.segments if backend == name)
            for name in ("webnn", "numpy")
        }

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON data."""
        return {
            "nodes": self.nodes,
            "segments": [{"backend": backend, "nodes": count} for backend, count in self.segments],
            "fallbacks": [fallback._asdict() for fallback in self.fallbacks],
            "losses": list(self.losses),
            "compile_ms": self.compile_ms,
        }

    def __repr__(self) -> str:
        nodes = self.nodes
        lines = [
            f"{nodes['webnn']} nodes on WebNN, {nodes['numpy']} on NumPy; compiled in {self.compile_ms:.0f} ms"
        ]
        lines += [f"compiled again after {loss}" for loss in self.losses[-1:]]
        if len(self.segments) > 1:
            lines.append("segments: " + ", ".join(f"{backend} ({count})" for backend, count in self.segments))
        by_reason: dict[str, list[str]] = {}
        for node, reason in self.fallbacks:
            by_reason.setdefault(reason, []).append(node)
        for reason, named in by_reason.items():
            lines.append(f"on NumPy because {reason}")
            if len(named) < sum(nodes.values()) or len(named) <= _NAMED_PER_REASON:
                lines += [f"  {node}" for node in named[:_NAMED_PER_REASON]]
                if len(named) > _NAMED_PER_REASON:
                    lines.append(f"  and {len(named) - _NAMED_PER_REASON} more")
        return "\n".join(lines)

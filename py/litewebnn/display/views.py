"""How models, graphs, reports and profiles look in a notebook."""

import base64
from collections import Counter
from collections.abc import Callable
from itertools import cycle
from typing import Any

from litewebnn.backends import FALLBACK, TITLES
from litewebnn.graph import Graph
from litewebnn.graph.outline import Outline, outline
from litewebnn.io.tensors import TensorInfo
from litewebnn.markup import AMBER, BLUE, GREEN, LINE, SOFT, VIOLET, Markup, svg, table, tag
from litewebnn.model import Model
from litewebnn.runtime.profile import Profile
from litewebnn.runtime.report import Report

View = Callable[[Any], Markup | None]

_COLORS = dict(zip(TITLES, cycle([GREEN, VIOLET]))) | {FALLBACK[0].name: AMBER, "": BLUE}
_ROW, _LANE, _MOST_ROWS = 20, 12, 2000
_MOST_ENTRIES = 12


def _shows(kind: type) -> Callable[[View], View]:
    """Make a view the class's `_repr_html_`, which notebooks call. The class itself need know nothing of HTML."""

    def attach(view: View) -> View:
        kind._repr_html_ = view  # type: ignore[attr-defined]
        return view

    return attach


@_shows(Model)
def _model(model: Model) -> Markup:
    def row(role: str, info: TensorInfo) -> list[object]:
        return [role, tag("code", info.name), f"{info.dtype}{list(info.shape_signature)}", info.notes]

    ends = [*(row("input", info) for info in model.inputs), *(row("output", info) for info in model.outputs)]
    counts = Counter(node.op.name for node in model.graph.nodes if not node.is_constant)
    facts = [f"{counts.total()} nodes", *([f"{len(model.source.data) / 1e6:.2f} MB"] if model.source else [])]
    facts += [f"signatures {', '.join(model.signatures)}"] if model.signatures else []
    common = ", ".join(f"{count} {name}" for name, count in counts.most_common())
    return tag("div", tag("b", "Model"), f" of {'; '.join(facts)}", table(ends), tag("small", common))


@_shows(Graph)
def _graph(graph: Graph) -> Markup:
    return _lanes(outline(graph))


@_shows(Report)
def _report(report: Report) -> Markup:
    shares = (
        tag("span", style=f"flex: {count}; background: {_COLORS[backend]}")
        for backend, count in report.segments
    )
    bar = tag("div", *shares, style="display: flex; height: 8px; max-width: 30em; margin: 0.4em 0")
    reasons = Counter(fallback.reason for fallback in report.fallbacks)
    why = (
        table(
            ((count, report.destination(reason), reason) for reason, count in reasons.items()),
            ["Nodes", "On", "Because"],
        )
        if reasons
        else ""
    )
    graphs = tag("details", tag("summary", "Where each node runs"), *map(_lanes, report.outlines))
    return tag("div", tag("b", repr(report).partition("\n")[0]), bar, why, graphs)


@_shows(Profile)
def _profile(profile: Profile) -> Markup:
    slowest = sorted(profile, key=lambda entry: -entry.ms)[:_MOST_ENTRIES]
    rows = [
        (f"{ms:.2f}", tag("progress", value=ms, max=slowest[0].ms or 1), backend, work)
        for backend, work, ms in slowest
    ]
    return tag(
        "div",
        tag("b", f"{sum(entry.ms for entry in profile):.2f} ms in all"),
        table(rows, ["ms", "", "On", "Work"]),
    )


def _lanes(boxes: Outline) -> Markup:
    """A node on each row, and a lane for each result that is still to be read, as a history of commits is drawn."""
    hidden, boxes = len(boxes) - _MOST_ROWS, boxes[:_MOST_ROWS]
    last_reader = {source: row for row, box in enumerate(boxes) for source in box.sources}
    busy_until: dict[int, int] = {}
    xs, lines = list[int](), []
    for row, box in enumerate(boxes):
        lane = next(lane for lane in range(len(busy_until) + 1) if busy_until.get(lane, 0) <= row)
        busy_until[lane] = last_reader.get(row, row)
        xs.append((lane + 1) * _LANE)
        y = (row + 1) * _ROW
        lines += [
            f"M{xs[i]} {(i + 1) * _ROW}V{y - _ROW}C{xs[i]} {y - 6} {xs[row]} {y - 14} {xs[row]} {y}"
            for i in box.sources
        ]
    left, parts = (
        max(xs, default=0) + 16,
        [tag("path", d="".join(lines), fill="none", stroke=LINE, stroke_width=2)],
    )
    for row, (box, x) in enumerate(zip(boxes, xs), 1):
        parts.append(
            tag("circle", cx=x, cy=row * _ROW, r=4.5, fill=_COLORS[box.backend] if box.sources else SOFT)
        )
        for text, indent, style in (
            (box.name, 0, "font-weight: 600"),
            (box.type, 140, ""),
            (box.label[:50], 310, f"fill: {SOFT}"),
        ):
            parts.append(tag("text", text, x=left + indent, y=row * _ROW + 4, style=style))
    drawing = svg(left + (680 if any(box.label for box in boxes) else 320), (len(boxes) + 1) * _ROW, *parts)
    picture = tag(
        "img",
        src=f"data:image/svg+xml;base64,{base64.b64encode(drawing.encode()).decode()}",
        alt="the graph",
        style="max-width: none",
    )
    return tag(
        "div",
        picture,
        tag("p", f"and {hidden} more nodes") if hidden > 0 else "",
        style="max-height: 26em; overflow: auto",
    )

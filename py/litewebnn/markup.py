"""Builds HTML and SVG in which text stays text."""

from collections.abc import Iterable, Sequence
from html import escape

INK, SOFT, LINE, PAPER = "#171b21", "#586170", "#c5cbd4", "#ffffff"
GREEN, AMBER, BLUE, VIOLET = "#0a7560", "#b45309", "#3b5bdb", "#8636b8"


class Markup(str):
    """What has been escaped already."""


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An element. An underscore in an attribute's name stands for a hyphen."""
    listed = "".join(f' {key.replace("_", "-")}="{_text(value)}"' for key, value in attributes.items())
    inside = "".join(child if isinstance(child, Markup) else _text(child) for child in children)
    return Markup(f"<{name}{listed}>{inside}</{name}>")


def _text(value: object) -> str:
    """XML has no way to spell most control characters."""
    return escape("".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(value)))


def svg(width: float, height: float, *children: Markup) -> Markup:
    """A drawing on paper of its own, which reads in a light theme and in a dark one."""
    paper = tag("rect", width=width, height=height, rx=6, fill=PAPER)
    size = {"width": width, "height": height, "viewBox": f"0 0 {width} {height}"}
    font = {"font_family": "system-ui, sans-serif", "font_size": 12}
    return tag("svg", paper, *children, xmlns="http://www.w3.org/2000/svg", fill=INK, **size, **font)


def table(rows: Iterable[Sequence[object]], head: Sequence[object] = (), align: str = "left") -> Markup:
    def row(kind: str, cells: Sequence[object]) -> Markup:
        return tag("tr", *(tag(kind, cell, style=f"text-align: {align}") for cell in cells))

    body = tag("tbody", *(row("td", cells) for cells in rows))
    return tag(
        "table",
        tag("thead", row("th", head)) if head else "",
        body,
        style="margin: 0.5em 0; table-layout: auto",
    )

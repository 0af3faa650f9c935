"""How a tensor looks in a notebook."""

import numpy as np

from litewebnn.graph import Array
from litewebnn.markup import Markup, tag

_MOST_CELLS = 12


def heat_map(title: str, values: Array) -> Markup:
    """The range and mean of the values, and their first corner as a shaded table."""
    array = values.astype(float)
    matrix = np.atleast_2d(array[(0,) * (array.ndim - 2)])[:_MOST_CELLS, :_MOST_CELLS]
    peak = np.abs(matrix[np.isfinite(matrix)]).max(initial=0) or 1

    def cell(value: float) -> Markup:
        shade = f"rgba({'59, 91, 219' if value < 0 else '16, 160, 130'}, {np.fmin(abs(value) / peak, 1) * 0.45:.2f})"
        return tag("td", f"{value:.4g}", style=f"background: {shade}")

    facts = f" {values.dtype}{list(values.shape)}; from {array.min():.4g} to {array.max():.4g}, mean {array.mean():.4g}"
    cells = tag(
        "table", *(tag("tr", *map(cell, row)) for row in matrix), style="margin: 0.5em 0; table-layout: auto"
    )
    return tag(
        "div",
        tag("b", title),
        facts,
        "; its first corner:" if matrix.size < array.size else "",
        cells,
    )

"""Searches a large picture in tiles, for things that are too small for a detector that sees all of it.

The search has levels. In the finest, the picture's longer side is as long as `across` tiles. Each next level has
half as many, rounded down, and the last is the whole picture. Tiles overlap, so a thing that one tile cuts is
whole in its neighbour or in a larger tile. For things that are too large, one more level may see the picture from afar.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand, constant
from litewebnn.tasks import boxes
from litewebnn.tasks.boxes import Candidates, Suppression
from litewebnn.tasks.options import Option
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.regions import Region

OPTION = Option("tiles", "int32", 1, 32, "an integer from 1 to 32, or None", default=0, none=0)
"""A call's `across`. The graph gets 0 if the call passes none."""

_STRIDE = 0.75
"""The most that a tile is moved from its neighbour, as a share of its side."""
_EDGE = 0.01
"""A box that comes this near to a tile's edge, as a share of its side, may be cut by it."""
_SAME = 0.5
"""The overlap above which boxes from two tiles are one thing, unless the call's own is less."""
_LONGEST_FRAME, _FULL_HD = 1280, 1920 * 1080
"""A picture with no longer side than this, or with just that many pixels, is taken for a frame of a video."""
_ODDS = 3
"""A hundred tiles have a hundred chances to err, so a tile's score needs this many times the threshold's odds."""
_MOST_FOUND = 500
"""The room for things, where one pass gives fewer."""
_AFAR = 0.4
"""The share of each side of its tile that the picture takes, when it is seen from afar."""
_ROUNDING = 1e-3


def chosen(tracer: Tracer, usual: int) -> Operand:
    """The call's `across`. Unless it passes one, that is `usual` for a large photo, and 1 for any other picture."""
    size, passed = Region.whole(tracer).size, tracer.option(OPTION).cast("float32")
    is_large = size.reduce_max().greater(size.like(_LONGEST_FRAME))
    is_photo = is_large.logical_and((ops.item(size, 0) * ops.item(size, 1)).not_equal(size.like(_FULL_HD)))
    default = ops.where(is_photo, size.like(usual), size.like(1)) if usual > 1 else size.like(1)
    return ops.where(passed.greater(size.like(0)), passed, default)


class _Tile(NamedTuple):
    """`bounds` are the left, top, right and bottom within which a box isn't cut. The picture's own edges cut none."""

    region: Region
    bounds: Operand
    is_last: Operand
    """Whether it ends its level."""

    def holds(self, corners: Operand) -> Operand:
        """Whether each box is within the bounds."""
        clearances = ((corners - self.bounds) * [1, 1, -1, -1]).reduce_min(axes=[1])
        return clearances.greater(clearances.like(0))


def _is_afar(across: Operand) -> Operand:
    """Whether a level's one tile is larger than the picture."""
    return across.lesser(across.like(1))


def _tile(size: Operand, across: Operand, number: Operand) -> _Tile:
    """A level's tile of this number, counted row by row."""
    sides = ops.min(size, size.reduce_max() / across)
    room = size - sides
    steps = (room / (sides * _STRIDE) - _ROUNDING).ceil()
    columns, _ = ops.split(steps + 1, 2)
    row = ((number + 0.5) / columns).floor()
    place = ops.concat([number - row * columns, row], 0)
    corner = room * place / steps.clamp(min_value=1)
    edges = ops.concat([corner + sides * _EDGE, corner + sides * (1 - _EDGE)], 0)
    neighbours = ops.concat([place, steps - place], 0)
    bounds = ops.where(neighbours.greater(size.like(0)), edges, size.like([-1e9, -1e9, 1e9, 1e9]))
    zoom = ops.where(_is_afar(across), across, size.like(1))
    return _Tile(
        Region(corner + sides / 2, sides / zoom), bounds, (steps - place).reduce_max().equal(size.like(0))
    )


def searched(
    tracer: Tracer,
    find: Callable[[Region], Candidates],
    across: Operand,
    threshold: Operand,
    overlap: Operand,
    how: Suppression,
    most: int,
    afar: Operand | None = None,
) -> Candidates:
    """What `find` gives for all the tiles, best first, with each thing once, in at most `most` rows.

    A box that the whole picture is sure of is kept as it is, though a tile may be surer. `afar` has a flag for each
    class that is also looked for from afar.
    """
    whole = Region.whole(tracer)
    size, (rows, width) = whole.size, find(whole).numbers.shape  # nothing depends on this call
    rows, strict = min(max(rows, _MOST_FOUND), most), threshold * _ODDS / (threshold * (_ODDS - 1) + 1)
    afar = constant(0, "uint8") if afar is None else afar.cast("uint8")
    after_whole, least_afar = (
        afar.cast("float32").reduce_max() * _AFAR,
        ops.where(afar, threshold, size.like(np.inf)),
    )
    has_tiles = across.greater(size.like(1))

    def visit(across: Operand, number: Operand, *columns: Operand) -> list[Operand]:
        tile, kept = _tile(size, across, number), Candidates(*columns)
        found, is_whole, is_afar = find(tile.region), across.equal(size.like(1)), _is_afar(across)
        is_sure = found.reach(ops.where(is_afar, least_afar, strict)).logical_and(tile.holds(found.boxes))
        found = found.only(is_sure.logical_or(is_whole))
        both = Candidates(*(ops.concat(pair, 0) for pair in zip(kept, found)))
        ranks = ops.concat([kept.scores, found.scores + is_sure.logical_and(is_whole).cast("float32")], 0)
        # From afar, the other classes get empty boxes, which overlap nothing.
        competes = both.reach(least_afar).logical_or(is_afar.logical_not()).reshape([ranks.size, 1])
        corners = ops.only(competes, boxes.within(both.boxes, size) / size.reduce_max())
        limit = ops.where(has_tiles.logical_or(is_afar), overlap.clamp(max_value=_SAME), size.like(1))
        next_level = ops.where(is_whole, after_whole, (across / 2).floor())
        return [
            ops.where(tile.is_last, next_level, across),
            ops.where(tile.is_last, size.like(0), number + 1),
            *both.at(*boxes.survivors(Candidates(corners, ranks, both.classes), limit, how, rows)),
        ]

    none = (
        size.like(np.zeros((rows, width))),
        size.like(np.full(rows, -np.inf)),
        constant([0] * rows, "int32"),
    )
    last = tracer.repeat(
        lambda across, *_: across.greater(size.like(0)), visit, [across, size.like(0), *none]
    )
    found = Candidates(*last[2:])
    return found.at(*boxes.survivors(found, size.like(1), "across classes", rows))  # this only sorts them

"""Follows figures that a model finds anew in each frame, by how their boxes overlap those of the frame before."""

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand, constant
from litewebnn.tasks import boxes
from litewebnn.tasks.landmarks.records import Layout, Record
from litewebnn.tasks.landmarks.smoothing import Smoother
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.tracker import ELAPSED

_SAME = 0.3
"""The overlap above which a figure may be one of the frame before."""


def followed(tracer: Tracer, figures: Record, used: Operand) -> Record:
    """The figures, smoothed, each with an "id", and in the order of those. A row that isn't used has the id 0.

    `figures` are best first, and each has a "box". Each in turn continues the one that it overlaps most, of those
    that are left.
    """
    shapes, rows = {name: field.shape[1:] for name, field in figures.items()}, used.size
    smoother, numbers = Smoother(shapes), constant(np.arange(rows), "int32")
    layout = Layout({"id": (), **shapes, **smoother.shapes})
    past, issued, elapsed = tracer.state((rows, layout.width)), tracer.state(), tracer.option(ELAPSED)
    past_boxes, zero = layout.field(past, "box"), issued.like(0)

    def follow(i: Operand, table: Operand, is_free: Operand, issued: Operand) -> list[Operand]:
        found, is_used = {name: field.gather(i) for name, field in figures.items()}, used.gather(i)
        overlaps = ops.only(is_free, boxes.overlaps(found["box"].reshape([1, 4]), past_boxes).reshape([rows]))
        place, is_known = (
            overlaps.arg_max(0),
            overlaps.reduce_max().greater(zero.like(_SAME)).logical_and(is_used),
        )
        last, (low, high) = (
            layout.unpacked(ops.only(is_known, past.gather(place))),
            ops.split(found["box"], 2),
        )
        since = ops.where(is_known.logical_and(elapsed.greater(zero)), elapsed, zero.like(np.inf))
        found |= smoother.smoothed(found, last, since, (high - low).reduce_mean())
        issued = issued + is_used.logical_xor(is_known).cast("float32")
        row = ops.only(is_used, layout.packed(found | {"id": ops.where(is_known, last["id"], issued)}))
        is_free = is_free.logical_xor(numbers.equal(place).logical_and(is_known))
        return [boxes.with_row(table, i, row), is_free, issued]

    start = [layout.zeros(rows), layout.field(past, "id").greater(zero), issued]
    table, _, last_issued = tracer.each(ops.only(used, numbers + 1).reduce_max(), follow, start)
    tracer.update(past, table)
    tracer.update(issued, last_issued)
    _, order = ops.top_k(-layout.field(table, "id"), rows)
    return layout.unpacked(table.gather(order))

"""What a tracker of figures remembers, and when it looks for new ones.

It keeps a table with a row for each figure of the last frame. Each is measured next in the square that its points
asked for, so the detector has to find only newcomers.
"""

from collections.abc import Callable

import numpy as np

from litewebnn import ops
from litewebnn.graph import Dims, Operand, constant
from litewebnn.tasks import boxes
from litewebnn.tasks.landmarks import squares
from litewebnn.tasks.landmarks.finding import Places
from litewebnn.tasks.landmarks.measuring import Measurer
from litewebnn.tasks.landmarks.records import Layout, Record
from litewebnn.tasks.landmarks.smoothing import Smoother
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.regions import Region
from litewebnn.tasks.tracker import ELAPSED

_INTERVAL = 0.25
"""The seconds between two runs of the detector, while some figures are followed and more are wanted."""
_TAKEN = 0.5
"""The overlap with a followed figure's square above which a new square is not measured."""
_SAME_SHAPE = 0.02
"""How much the proportions of two frames may differ, if they show one scene at two resolutions."""


class Tracks:
    """The figures of the frame before, in `rows` rows that have the fields in `shapes` and some of the tracker's own.

    `places` gives where to measure, `continued` joins a figure to its past, and `remember` keeps the new table.
    """

    def __init__(self, tracer: Tracer, measurer: Measurer, shapes: dict[str, Dims], rows: int):
        self._tracer, self._family, self._smoother = tracer, measurer.family, Smoother(shapes)
        self.layout = Layout({"id": (), **shapes, **self._smoother.shapes})
        self._table, self._count = tracer.state((rows, self.layout.width)), tracer.state((), "int32")
        size, last_size = Region.whole(tracer).size, tracer.state((2,))
        # `abs` makes a copy. An input that is an output as it is would take a slower kind of schedule.
        tracer.update(last_size, size.abs())
        self._zoom, down = ops.split(size / last_size.clamp(min_value=1), 2)
        is_same_scene = (self._zoom / down - 1).abs().lesser(size.like(_SAME_SHAPE)).reshape([])
        self._followed = ops.only(is_same_scene, self._count)
        # A clock that stands still tells nothing. After a jump back, or in other pixels, the last points are no guide.
        elapsed, zero = tracer.option(ELAPSED), size.like(0)
        is_jump = elapsed.lesser(zero).logical_or((size - last_size).abs().reduce_max().greater(zero))
        elapsed = ops.where(elapsed.equal(zero), zero.like(ELAPSED.default), elapsed.clamp(min_value=1e-6))
        self._elapsed = ops.where(is_jump, zero.like(np.inf), elapsed)

    def places(self, find: Callable[[], Places], rows: int, wanted: Operand) -> Places:
        """The squares of the followed figures, and if it is time to look, the others of the `rows` from `find`."""
        tracer, followed, none = self._tracer, self._followed, self._followed.like(0)
        own = self.layout.field(self._table, "square") * (self._zoom * [1, 1, 1, 0] + [0, 0, 0, 1])
        is_followed = constant(np.arange(own.shape[0]), "int32").lesser(followed)
        waited = tracer.state()
        is_due = (waited + self._elapsed).greater_or_equal(waited.like(_INTERVAL))
        looks = followed.equal(none).logical_or(followed.lesser(wanted).logical_and(is_due))
        tracer.update(waited, ops.only(looks.logical_not(), waited + self._elapsed))

        def newcomers() -> list[Operand]:
            found, used = find()
            overlaps = boxes.overlaps(squares.upright(found), squares.upright(own))
            taken = ops.only(is_followed, overlaps).reduce_max(axes=[1])
            return [found, used.logical_and(taken.lesser_or_equal(taken.like(_TAKEN)))]

        nothing = [constant(np.zeros((rows, 4)), "float32"), constant(np.zeros(rows), "uint8")]
        found, used = tracer.when(looks, newcomers, nothing)
        return Places(ops.concat([own, found], 0), ops.concat([is_followed, used], 0))

    def continued(self, place: Operand, found: Record) -> Record:
        """The figure that was measured at this one of the `places`, smoothed. A newcomer has the id 0 so far."""
        is_known = place.lesser(self._followed)
        last = self.layout.unpacked(ops.only(is_known, self._table.gather(place)))
        low, high = squares.bounds(found["points"])
        size = (
            squares.side_of(found["square"])
            if self._family.is_sized_by_square
            else (high - low).reduce_mean()
        )
        elapsed = ops.where(is_known, self._elapsed, size.like(np.inf))
        return found | self._smoother.smoothed(found, last, elapsed, size) | {"id": last["id"]}

    def remember(self, table: Operand, count: Operand) -> Operand:
        """Keep this frame's figures for the next. It gives their table, with an id for each newcomer."""
        ids, issued = self.layout.field(table, "id"), self._tracer.state()
        is_used = constant(np.arange(ids.size), "int32").lesser(count)
        is_new = is_used.logical_and(ids.equal(ids.like(0))).cast("float32")
        ids = ids + is_new * (is_new.cumulative_sum(0) + issued)
        table = ops.concat([ids.reshape([ids.size, 1]), boxes.columns(table, 1, self.layout.width - 1)], 1)
        for tensor, value in (
            (self._table, table),
            (self._count, count),
            (issued, issued + is_new.reduce_sum()),
        ):
            self._tracer.update(tensor, value)
        return table

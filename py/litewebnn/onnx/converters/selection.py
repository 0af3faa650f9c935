"""Operators that search their input. Where the size of the result depends on it, the graph breaks."""

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Operand, TensorType, constant, shapes
from litewebnn.onnx.converters.registry import Call, Maybe, converts
from litewebnn.ops import pieces

_INT64 = np.dtype(np.int64)


@converts("TopK")
def top_k(
    op: Call,
    x: Operand,
    count: Maybe = None,
    *,
    k: int = 0,
    axis: int = -1,
    largest: int = 1,
    sorted: int = 1,
) -> list[Operand]:
    order = [*range(x.rank)]
    order[axis], order[-1] = order[-1], order[axis]

    def mirrored(y: Operand) -> Operand:
        """The values in the opposite order, if the smallest are wanted. For integers that can't overflow."""
        if largest:
            return y
        return -y if y.dtype.kind == "f" else y.like(np.iinfo(y.dtype).max + np.iinfo(y.dtype).min) - y

    values, places = ops.top_k(
        mirrored(ops.transpose(x, permutation=order)), op.number(count) if count else k
    )
    return [ops.transpose(y, permutation=order) for y in (mirrored(values), ops.cast(places, _INT64))]


def _nonzero_places(op: Call, x: Operand) -> Operand:
    """The coordinates of the cells that aren't 0, as a row for each axis."""
    flags = ops.reshape_to(ops.not_equal(x, x.like(0)), x.shape or [1])
    count = op.number(ops.reduce_sum(ops.cast(flags, "int32"))) if x.size else 0
    return pieces.on_numpy(lambda flags: np.argwhere(flags).T, [flags], (flags.rank, count), _INT64)


converts("NonZero")(_nonzero_places)


@converts("Compress")
def compress(op: Call, x: Operand, condition: Operand, *, axis: int | None = None) -> Operand:
    x, axis = (ops.reshape(x, [x.size]), 0) if axis is None else (x, shapes.axis_of(axis, x.rank))
    places = _nonzero_places(op, pieces.span(condition, 0, 0, min(condition.size, x.shape[axis])))
    return ops.gather(x, ops.reshape(places, [places.size]), axis=axis)


@converts("Unique")
def unique(op: Call, x: Operand, *, axis: int | None = None, sorted: int = 1) -> list[Operand]:
    x, along = (ops.reshape(x, [x.size]), 0) if axis is None else (x, shapes.axis_of(axis, x.rank))

    def found(x: Array) -> list[Array]:
        _, firsts, inverse, counts = np.unique(x, True, True, True, along)
        order = np.arange(firsts.size) if sorted else firsts.argsort()
        return [x.take(firsts[order], along), firsts[order], order.argsort()[inverse.ravel()], counts[order]]

    count = op.number(pieces.on_numpy(lambda x: found(x)[1].size, [x], (), "int32"))
    each, values = TensorType((count,), _INT64), TensorType(shapes.replaced(x.shape, along, count), x.dtype)
    return ops.numpy_function([x], found, [values, each, TensorType((x.shape[along],), _INT64), each])


@converts("NonMaxSuppression")
def suppress(
    op: Call,
    boxes: Operand,
    scores: Operand,
    most: Maybe = None,
    overlap: Maybe = None,
    least: Maybe = None,
    *,
    center_point_box: int = 0,
) -> Operand:
    """A row of the batch, the class and the box for each that is kept."""
    slots = min(op.number(most) if most else 0, scores.shape[2])
    if slots <= 0 or not scores.size:
        return pieces.filled([0, 3], 0, _INT64)
    if center_point_box:
        centres, sizes = ops.split(boxes, 2, axis=2)
        boxes = ops.concat([centres - sizes / 2, centres + sizes / 2], 2)
    # Our operator also removes a box whose overlap just equals the limit, so that is raised to the next float.
    above = (overlap or boxes.like(0)) * (1 + 2.0**-23) + float(np.finfo(np.float32).tiny)
    floor, sigma = least or boxes.like(-np.inf), boxes.like(0)
    pairs = zip(pieces.unstack(boxes, 0), pieces.unstack(scores, 0))
    places, _, counts = (
        pieces.stack(each, 0)
        for each in zip(*(ops.suppress(own, rows, above, floor, sigma, slots) for own, rows in pairs))
    )
    kept = _nonzero_places(op, ops.lesser(constant(np.arange(slots), "int32"), pieces.with_axis(counts, 2)))
    if not kept.size:
        return pieces.filled([0, 3], 0, _INT64)
    rows = ops.transpose(kept)
    chosen = ops.cast(ops.gather_nd(places, rows), _INT64)
    return ops.concat([pieces.span(rows, 1, 0, 2), pieces.with_axis(chosen, 1)], 1)

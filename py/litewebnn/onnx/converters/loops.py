"""The small operators that `control.py` puts around the body of a Loop or a Scan."""

from litewebnn import limits, ops
from litewebnn.graph import Operand, constant, shapes
from litewebnn.onnx.converters.registry import Call, converts
from litewebnn.ops import pieces

_FIRST_ROWS = 16
"""How many items there is room for at first, if a loop may have any number. The room doubles whenever it is full."""

converts("Loop's scalar")(lambda op, x: pieces.scalar(x))


@converts("Loop's rows")
def rows_for(op: Call, item: Operand, limit: Operand) -> Operand:
    is_bounded = limit.is_constant and op.number(limit) <= limits.PIECES
    return pieces.filled(
        [max(1, op.number(limit)) if is_bounded else _FIRST_ROWS, *item.shape], 0, item.dtype
    )


@converts("Loop's append")
def append(op: Call, rows: Operand, item: Operand, count: Operand, limit: Operand) -> Operand:
    room = rows.shape[0]
    has_room = limit.is_constant and op.number(limit) <= room
    if not has_room and op.number(ops.greater_or_equal(count, count.like(room))):
        rows = pieces.join([rows, rows], 0)
    starts = ops.cast(count, "int32") * [1, *[0] * item.rank]
    return ops.update_slice(rows, pieces.with_axis(item, 0), starts) if item.size else rows


@converts("Loop's stack")
def stack(op: Call, rows: Operand, count: Operand, *, axis: int = 0, backward: int = 0) -> Operand:
    y, order = pieces.span(rows, 0, 0, max(0, op.number(count))), [*range(1, rows.rank)]
    order.insert(shapes.axis_of(axis, rows.rank), 0)
    return ops.transpose(ops.reverse(y, axes=[0]) if backward else y, permutation=order)


@converts("Scan's length")
def length(op: Call, sequence: Operand, *, axis: int) -> Operand:
    return constant(sequence.shape[axis], "int64")


@converts("Scan's item")
def item_of(
    op: Call, sequence: Operand, count: Operand, length: Operand, *, axis: int, backward: int
) -> Operand:
    axis = shapes.axis_of(axis, sequence.rank)
    if length.is_constant:
        shapes.check_equal("scanned axis", sequence.shape[axis : axis + 1], (op.number(length),))
    return ops.gather(sequence, ops.cast(length - 1 - count if backward else count, "int32"), axis=axis)

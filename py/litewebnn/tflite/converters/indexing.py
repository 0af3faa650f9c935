"""Slices and gathers."""

from litewebnn import ops
from litewebnn.errors import ShapeError, UnsupportedError
from litewebnn.graph import Operand
from litewebnn.tflite.converters.registry import Call, axis_of, converts


@converts("GATHER")
def gather(op: Call, x: Operand, indices: Operand) -> Operand:
    if op.options.batch_dims:
        raise UnsupportedError("batch_dims is not supported")
    return ops.gather(x, indices, axis=axis_of(op.options.axis, x.rank))


@converts("STRIDED_SLICE")
def strided_slice(op: Call, x: Operand, begin: Operand, end: Operand, strides: Operand) -> Operand:
    """NumPy's basic indexing, with masks for the parts that a list of numbers can't say."""
    options, entries = op.options, list(zip(op.ints(begin), op.ints(end), op.ints(strides), strict=True))
    skips = options.ellipsis_mask | options.new_axis_mask
    unnamed = x.rank - sum(not skips >> i & 1 for i in range(len(entries)))
    picks: list[range] = []
    shape: list[int] = []

    def whole(count: int) -> None:
        shape.extend(sizes := x.shape[len(picks) : len(picks) + count])
        picks.extend(map(range, sizes))

    for i, (start, stop, step) in enumerate(entries):
        if options.ellipsis_mask >> i & 1:
            whole(unnamed)
        elif options.new_axis_mask >> i & 1:
            shape.append(1)
        else:
            cells = range(x.shape[len(picks)])
            first = None if options.begin_mask >> i & 1 else start
            last = None if options.end_mask >> i & 1 else stop + (start if options.offset else 0)
            if options.shrink_axis_mask >> i & 1:
                picks.append(cells[first::step][:1])
            else:
                picks.append(cells[first:last:step])
                shape.append(len(picks[-1]))
    whole(x.rank - len(picks))
    return ops.reshape_to(pick(x, picks), shape)


def pick(x: Operand, picks: list[range]) -> Operand:
    """The cells of `x` at a range of indices along each axis."""
    if not all(picks):
        raise ShapeError("the slice is empty")
    rising = [cells if cells.step > 0 else cells[::-1] for cells in picks]
    sizes = [cells[-1] - cells[0] + 1 for cells in rising]
    strides = [cells.step if len(cells) > 1 else 1 for cells in rising]
    result = ops.slice(x, [cells[0] for cells in rising], sizes, strides=strides)
    return ops.reverse(result, axes=[axis for axis, cells in enumerate(picks) if cells.step < 0])

"""Slices. Where only a run can tell where one starts, it is a gather, so that one graph serves every start."""

from litewebnn import ops
from litewebnn.graph import Operand, shapes
from litewebnn.tflite.converters import pieces
from litewebnn.tflite.converters.registry import Call, converts


@converts("SLICE", raw=True)
def window(op: Call, x: Operand, begin: Operand, size: Operand) -> Operand:
    sizes = op.ints(size)
    if not begin.is_constant and min(sizes, default=0) > 0:
        for axis, (start, cells) in enumerate(zip(pieces.unstack(begin, 0), sizes, strict=True)):
            if cells != x.shape[axis]:
                x = ops.gather(x, start + pieces.counting(cells, 0, 1, begin.dtype), axis=axis)
        return x
    ends = zip(op.ints(begin), sizes, x.shape, strict=True)
    return pieces.pick(
        x, [range(start, limit if cells == -1 else start + cells) for start, cells, limit in ends]
    )


@converts("STRIDED_SLICE", raw=True)
def strided_slice(op: Call, x: Operand, begin: Operand, end: Operand, strides: Operand) -> Operand:
    """NumPy's basic indexing, with masks for the parts that a list of numbers can't say."""
    options, steps = op.options, op.ints(strides)
    skipped, shrunk = options.ellipsis_mask | options.new_axis_mask, options.shrink_axis_mask
    settled = (shrunk & ~options.begin_mask) | (options.begin_mask & options.end_mask & ~shrunk)
    if (
        not begin.is_constant
        and not skipped
        and all(settled >> i & 1 and step == 1 for i, step in enumerate(steps))
    ):
        for axis, index in reversed([*enumerate(pieces.unstack(begin, 0))]):
            x = ops.gather(x, index, axis=axis) if shrunk >> axis & 1 else x
        return x

    picks: list[range] = []
    shape: list[int] = []

    def take_whole(count: int) -> None:
        shape.extend(sizes := x.shape[len(picks) : len(picks) + count])
        picks.extend(map(range, sizes))

    for i, (start, stop, step) in enumerate(zip(op.ints(begin), op.ints(end), steps, strict=True)):
        if options.ellipsis_mask >> i & 1:
            take_whole(x.rank - sum(not skipped >> j & 1 for j in range(len(steps))))
        elif options.new_axis_mask >> i & 1:
            shape.append(1)
        else:
            cells = range(x.shape[len(picks)])
            first = None if options.begin_mask >> i & 1 else start
            last = None if options.end_mask >> i & 1 else stop + (start if options.offset else 0)
            picks.append(cells[first::step][:1] if shrunk >> i & 1 else cells[first:last:step])
            shape += [] if shrunk >> i & 1 else [len(picks[-1])]
    take_whole(x.rank - len(picks))
    return ops.reshape_to(pieces.pick(x, picks), shape)


@converts("DYNAMIC_UPDATE_SLICE", raw=True)
def dynamic_update_slice(op: Call, x: Operand, update: Operand, starts: Operand) -> Operand:
    """`x` with `update` written at `starts`, which move back as far as it takes for all of it to fit."""
    if not update.size:
        return x
    shapes.window(x.shape, [0] * x.rank, update.shape)
    inside = pieces.filled([], 1, "uint8")
    for axis, (start, size, cells) in enumerate(
        zip(pieces.unstack(starts, 0), x.shape, update.shape, strict=True)
    ):
        if cells < size:
            offsets = pieces.counting(size, 0, 1, start.dtype) - ops.clamp(
                start, min_value=0, max_value=size - cells
            )
            nearest = ops.clamp(offsets, min_value=0, max_value=cells - 1)
            inside = ops.logical_and(inside, ops.along(ops.equal(offsets, nearest), [axis], x.rank))
            update = update if cells == 1 else ops.gather(update, nearest, axis=axis)
    return ops.where(inside, update, x)

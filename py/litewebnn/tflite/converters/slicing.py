"""Slices. Where only a run can tell where one starts, it is a gather, so that one graph serves every start."""

from litewebnn import ops
from litewebnn.graph import Operand
from litewebnn.ops import pieces
from litewebnn.tflite.converters.registry import Call, converts


@converts("SLICE", raw=True)
def window(op: Call, x: Operand, begin: Operand, size: Operand) -> Operand:
    sizes = [
        limit - start if cells == -1 and isinstance(start, int) else cells
        for start, cells, limit in zip(pieces.entries(begin), op.ints(size), x.shape, strict=True)
    ]
    if not begin.is_constant and min(sizes, default=0) > 0:
        last_starts = [limit - cells for limit, cells in zip(x.shape, sizes, strict=True)]
        outside = f", which puts a window of {sizes} outside {list(x.shape)}"
        begin = ops.within(begin, 0, last_starts, f"{op.source_of(1)} has the start", outside)
        for axis, (start, cells) in enumerate(zip(pieces.unstack(begin, 0), sizes, strict=True)):
            if cells != x.shape[axis]:
                x = ops.gather(x, start + pieces.counting(cells, 0, 1, begin.dtype), axis=axis)
        return x
    ends = zip(op.ints(begin), op.ints(size), x.shape, strict=True)
    return pieces.pick(
        x, [range(start, limit if cells == -1 else start + cells) for start, cells, limit in ends]
    )


@converts("STRIDED_SLICE", raw=True)
def strided_slice(op: Call, x: Operand, begin: Operand, end: Operand, strides: Operand) -> Operand:
    """NumPy's basic indexing, with masks for the parts that a list of numbers can't say."""
    options, steps = op.options, op.ints(strides)
    skipped, shrunk = options.ellipsis_mask | options.new_axis_mask, options.shrink_axis_mask
    picks: list[range] = []
    shape: list[int] = []

    def known(entry: int | Operand, among: Operand, place: int) -> int:
        return entry if isinstance(entry, int) else op.ints(among)[place]

    def take_whole(count: int) -> None:
        shape.extend(sizes := x.shape[len(picks) : len(picks) + count])
        picks.extend(map(range, sizes))

    for i, (start, stop, step) in enumerate(
        zip(pieces.entries(begin), pieces.entries(end), steps, strict=True)
    ):
        if options.ellipsis_mask >> i & 1:
            take_whole(x.rank - sum(not skipped >> j & 1 for j in range(len(steps))))
        elif options.new_axis_mask >> i & 1:
            shape.append(1)
        elif (shrunk & ~options.begin_mask) >> i & 1 and isinstance(start, Operand) and step == 1:
            size = x.shape[len(picks)]
            index = ops.within(start, -size, size - 1, f"{op.source_of(1)} has the index")
            x = ops.gather(x, ops.reshape_to(index, [1]), axis=len(picks))
            picks.append(range(1))
        else:
            cells = range(x.shape[len(picks)])
            first = None if options.begin_mask >> i & 1 else known(start, begin, i)
            last = None if (options.end_mask | shrunk) >> i & 1 else known(stop, end, i)
            if options.offset and last is not None:
                last += known(start, begin, i)
            picks.append(cells[first::step][:1] if shrunk >> i & 1 else cells[first:last:step])
            shape += [] if shrunk >> i & 1 else [len(picks[-1])]
    take_whole(x.rank - len(picks))
    return ops.reshape_to(pieces.pick(x, picks), shape)


@converts("DYNAMIC_UPDATE_SLICE", raw=True)
def dynamic_update_slice(op: Call, x: Operand, update: Operand, starts: Operand) -> Operand:
    """`x` with `update` written at `starts`, which move back as far as it takes for all of it to fit."""
    return ops.update_slice(x, update, starts) if update.size else x

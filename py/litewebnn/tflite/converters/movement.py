"""Operators that rearrange, join, split and pad tensors."""

import math
from itertools import accumulate, pairwise

import numpy as np

from litewebnn import limits, ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Operand, shapes
from litewebnn.graph.options import integers
from litewebnn.graph.shapes import axis_of
from litewebnn.ops import pieces
from litewebnn.tflite.converters.registry import Call, converts


def _solved(sizes: list[int], size_of_rest: int) -> list[int]:
    """`sizes`, with a single -1 replaced."""
    return [size_of_rest if size == -1 else size for size in sizes] if sizes.count(-1) == 1 else sizes


@converts("RESHAPE", raw=True)
def reshape(op: Call, x: Operand, shape: Operand | None = None) -> Operand:
    if shape and shape.rank == 1:
        target = op.ints(shape)
    else:
        target = [int(size) for size in op.options.new_shape]
        target = [] if target == [0] else target  # how old files spell a scalar
    # Zeros are left out on both sides, so that an empty tensor has a -1 worked out too.
    known = -math.prod(filter(None, target))
    return ops.reshape(
        x, _solved(target, (math.prod(filter(None, x.shape)) if 0 in target else x.size) // known)
    )


@converts("SQUEEZE", raw=True)
def squeeze(op: Call, x: Operand) -> Operand:
    axes = {axis_of(int(axis), x.rank) for axis in op.options.squeeze_dims}
    axes = axes or {axis for axis, size in enumerate(x.shape) if size == 1}
    return ops.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@converts("EXPAND_DIMS", raw=True)
def expand_dims(op: Call, x: Operand, axis: Operand) -> Operand:
    return pieces.with_axis(x, axis_of(op.number(axis), x.rank + 1))


@converts("TRANSPOSE", raw=True)
def transpose(op: Call, x: Operand, permutation: Operand) -> Operand:
    return ops.transpose(x, permutation=[axis_of(axis, x.rank) for axis in op.ints(permutation)])


@converts("REVERSE_V2", raw=True)
def reverse(op: Call, x: Operand, axes: Operand) -> Operand:
    return ops.reverse(x, axes=[axis_of(axis, x.rank) for axis in op.ints(axes)])


@converts("TILE", raw=True)
def tile(op: Call, x: Operand, multiples: Operand) -> Operand:
    times = op.ints(multiples)
    return (
        ops.tile(x, times) if all(times) else pieces.filled(np.multiply(x.shape, times).tolist(), 0, x.dtype)
    )


@converts("BROADCAST_TO", raw=True)
def broadcast_to(op: Call, x: Operand, shape: Operand) -> Operand:
    return pieces.broadcast(x, op.ints(shape))


@converts("CONCATENATION")
def concatenation(op: Call, *inputs: Operand) -> Operand:
    if not inputs[0].rank:
        return pieces.stack(inputs, 0)
    return pieces.join(inputs, axis_of(op.options.axis, inputs[0].rank))


@converts("PACK", raw=True)
def pack(op: Call, *inputs: Operand) -> Operand:
    return pieces.stack(inputs, axis_of(op.options.axis, inputs[0].rank + 1))


@converts("UNPACK", raw=True)
def unpack(op: Call, x: Operand) -> list[Operand]:
    return pieces.unstack(x, axis_of(op.options.axis, x.rank))


def _split(x: Operand, axis: int, sizes: list[int]) -> list[Operand]:
    if sum(sizes) != x.shape[axis] or min(sizes) < 0:
        raise ShapeError(f"axis {axis} of {list(x.shape)} doesn't split into parts of {sizes}")
    return [pieces.span(x, axis, *ends) for ends in pairwise([0, *accumulate(sizes)])]


@converts("SPLIT", raw=True)
def split(op: Call, axis: Operand, x: Operand) -> list[Operand]:
    along, count = axis_of(op.number(axis), x.rank), len(op.outputs)
    return _split(x, along, [x.shape[along] // count] * count)


@converts("SPLIT_V", raw=True)
def split_v(op: Call, x: Operand, splits: Operand, axis: Operand) -> list[Operand]:
    along, sizes = axis_of(op.number(axis), x.rank), op.ints(splits, limits.PIECES)
    return _split(x, along, _solved(sizes, x.shape[along] - sum(sizes) - 1))


@converts("PAD", "PADV2")
def pad(op: Call, x: Operand, paddings: Operand, fill: Operand | None = None) -> Operand:
    cells = op.ints(paddings)
    if fill and not fill.is_constant:
        inside = ops.pad(pieces.filled(x.shape, 1, "uint8"), cells[::2], cells[1::2])
        return ops.where(inside, pad(op, x, paddings), pieces.scalar(fill))
    return ops.pad(x, cells[::2], cells[1::2], value=op.value(fill).item() if fill else 0)


@converts("MIRROR_PAD", raw=True)
def mirror_pad(op: Call, x: Operand, paddings: Operand) -> Operand:
    cells = op.ints(paddings)
    if op.enum("MirrorPadMode", "mode") == "REFLECT":
        return ops.pad(x, cells[::2], cells[1::2], mode="reflection")
    for axis, ends in enumerate(zip(cells[::2], cells[1::2])):
        if any(ends):
            limits.check_shape([x.shape[axis] + sum(map(abs, ends))])
            x = ops.extended(x, axis, np.pad(np.arange(x.shape[axis]), ends, "symmetric"), ends[0])
    return x


@converts("DILATE", raw=True)
def dilate(op: Call, x: Operand, dilations: Operand, fill: Operand) -> Operand:
    for axis, step in enumerate(integers("dilations", op.ints(dilations), least=1)):
        size = x.shape[axis]
        gap = pieces.broadcast(pieces.scalar(fill), shapes.replaced(x.shape, axis, 1))
        limits.check_shape([shapes.extent(size, step)])
        places, rests = np.divmod(np.arange(shapes.extent(size, step)), step)
        x = ops.concat([x, gap], axis).gather(np.where(rests == 0, places, size), axis=axis)
    return x


def _swap_middle(x: Operand, sizes: list[int]) -> Operand:
    return ops.transpose(ops.reshape(x, sizes), permutation=[0, 2, 1, 3])


@converts("DEPTH_TO_SPACE", raw=True)
def depth_to_space(op: Call, x: Operand) -> Operand:
    block, (batch, height, width, channels) = op.options.block_size, x.shape
    rows = _swap_middle(x, [batch * height, width, block, channels // block])
    return ops.reshape(rows, [batch, height * block, width * block, channels // block**2])


@converts("SPACE_TO_DEPTH", raw=True)
def space_to_depth(op: Call, x: Operand) -> Operand:
    block, (batch, height, width, channels) = op.options.block_size, x.shape
    blocks = _swap_middle(x, [batch * height // block, block, width // block, block * channels])
    return ops.reshape(blocks, [batch, height // block, width // block, channels * block**2])


@converts("SPACE_TO_BATCH_ND")
def space_to_batch(op: Call, x: Operand, block_shape: Operand, paddings: Operand) -> Operand:
    block, cells = op.ints(block_shape), op.ints(paddings)
    rest, count = [0] * (x.rank - len(block) - 1), len(block)
    x = ops.pad(x, [0, *cells[::2], *rest], [0, *cells[1::2], *rest])
    sizes, inner = [size // step for size, step in zip(x.shape[1:], block)], x.shape[count + 1 :]
    tiles = ops.reshape(x, [x.shape[0], *(n for pair in zip(sizes, block) for n in pair), math.prod(inner)])
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)]
    return ops.reshape(
        ops.transpose(tiles, permutation=order), [x.shape[0] * math.prod(block), *sizes, *inner]
    )


@converts("BATCH_TO_SPACE_ND", raw=True)
def batch_to_space(op: Call, x: Operand, block_shape: Operand, crops: Operand) -> Operand:
    block, cells = op.ints(block_shape), op.ints(crops)
    count = len(block)
    batch, sizes, inner = x.shape[0] // math.prod(block), x.shape[1 : count + 1], x.shape[count + 1 :]
    tiles = ops.reshape(x, [*block, batch, *sizes, math.prod(inner)])
    order = [count, *(axis for i in range(count) for axis in (count + 1 + i, i)), 2 * count + 1]
    whole = ops.reshape(ops.transpose(tiles, permutation=order), [batch, *np.multiply(sizes, block), *inner])
    kept = [
        range(before, size - after) for before, after, size in zip(cells[::2], cells[1::2], whole.shape[1:])
    ]
    return pieces.pick(whole, [range(batch), *kept, *map(range, inner)])

"""Operators that rearrange, join and pad tensors."""

import math

from litewebnn import ops
from litewebnn.graph import Operand
from litewebnn.tflite.converters.registry import Call, axis_of, converts


@converts("RESHAPE")
def reshape(op: Call, x: Operand, shape: Operand | None = None) -> Operand:
    if shape and shape.rank == 1:
        target = op.ints(shape)
    else:
        target = [int(size) for size in op.options.new_shape]
        target = [] if target == [0] else target  # how old files spell a scalar
    if target.count(-1) == 1:
        known = -math.prod(target)
        target[target.index(-1)] = x.size // known if known else 0
    return ops.reshape(x, target)


@converts("SQUEEZE")
def squeeze(op: Call, x: Operand) -> Operand:
    axes = {axis_of(int(axis), x.rank) for axis in op.options.squeeze_dims} or {
        i for i, size in enumerate(x.shape) if size == 1
    }
    return ops.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@converts("CONCATENATION")
def concatenation(op: Call, *inputs: Operand) -> Operand:
    return ops.concat(inputs, axis_of(op.options.axis, inputs[0].rank))


@converts("PAD")
def pad(op: Call, x: Operand, paddings: Operand) -> Operand:
    cells = op.ints(paddings)
    return ops.pad(x, cells[::2], cells[1::2])


@converts("DEPTH_TO_SPACE")
def depth_to_space(op: Call, x: Operand) -> Operand:
    block = op.options.block_size
    batch, height, width, channels = x.shape
    blocks = ops.reshape(x, [batch * height, width, block, channels // block])
    rows = ops.transpose(blocks, permutation=[0, 2, 1, 3])
    return ops.reshape(rows, [batch, height * block, width * block, channels // block**2])

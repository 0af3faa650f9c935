"""Operators that rearrange, cut and join tensors."""

import math
from itertools import accumulate

import numpy as np

from litewebnn import limits, ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Operand, shapes
from litewebnn.graph.options import integers
from litewebnn.onnx.converters.registry import Call, Ints, Maybe, chosen, converts, padded_to, reshaped
from litewebnn.ops import pieces
from litewebnn.ops.movement import extended


@converts("Reshape")
def reshape(op: Call, x: Operand, dims: Operand, *, allowzero: int = 0) -> Operand:
    sizes = [x.shape[i] if size == 0 and not allowzero else size for i, size in enumerate(op.ints(dims))]
    if sizes.count(-1) == 1 and (others := -math.prod(sizes)) > 0:
        sizes[sizes.index(-1)] = x.size // others
    return reshaped(x, shapes.reshape(x.shape, sizes))


@converts("Flatten")
def flatten(op: Call, x: Operand, *, axis: int = 1) -> Operand:
    axis = axis if axis == x.rank else shapes.axis_of(axis, x.rank)
    return reshaped(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@converts("Squeeze")
def squeeze(op: Call, x: Operand, listed: Maybe = None, *, axes: Ints = ()) -> Operand:
    gone = op.axes(listed or axes, x.rank) or [axis for axis, size in enumerate(x.shape) if size == 1]
    if any(x.shape[axis] != 1 for axis in gone):
        raise ShapeError(f"the axes {gone} of {list(x.shape)} must have a size of 1")
    return reshaped(x, [size for axis, size in enumerate(x.shape) if axis not in gone])


@converts("Unsqueeze")
def unsqueeze(op: Call, x: Operand, listed: Maybe = None, *, axes: Ints = ()) -> Operand:
    sizes, new = [*x.shape], op.ints(listed or axes)
    for axis in sorted(op.axes(new, x.rank + len(new))):
        sizes.insert(axis, 1)
    limits.check_shape(sizes)
    return reshaped(x, sizes)


@converts("Transpose")
def transpose(op: Call, x: Operand, *, perm: Ints | None = None) -> Operand:
    weights = x.made_by(ops.dequantize_linear) if x.is_constant else None
    if weights:
        return weights.again(**weights.mapped(lambda part: ops.transpose(part, permutation=perm)))
    return ops.transpose(x, permutation=perm)


@converts("Concat")
def concat(op: Call, *parts: Operand, axis: int) -> Operand:
    present = [x for x in parts if x.size] or parts
    return pieces.join(present, shapes.axis_of(axis, present[0].rank))


@converts("Split")
def split(
    op: Call, x: Operand, listed: Maybe = None, *, axis: int = 0, split: Ints = (), num_outputs: int = 0
) -> list[Operand]:
    axis, count = shapes.axis_of(axis, x.rank), num_outputs or len(op.outputs)
    total = x.shape[axis]
    limits.check("the parts", count, limits.PIECES)
    each = -(-total // count)
    sizes = op.ints(listed or split, limits.PIECES) or [
        min(each, max(0, total - i * each)) for i in range(count)
    ]
    if sum(integers("the parts", sizes, least=0)) != total:
        raise ShapeError(f"axis {axis} of {list(x.shape)} doesn't split into parts of {sizes}")
    if x.size and all(sizes):
        return ops.split(x, sizes, axis=axis)
    return [pieces.span(x, axis, end - size, end) for size, end in zip(sizes, accumulate(sizes))]


@converts("Slice")
def window(
    op: Call, x: Operand, *given: Maybe, starts: Ints = (), ends: Ints = (), axes: Ints | None = None
) -> Operand:
    firsts, lasts, listed, strides = padded_to(4, given)
    starts, ends = op.ints(firsts or starts), op.ints(lasts or ends)
    along = op.axes(listed or axes or range(len(starts)), x.rank)
    picks = [*map(range, x.shape)]
    for axis, start, end, step in zip(along, starts, ends, op.ints(strides or [1] * len(along)), strict=True):
        # Unlike Python, ONNX keeps the first cell of a backward slice that starts before it.
        picks[axis] = picks[axis][max(start, -x.shape[axis]) : end : step]
    return x if picks == [*map(range, x.shape)] else pieces.pick(x, picks)


@converts("Expand")
def expand(op: Call, x: Operand, dims: Operand) -> Operand:
    shape = shapes.broadcast(x.shape, integers("the shape", op.ints(dims), least=0))
    return x if shape == x.shape else pieces.broadcast(x, shape)


@converts("Tile")
def tile(op: Call, x: Operand, repeats: Operand) -> Operand:
    times = integers("the repeats", op.ints(repeats), least=0, count=x.rank)
    shape = [size * count for size, count in zip(x.shape, times)]
    return ops.tile(x, times) if all(shape) else pieces.filled(shape, 0, x.dtype)


@converts("Pad")
def pad(
    op: Call,
    x: Operand,
    listed: Maybe = None,
    fill: Maybe = None,
    axes: Maybe = None,
    *,
    mode: str = "constant",
    pads: Ints = (),
    value: float = 0,
) -> Operand:
    amounts, along = op.ints(listed or pads), op.axes(axes, x.rank)
    before, after = [0] * x.rank, [0] * x.rank
    for axis, first, last in zip(along, amounts[: len(along)], amounts[len(along) :], strict=True):
        before[axis], after[axis] = first, last
    return _padded(x, before, after, mode, pieces.scalar(fill) if fill and fill.size else x.like(value))


def _padded(x: Operand, before: Ints, after: Ints, mode: str, fill: Operand) -> Operand:
    """Negative padding cuts."""
    shape = [*map(sum, zip(before, x.shape, after))]
    limits.check_shape(integers("the padded shape", shape, least=0))
    if min([*before, *after], default=0) < 0:
        x = pieces.pick(
            x, [range(max(0, -a), size - max(0, -b)) for a, size, b in zip(before, x.shape, after)]
        )
        before, after = ([max(0, cells) for cells in side] for side in (before, after))
    if mode == "constant" and not x.size:
        return pieces.broadcast(fill, shape)
    if not any([*before, *after]):
        return x
    if mode == "constant":
        if fill.is_constant:
            return ops.pad(x, before, after, value=fill.evaluate().item())
        return ops.where(
            ops.pad(pieces.filled(x.shape, 1, "uint8"), before, after), ops.pad(x, before, after), fill
        )
    own = chosen("the mode", mode, {"edge": "edge", "reflect": "reflection", "wrap": None})
    if own == "edge" or (own and all(max(ends) < size for *ends, size in zip(before, after, x.shape))):
        return ops.pad(x, before, after, mode="edge" if own == "edge" else "reflection")
    for axis, ends in enumerate(zip(before, after)):
        if any(ends):
            x = extended(
                x, axis, np.pad(np.arange(x.shape[axis]), ends, "reflect" if own else "wrap"), ends[0]
            )
    return x


@converts("CenterCropPad")
def center_crop_pad(op: Call, x: Operand, dims: Operand, *, axes: Ints | None = None) -> Operand:
    wanted = dict(zip(op.axes(axes, x.rank), op.ints(dims), strict=True))
    growths = [wanted.get(axis, size) - size for axis, size in enumerate(x.shape)]
    before = [int(growth / 2) for growth in growths]
    return _padded(
        x, before, [growth - cells for growth, cells in zip(growths, before)], "constant", x.like(0)
    )


@converts("DepthToSpace")
def depth_to_space(op: Call, x: Operand, *, blocksize: int, mode: str = "DCR") -> Operand:
    """The pixels are moved with their channels last, the layout in which the kernels have them."""
    (batch, channels, height, width), is_channel_last = (
        x.shape,
        chosen("the mode", mode, {"DCR": True, "CRD": False}),
    )
    depth, pixels = channels // blocksize**2, ops.transpose(x, permutation=[0, 2, 3, 1])
    cells = [blocksize, blocksize, depth] if is_channel_last else [depth, blocksize, blocksize]
    order = [0, 2, 1, 3, 4] if is_channel_last else [0, 3, 1, 4, 2]
    moved = ops.transpose(ops.reshape(pixels, [batch * height, width, *cells]), permutation=order)
    image = ops.reshape(moved, [batch, height * blocksize, width * blocksize, depth])
    return ops.transpose(image, permutation=[0, 3, 1, 2])


@converts("SpaceToDepth")
def space_to_depth(op: Call, x: Operand, *, blocksize: int, mode: str = "DCR") -> Operand:
    batch, channels, height, width = x.shape
    rows, columns, pixels = (
        height // blocksize,
        width // blocksize,
        ops.transpose(x, permutation=[0, 2, 3, 1]),
    )
    order = chosen("the mode", mode, {"DCR": [0, 2, 1, 3, 4], "CRD": [0, 2, 4, 1, 3]})
    blocks = ops.reshape(pixels, [batch * rows, blocksize, columns, blocksize, channels])
    image = ops.reshape(
        ops.transpose(blocks, permutation=order), [batch, rows, columns, channels * blocksize**2]
    )
    return ops.transpose(image, permutation=[0, 3, 1, 2])


@converts("ReverseSequence")
def reverse_sequence(
    op: Call, x: Operand, lengths: Operand, *, batch_axis: int = 1, time_axis: int = 0
) -> Operand:
    lengths = ops.within(lengths, 0, x.shape[time_axis], f"{op.label} has the length")
    return pieces.reverse_sequences(x, lengths, time_axis, batch_axis)

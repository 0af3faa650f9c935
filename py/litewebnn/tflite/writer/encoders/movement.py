"""Operators that rearrange, cut and join tensors."""

from itertools import accumulate

from litewebnn import ops
from litewebnn.graph import Node, Operand
from litewebnn.tflite.writer.builtins import builtin, made_by
from litewebnn.tflite.writer.encoders.registry import NUMBERS, RANK, as_builtin, at_rank_3, encodes

_STORED = (*NUMBERS, *"float16 float64 bool int8 uint8 int16 uint16 uint32 uint64 complex64".split())
_TRANSPOSE_RANK = 5
_BROADCAST_RANK = 8


@encodes(ops.reshape, types=_STORED, rank=None)
def reshape(node: Node) -> Operand:
    if first := made_by(node.input, "RESHAPE"):
        return node.again(input=first.input)
    return as_builtin(node, "RESHAPE", node.output.shape)


@encodes(ops.transpose, types=NUMBERS, rank=_TRANSPOSE_RANK)
def transpose(node: Node) -> Operand:
    x, order = node.input, node["permutation"]
    if x.rank <= _TRANSPOSE_RANK:
        return as_builtin(node, "TRANSPOSE", order)
    axes = list(range(x.rank))
    for axis in order:  # each in turn goes last
        place = axes.index(axis)
        x = ops.reshape(x, [node.input.shape[i] for i in axes])
        x = ops.transpose(ops.around(x, place), permutation=[0, 2, 1])
        axes.append(axes.pop(place))
    return ops.reshape(x, node.output.shape)


@encodes(ops.expand, types=NUMBERS, rank=None)
def expand(node: Node) -> Operand:
    x, shape = node.input, node.output.shape
    if len(shape) <= _BROADCAST_RANK:
        return as_builtin(node, "BROADCAST_TO", shape)
    x = ops.reshape(x, (1,) * (len(shape) - x.rank) + x.shape)
    return ops.tile(x, [size // own for size, own in zip(shape, x.shape)])


@encodes(ops.tile, types=NUMBERS, rank=None)
def tile(node: Node) -> Operand:
    return as_builtin(node, "TILE", node["repetitions"])


@encodes(ops.reverse, types=NUMBERS, rank=None)
def reverse(node: Node) -> Operand:
    x = node.input
    for axis in node["axes"]:
        part, along = (x, axis) if x.rank <= RANK else (ops.around(x, axis), 1)
        x = ops.reshape_to(builtin("REVERSE_V2", [part, [along]], part.type), x.shape)
    return x


@encodes(ops.concat, types=NUMBERS)
def concat(node: Node) -> Operand:
    return (
        at_rank_3(node) if node.output.rank > RANK else as_builtin(node, "CONCATENATION", axis=node["axis"])
    )


@encodes(ops.split, types=NUMBERS, rank=None)
def split(node: Node) -> list[Operand]:
    starts = accumulate(node["splits"], initial=0)
    return [ops.cut(node.input, node["axis"], start, size) for start, size in zip(starts, node["splits"])]


@encodes(ops.slice, types=NUMBERS)
def slice(node: Node) -> Operand:
    starts, sizes = node["starts"], node["sizes"]
    if sizes == node.output.shape:
        return as_builtin(node, "SLICE", starts, sizes)
    ends = [start + size for start, size in zip(starts, sizes)]
    return as_builtin(node, "STRIDED_SLICE", starts, ends, [*map(min, node["strides"], sizes)])


@encodes(ops.pad, types=NUMBERS)
def pad(node: Node) -> Operand:
    cells = [*zip(node["beginning_padding"], node["ending_padding"])]
    if node["mode"] == "edge":
        return ops.pad_by_gathers(node.input, node["beginning_padding"], node["ending_padding"], "edge")
    if node["mode"] == "reflection":
        return as_builtin(node, "MIRROR_PAD", cells, mode="REFLECT")
    if node["value"] == 0:
        return as_builtin(node, "PAD", cells)
    return as_builtin(node, "PADV2", cells, node.input.like(node["value"]))

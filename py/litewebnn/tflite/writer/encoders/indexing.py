"""Gathers and scatters. LiteRT fails a run on an index that is negative or out of range, so none is left so."""

import math

import numpy as np

from litewebnn import ops
from litewebnn.graph import Node, Operand, TensorType, constant
from litewebnn.ops import in_range
from litewebnn.passes.workarounds import index_flat
from litewebnn.tflite.writer.builtins import builtin
from litewebnn.tflite.writer.encoders.registry import NUMBERS, encodes

encodes(ops.gather_elements, ops.scatter_elements, types=NUMBERS, rank=None)(index_flat)


@encodes(ops.gather, types=NUMBERS)
def gather(node: Node) -> Operand:
    x, axis = node.input, node["axis"]
    return builtin("GATHER", [x, in_range(node["indices"], x.shape[axis])], node.output.type, axis=axis)


@encodes(ops.update_slice, types=("float32", "int32"))
def update_slice(node: Node) -> Operand:
    inputs = [node.input, node["update"], ops.cast_to(node["starts"], "int32")]
    return builtin("DYNAMIC_UPDATE_SLICE", inputs, node.output.type)


@encodes(ops.gather_nd, types=NUMBERS, rank=None)
def gather_nd(node: Node) -> Operand:
    rows, places = _rows(node)
    return ops.reshape(_picked(rows, places), node.output.shape)


@encodes(ops.scatter_nd, types=NUMBERS, rank=None)
def scatter_nd(node: Node) -> Operand:
    """A gather from the input and the updates together: SCATTER_ND adds where a place repeats, and starts from 0."""
    rows, places = _rows(node)
    count, size = rows.shape
    own, updates = np.arange(count, dtype=np.int32), np.arange(places.size, dtype=np.int32) + count
    if places.is_constant:
        sources = ops.scatter_elements(constant(own), places, constant(updates))
    else:
        last = builtin("UNSORTED_SEGMENT_MAX", [constant(updates), places, count], constant(own).type)
        sources = ops.max(last, constant(own))
    joined = ops.concat([rows, ops.reshape(node["updates"], [places.size, size])], 0)
    return ops.reshape(_picked(joined, sources), node.output.shape)


def _rows(node: Node) -> tuple[Operand, Operand]:
    """The input with a row for each slice that coordinates can name, and the row that each of the indices names."""
    x, indices = node.input, node["indices"]
    sizes = x.shape[: indices.shape[-1]]
    coordinates = in_range(ops.reshape(indices, [indices.size // len(sizes), len(sizes)]), sizes)
    steps = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    rows = ops.reshape(x, [math.prod(sizes), x.size // math.prod(sizes)])
    return rows, ops.reduce_sum(coordinates * steps, axes=[1])


def _picked(rows: Operand, places: Operand) -> Operand:
    return builtin("GATHER", [rows, places], TensorType((places.size, rows.shape[1]), rows.dtype), axis=0)

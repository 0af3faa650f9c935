"""Exact rewrites that bring a node within a backend's limits: a wider data type, or a lower rank."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from litewebnn import ops
from litewebnn.graph import Dims, Node, Operand, shapes
from litewebnn.graph.ir import as_list
from litewebnn.graph.rewrite import Replacement

_WIDER = {
    "float16": ("float32",),
    "int8": ("int32", "int64"),
    "uint8": ("int32", "int64"),
    "int32": ("int64",),
    "uint32": ("int64",),
}
_PICKS_VALUES = {ops.max_pool2d, ops.clamp}
"""Operators that only choose among their inputs, for which a float is as good as a byte."""
_OWN_TYPE = ("indices", "condition")
_PER_AXIS: dict[Any, dict[str, int | None]] = {
    ops.slice: {"starts": 0, "sizes": None, "strides": 1},
    ops.pad: {"beginning_padding": 0, "ending_padding": 0},
}
"""Each list's value for an axis that is left alone. None stands for the axis's size."""


class Limit(NamedTuple):
    """The data types and the ranks that one operand of one operator may have."""

    data_types: list[str]
    ranks: range


Limits = Callable[[Node, str], Limit]
"""A function that gives the limits of a node's parameter, or of its "output"."""


def operands(node: Node) -> Iterator[tuple[str, Operand]]:
    """A node's inputs and outputs, each with the name of its parameter."""
    for name, argument in node.arguments.items():
        for item in argument if isinstance(argument, tuple) else [argument]:
            if isinstance(item, Operand):
                yield name, item
    for output in node.outputs:
        yield "output", output


def widened(node: Node, dtype: DTypeLike) -> list[Operand]:
    """The node's results by way of a wider type. Integers wrap on the way back, as they would have."""
    widen = partial(ops.cast, data_type=dtype)
    arguments = node.mapped(widen) | {name: x for name, x in node.arguments.items() if name in _OWN_TYPE}
    return [ops.cast_to(x, output.dtype) for x, output in zip(as_list(node.op(**arguments)), node.outputs)]


def data_type(node: Node, limits: Limits) -> Replacement:
    """Work in a type that holds every value of the node's own."""
    refused = {
        name: x.dtype for name, x in operands(node) if x.dtype.name not in limits(node, name).data_types
    }
    if "indices" in refused:
        sizes = (
            node.input.shape[node["axis"]]
            if "axis" in node.arguments
            else node.input.shape[: node["indices"].shape[-1]]
        )
        return (
            node.again(indices=ops.in_range(node["indices"], sizes))
            if refused["indices"] != np.int32
            else None
        )
    if not refused or node.op.webnn in ("cast", "quantizeLinear", "dequantizeLinear"):
        return None
    dtype = next(iter(refused.values()))
    floats = ("float32",) if node.op in _PICKS_VALUES and dtype.itemsize == 1 else ()
    for wider in map(np.dtype, (*_WIDER.get(dtype.name, ()), *floats)):
        if all(wider.name in limits(node, name).data_types for name in refused):
            return widened(node, wider)
    return None


def rank(node: Node, limits: Limits) -> Replacement:
    """Merge the axes that the node treats alike, if that leaves fewer."""
    if all(x.rank in limits(node, name).ranks for name, x in operands(node)):
        return None
    if node.op.elementwise:
        result = _merge_broadcast(node, limits)
    elif node.op in _PER_AXIS:
        result = _merge_untouched(node)
    elif node.op is ops.transpose:
        result = _merge_neighbours(node)
    elif node.op is ops.matmul:
        result = _merge_batches(node)
    elif node.op is ops.softmax and node.input.rank > 3:
        result = ops.softmax(ops.around(node.input, node["axis"]), 1)
    elif node.op is ops.gather and (node.input.rank > 3 or node["indices"].rank != 1):
        result = ops.gather(
            ops.around(node.input, node["axis"]), ops.reshape(node["indices"], [node["indices"].size]), axis=1
        )
    elif node.op is ops.gather_nd and (node["indices"].rank != 2):
        depth = node["indices"].shape[-1]
        result = ops.gather_nd(
            node.input, ops.reshape(node["indices"], [node["indices"].size // depth, depth])
        )
    else:
        result = None
    return result and ops.reshape(result, node.output.shape)


def _runs(keys: Sequence[Any]) -> list[list[int]]:
    """The axes, in runs of neighbours with equal keys."""
    return [list(axes) for _, axes in groupby(range(len(keys)), keys.__getitem__)]


def _merged(shape: Dims, runs: Sequence[Sequence[int]]) -> list[int]:
    return [math.prod(shape[axis] for axis in run) for run in runs]


def _merge_broadcast(node: Node, limits: Limits) -> Operand | None:
    shape = node.output.shape
    full = {x: shapes.at_rank(x.shape, len(shape)) for x in node.inputs}
    axes = [axis for axis, size in enumerate(shape) if size != 1]
    runs = _runs([[own[axis] == 1 for own in full.values()] for axis in axes])
    runs = [[axes[i] for i in run] for run in runs]
    if len(runs) in limits(node, "output").ranks:
        arguments = node.mapped(lambda x: ops.reshape(x, _merged(full[x], runs)))
    else:
        arguments = node.mapped(lambda x: ops.reshape(ops.expand(x, shape), [node.output.size]))
    return node.again(**arguments) if len(shape) > max(1, limits(node, "output").ranks[-1]) else None


def _merge_untouched(node: Node) -> Operand | None:
    """Slice or pad along one axis at a time, each as the middle one of three."""
    if node.input.rank <= 3:
        return None
    x = node.input
    for axis, size in enumerate(node.output.shape):
        if size != x.shape[axis]:
            shape, x = x.shape, ops.around(x, axis)
            lists = {
                name: (x.shape[0], node[name][axis], x.shape[2])
                if idle is None
                else (idle, node[name][axis], idle)
                for name, idle in _PER_AXIS[node.op].items()
            }
            x = ops.reshape(node.again(input=x, **lists), (*shape[:axis], size, *shape[axis + 1 :]))
    return x


def _merge_neighbours(node: Node) -> Operand | None:
    """Transpose as one the axes that stay together."""
    sizes = [size for size in node.input.shape if size != 1]
    kept = [axis for axis, size in enumerate(node.input.shape) if size != 1]
    order = [kept.index(axis) for axis in node["permutation"] if axis in kept]
    moved = [[order[i] for i in run] for run in _runs([axis - i for i, axis in enumerate(order)])]
    if len(moved) == node.input.rank:
        return None
    runs = sorted(moved)
    return ops.transpose(
        ops.reshape(node.input, _merged(tuple(sizes), runs)), permutation=[*map(runs.index, moved)]
    )


def _merge_batches(node: Node) -> Operand | None:
    batch = node.output.shape[:-2]
    if len(batch) < 2:
        return None
    return ops.matmul(
        *(
            ops.reshape(ops.expand(x, batch + x.shape[-2:]), (math.prod(batch), *x.shape[-2:]))
            for x in node.inputs
        )
    )

"""Leaves a file's batch size free.

A graph has fixed shapes, so it is lowered for two batch sizes. Each number that differs between the two is linear in
the batch size: in a shape it is marked as free, and in a constant it is worked out as the file runs.
"""

from collections.abc import Callable
from functools import cache
from itertools import zip_longest

import numpy as np
from numpy.typing import ArrayLike

from litewebnn import ops, passes
from litewebnn.errors import ShapeError, UnsupportedError
from litewebnn.graph import Array, Dims, Graph, Node, Operand, TensorType, constant, labelled
from litewebnn.graph.rewrite import rewrite
from litewebnn.passes.batching import batched
from litewebnn.tflite.writer.builtins import builtin

_COUNTS = 11, 13
"""Neither is 1, nor a likely size of another axis, for which the passes have shortcuts."""
_RECURRENT = (ops.lstm, ops.gru, ops.scan, ops.lstm_cell, ops.gru_cell)


def with_free_batch(graph: Graph, lower: Callable[[Graph], Graph]) -> tuple[Graph, dict[Operand, Dims]]:
    """The builtins for a batch of 1, and the shapes of their tensors with -1 for what grows with the batch."""
    if not graph.inputs or any(x.shape[:1] != (1,) for x in graph.inputs):
        shapes = [list(x.shape) for x in graph.inputs]
        raise ShapeError(
            f"a free batch needs a model of one example, whose inputs' shapes start with 1, not {shapes}"
        )
    graph = passes.simplify(rewrite(graph, lambda node: node.expand() if node.op in _RECURRENT else None))
    few, many = (lower(_stacked(graph, count)) for count in _COUNTS)
    signatures: dict[Operand, Dims] = {}

    def marked(x: Operand, first: Operand, second: Operand) -> Operand:
        signatures[x] = tuple(a if a == b else -1 for a, b in zip(first.shape, second.shape))
        return x

    new = {a: marked(Operand(*_for_one(a, b)), a, b) for a, b in zip(few.inputs, many.inputs)}
    count = _batch_size(new[few.inputs[0]])

    def repeated(a: Operand, b: Operand) -> Operand | None:
        """A constant that every example has, such as a vision transformer's class token."""
        row = a.evaluate()[:1]
        if (a.shape[0], b.shape[0]) != _COUNTS or not all((x.evaluate() == row).all() for x in (a, b)):
            return None
        times = (constant([size, *[1] * (a.rank - 1)], "int32") for size in _COUNTS)
        multiples = argument(*times, False)
        return multiples and marked(builtin("TILE", [Operand.of(row), multiples], _for_one(a, b)), a, b)

    @cache
    def argument(a: Operand, b: Operand, is_new_shape: bool) -> Operand | None:
        if a in new or np.array_equal(a.evaluate(), b.evaluate()):
            return new.get(a, a)
        if a.shape != b.shape:
            return repeated(a, b)
        if a.type != b.type or a.dtype != np.int32 or a.rank != 1:
            return None
        slope, offset = _line(a.evaluate(), b.evaluate())
        if is_new_shape and np.count_nonzero(slope) == 1:
            return constant(np.where(slope, -1, offset), "int32")
        return builtin("ADD", [builtin("MUL", [count, slope.tolist()], a.type), offset.tolist()], a.type)

    for a, b in zip_longest(few.nodes, many.nodes):
        if not (a and b) or _form(a) != _form(b):
            raise _mixes_examples(b or a)
        inputs = [
            argument(x, y, a["kind"] == "RESHAPE" and x is not a.input) for x, y in zip(a.inputs, b.inputs)
        ]
        if not all(inputs):
            raise _mixes_examples(a)
        with labelled(a.label):
            result = builtin(**{**a.arguments, "inputs": inputs, "type": _for_one(a.output, b.output)})
        new[a.output] = marked(result, a.output, b.output)
    return Graph([new[x] for x in few.inputs], [new[y] for y in few.outputs]), signatures


def _stacked(graph: Graph, count: int) -> Graph:
    stacks = [Operand((count, *x.shape[1:]), x.dtype) for x in graph.inputs]
    return Graph(stacks, batched(graph, stacks, count, refusal=_mixes_examples))


def _mixes_examples(node: Node) -> UnsupportedError:
    return UnsupportedError(f"the batch can't be left free, since {node} can't take several examples at once")


def _form(node: Node) -> object:
    return {**node.mapped(lambda x: (x.rank, x.is_constant)), "type": (node.output.rank, node.output.dtype)}


def _line(first: ArrayLike, second: ArrayLike) -> tuple[Array, Array]:
    """The slopes and the offsets of numbers that are these at the two batch sizes."""
    slope = np.subtract(second, first) // (_COUNTS[1] - _COUNTS[0])
    return slope, first - slope * _COUNTS[0]


def _for_one(first: Operand, second: Operand) -> TensorType:
    return TensorType(tuple(np.add(*_line(first.shape, second.shape)).tolist()), first.dtype)


def _batch_size(x: Operand) -> Operand:
    ints = np.dtype(np.int32)
    shape = builtin("SHAPE", [x], TensorType((x.rank,), ints), out_type="INT32")
    return builtin("STRIDED_SLICE", [shape, [0], [1], [1]], TensorType((1,), ints))

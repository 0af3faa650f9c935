"""The NumPy backend. `Executor`, with the operators' own kernels, is the reference for all others."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np

from litewebnn import ops
from litewebnn.backends import timing
from litewebnn.backends.simd import library
from litewebnn.graph import Array, Graph, Node, Operand
from litewebnn.graph.rewrite import Replacement, Rule, rewrite
from litewebnn.ops.windows import relayout
from litewebnn.passes import layout, quantized, tidy


def lower(graph: Graph, convert_layout: bool = True) -> Graph:
    """A simplified graph, in the layouts that the kernels like, and of operators that have kernels."""
    graph = rewrite(rewrite(graph, quantized.integer_product), quantized.round_trip)
    rules: list[Rule] = [tidy.plain_transpose, _spelled_out]
    if convert_layout:
        graph = layout.convert(graph, "nhwc", _filter_layout)
        rules.append(partial(layout.filters, wanted=_filter_layout))
    return rewrite(graph, *tidy.RULES, *rules, tidy.repeats())


def _filter_layout(node: Node) -> str:
    return "hwio" if node.op is ops.conv2d else "hwoi"


def _spelled_out(node: Node) -> Replacement:
    if node.op is ops.conv_transpose2d and node["input_layout"] == "nhwc":
        # The gaps of a short stride waste less than the SIMD kernels gain.
        return _tiles(node) or (
            node.expand() if library.fastest() and math.prod(node["strides"]) <= 4 else None
        )
    return None if node.op.compute or node.is_constant else node.expand()


def _tiles(node: Node) -> Operand | None:
    """A transposed convolution whose copies of the filter just touch is one matrix product, rearranged."""
    filter = relayout(node["filter"], node["filter_layout"], "ihwo")
    (batch, height, width, channels), (_, rows, columns, outputs) = node.input.shape, filter.shape
    is_plain = (node["groups"], *node["dilations"]) == (1, 1, 1) and not any(
        node["padding"] + node["output_padding"]
    )
    if not is_plain or node["strides"] != (rows, columns):
        return None
    tiles = node.input @ ops.reshape(filter, [channels, rows * columns * outputs])
    tiles = tiles + ops.tile(node["bias"], [rows * columns]) if node["bias"] else tiles
    lines = ops.reshape(tiles, [batch * height, width, rows, columns * outputs])
    return ops.reshape(ops.transpose(lines, permutation=[0, 2, 1, 3]), node.output.shape)


def prepare(graph: Graph) -> Callable[[Sequence[Array]], list[Array]]:
    """The function that runs a lowered graph: with the SIMD kernels where they load."""
    kernels = library.fastest()
    if not kernels:
        return Executor(graph).run
    from litewebnn.backends.simd.machine import Machine  # a page with WebNN needn't wait for this import

    return Machine(graph, kernels).run


class Executor:
    """Computes a graph's nodes in order, and lets go of each array after its last reader."""

    def __init__(self, graph: Graph):
        self._graph = graph
        nodes = [node for node in graph.nodes if not node.is_constant]
        last_use = {x: node for node in nodes for x in (*node.outputs, *node.inputs)}
        self._constants = {
            x: np.asarray(x.evaluate(), order="C") for x in (*last_use, *graph.outputs) if x.is_constant
        }
        self._spent: dict[Node, list[Operand]] = {node: [] for node in nodes}
        for operand in last_use.keys() - set(graph.outputs):
            self._spent[last_use[operand]].append(operand)

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        """The outputs, which may be views of inputs and constants."""
        values = self._constants | dict(zip(self._graph.inputs, arrays, strict=True))
        is_timed = timing.is_on()
        with np.errstate(all="ignore"):
            for node, spent in self._spent.items():
                with timing.timed("numpy", [node]) if is_timed else nullcontext():
                    values.update(zip(node.outputs, node.compute(values)))
                for operand in spent:
                    del values[operand]
        return [values[x] for x in self._graph.outputs]

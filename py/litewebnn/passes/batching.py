"""Makes a graph work on several examples at once, whatever batch size its shapes have built in.

Each operand that depends on an input then holds the examples' values one after another along its first axis.
"""

from collections.abc import Callable, Container, Sequence

import numpy as np

from litewebnn import ops
from litewebnn.graph import Dims, Graph, Node, Operand, labelled, shapes
from litewebnn.graph.ir import as_list
from litewebnn.graph.rewrite import substituted

_ON_IMAGES = {
    ops.conv2d,
    ops.conv_transpose2d,
    ops.average_pool2d,
    ops.max_pool2d,
    ops.l2_pool2d,
    ops.instance_normalization,
}
_ALONG_AXES = {
    ops.slice,
    ops.split,
    ops.transpose,
    ops.reverse,
    ops.pad,
    ops.tile,
    ops.softmax,
    ops.cumulative_sum,
}
_QUANTIZERS = ops.quantize_linear, ops.dequantize_linear
_AXES = ("axis", "axes", "permutation")
_FIRST = {
    "starts": 0,
    "strides": 1,
    "beginning_padding": 0,
    "ending_padding": 0,
    "repetitions": 1,
    "permutation": 0,
}
"""What each option that has a number for each axis says of one that it leaves alone."""


def batched(
    graph: Graph, stacks: Sequence[Operand], count: int, refusal: Callable[[Node], Exception] | None = None
) -> list[Operand]:
    """The graph's outputs for `stacks` of `count` examples, in the place of its inputs.

    A node that can't take them all at once is repeated for each, unless there is a `refusal` to raise.
    """
    stacked = dict(zip(graph.inputs, stacks, strict=True))
    for node in graph.nodes:
        if any(x in stacked for x in node.inputs):
            with labelled(node.label):
                results = _at_once(node, stacked, count) or _lifted(node, stacked, count)
                if not results and node.op in _QUANTIZERS:
                    own = [x for x in dict.fromkeys(node.inputs) if x in stacked]
                    results = batched(Graph(own, node.expand()), [stacked[x] for x in own], count, refusal)
                if not results and refusal:
                    raise refusal(node)
                stacked.update(zip(node.outputs, results or _one_by_one(node, stacked, count)))
    return [stacked.get(y) or _joined([y] * count) for y in graph.outputs]


def _grown(shape: Dims, count: int) -> Dims:
    return shape if count == 1 else (count * (shape[0] if shape else 1), *shape[1:])


def _at_once(node: Node, stacked: dict[Operand, Operand], count: int) -> list[Operand] | None:
    if count > 1 and not _keeps_rows_apart(node, stacked):
        return None
    arguments = node.mapped(lambda x: stacked.get(x, x))
    for name in {"new_shape", "sizes" if node.op is ops.slice else ""} & arguments.keys():
        arguments[name] = _grown(arguments[name], count)
    return as_list(node.op(**arguments))


def _keeps_rows_apart(node: Node, stacked: Container[Operand]) -> bool:
    """Whether the node does the same to any run of rows along the first axis, whatever its length."""
    x, y, op = node.input, node.output, node.op
    only_first = x in stacked and not any(other in stacked for other in node.inputs[1:])
    if op is ops.reshape or op is ops.require:
        return True
    if op in _QUANTIZERS and not (all(z in stacked for z in node.inputs) or (only_first and x.rank)):
        return False  # the scale and the zero point must keep the same shape, of the input's rank
    if op.elementwise or op in (ops.expand, *_QUANTIZERS) or (op is ops.matmul and y.rank > 2):
        return all(
            (z.rank, z.shape[:1]) == (y.rank, y.shape[:1])
            if z in stacked
            else z.rank < y.rank or z.shape[:1] in ((), (1,))
            for z in node.inputs
        )
    if op is ops.concat:
        return node["axis"] > 0 and all(z in stacked for z in node.inputs)
    if op is ops.gather and x not in stacked:
        return bool(node["axis"] == 0 < node["indices"].rank)
    if not only_first or not x.rank:
        return False
    if op in (ops.matmul, ops.gemm, ops.quantized_product):
        return not node["a_transpose"] and (not node["c"] or node["c"].rank < 2)
    if op in (ops.slice, ops.pad, ops.tile):
        return x.shape[0] == y.shape[0] and (op is not ops.slice or node["strides"][0] == 1)
    if op is ops.transpose:
        return bool(node["permutation"][0] == 0)
    axes = [node["axis"]] if "axis" in node.arguments else node["axes"]
    return op in _ON_IMAGES or (
        axes is not None and 0 not in axes and op not in (ops.gather_elements, ops.scatter_elements)
    )


def _lifted(node: Node, stacked: dict[Operand, Operand], count: int) -> list[Operand] | None:
    """The node with a new first axis for the examples, where it works along its own first one."""
    op, rank = node.op, node.output.rank

    def apart(x: Operand, rank: int = 0) -> Operand:
        return ops.reshape_to(stacked[x], (count, *shapes.at_rank(x.shape, max(rank, x.rank))))

    if op.elementwise or op is ops.matmul:
        arguments = node.mapped(lambda x: apart(x, rank) if x in stacked else x)
    elif op is ops.gather and node["indices"] not in stacked:
        arguments = {**node.arguments, "input": apart(node.input), "axis": node["axis"] + 1}
    elif op is ops.concat:
        parts = [apart(x) if x in stacked else ops.expand(x, (count, *x.shape)) for x in node.inputs]
        arguments = {"inputs": parts, "axis": node["axis"] + 1}
    elif op is ops.expand:
        arguments = {"input": apart(node.input, rank), "new_shape": (count, *node.output.shape)}
    elif op in _ALONG_AXES or "keep_dimensions" in node.arguments:
        first = {**_FIRST, "sizes": count}
        arguments = {**node.arguments, "input": apart(node.input)}
        arguments |= {name: np.add(node[name], 1).tolist() for name in _AXES if node[name] is not None}
        arguments |= {name: (first[name], *arguments[name]) for name in first.keys() & arguments.keys()}
    else:
        return None
    return [
        ops.reshape(y, _grown(own.shape, count)) for y, own in zip(as_list(op(**arguments)), node.outputs)
    ]


def _one_by_one(node: Node, stacked: dict[Operand, Operand], count: int) -> list[Operand]:
    operands = [x for x in node.inputs if x in stacked]
    results = []
    for parts in zip(*(ops.split(stacked[x], count) for x in operands)):
        example = {x: ops.reshape_to(part, x.shape) for x, part in zip(operands, parts)}
        results.append(substituted(Graph(operands, node.outputs), example))
    return [*map(_joined, zip(*results))]


def _joined(parts: Sequence[Operand]) -> Operand:
    return parts[0] if len(parts) == 1 else ops.concat([ops.reshape_to(x, x.shape or (1,)) for x in parts], 0)

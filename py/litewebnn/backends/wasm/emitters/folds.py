"""Emitters for what `rows` leaves along an axis: integers, and products."""

from litewebnn.backends.wasm.emitters.rows import reduced
from litewebnn.backends.wasm.records import Fold, Operation
from litewebnn.backends.wasm.selection import ELEMENT, Step, Work, emits, is_float, type_of
from litewebnn.graph import Dims, Node, shapes
from litewebnn.passes.epilogues import Chain

FOLDED = ("int32", "int64")
_OPERATIONS = {
    "reduce_sum": Operation.ADD,
    "reduce_product": Operation.MUL,
    "reduce_max": Operation.MAX,
    "reduce_min": Operation.MIN,
}


def _is_folded(node: Node) -> bool:
    return node.input.dtype in FOLDED


def _fold(node: Node, operation: Operation, shape: Dims, is_running: bool) -> Work:
    x, (outer, size, inner) = node.input, shape
    record = Fold(x, node.output, type_of(x), operation, is_running, outer, size, inner)
    return [Step("fold", record, 4 * ELEMENT * x.size)]


@emits(*_OPERATIONS, when=[_is_folded, reduced])
@emits("reduce_product", when=[is_float, reduced])
def _reduction(node: Node, chain: Chain) -> Work:
    return _fold(node, _OPERATIONS[node.op.name], reduced(node), is_running=False)


@emits("cumulative_sum", when=[_is_folded, lambda node: not (node["exclusive"] or node["reversed"])])
def _running_sum(node: Node, chain: Chain) -> Work:
    return _fold(node, Operation.ADD, shapes.around(node.input.shape, node["axis"]), is_running=True)

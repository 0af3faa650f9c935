"""Operators that combine the elements along axes."""

from litewebnn import ops
from litewebnn.graph import Node, Operand, Operator, TensorType, shapes
from litewebnn.graph.rewrite import Replacement
from litewebnn.passes import workarounds
from litewebnn.tflite.writer.builtins import builtin
from litewebnn.tflite.writer.encoders.registry import NUMBERS, RANK, as_builtin, at_rank_3, encodes

_KINDS: dict[Operator, str] = {
    ops.reduce_sum: "SUM",
    ops.reduce_mean: "MEAN",
    ops.reduce_product: "REDUCE_PROD",
    ops.reduce_max: "REDUCE_MAX",
    ops.reduce_min: "REDUCE_MIN",
}


@encodes(*_KINDS, types=NUMBERS)
def reduce(node: Node) -> Replacement:
    if node.input.rank > RANK:
        return workarounds.reduce_by_axis(node)
    return as_builtin(node, _KINDS[node.op], sorted(node["axes"]), keep_dims=node["keep_dimensions"])


@encodes(ops.arg_max, ops.arg_min, types=NUMBERS)
def arg(node: Node) -> Operand:
    x, axis, dtype = node.input, node["axis"], node.output.dtype
    if x.dtype == "int64":  # the kernel lacks it, so it finds the first that equals the extreme
        extreme = ops.reduce_max if node.op is ops.arg_max else ops.reduce_min
        found = ops.equal(x, extreme(x, axes=[axis], keep_dimensions=True))
        return ops.arg_max(**{**node.arguments, "input": found})
    type = TensorType(shapes.replaced(x.shape, axis), dtype)
    places = builtin(node.op.name.upper(), [x, axis], type, output_type=dtype.name.upper())
    return ops.reshape(places, node.output.shape)


@encodes(ops.cumulative_sum, types=NUMBERS)
def cumulative_sum(node: Node) -> Operand:
    if node.input.rank > RANK:
        return at_rank_3(node)
    return as_builtin(node, "CUMSUM", node["axis"], exclusive=node["exclusive"], reverse=node["reversed"])


@encodes(ops.top_k, types=NUMBERS, rank=None)
def top_k(node: Node) -> list[Operand]:
    places = builtin("TOPK_V2", [node.input, node["k"]], node.types[1])
    return [ops.gather_elements(node.input, places, axis=places.rank - 1), places]

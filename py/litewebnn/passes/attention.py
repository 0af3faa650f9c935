"""Rules that move work off attention's matrices of scores, which are its largest tensors, to their smaller factors."""

from litewebnn import ops
from litewebnn.graph import Node
from litewebnn.graph.rewrite import Replacement, rule_for
from litewebnn.passes.activations import scaled
from litewebnn.passes.fuse import IsShared


@rule_for(ops.mul, ops.div)
def scale_on_the_queries(node: Node, is_shared: IsShared) -> Replacement:
    scores, factor = scaled(node.output)
    product = scores.made_by(ops.matmul) if scores is not node.output else None
    if not product or is_shared(scores) or scores.type != node.output.type or product["b"].is_constant:
        return None
    return (
        (product.input * factor) @ product["b"]
        if product.input.size <= scores.size and abs(factor) < 1
        else None
    )


@rule_for(ops.matmul)
def guard_on_the_result(node: Node, is_shared: IsShared) -> Replacement:
    """PyTorch's where(isnan(shares), 0, shares), for a row that sees no key. A softmax's row is NaN all or nowhere."""
    guard = node.input.made_by(ops.where)
    test = guard and guard["condition"].made_by(ops.is_nan)
    softmax = test and test.input.made_by(ops.softmax)
    if not (guard and softmax) or guard["false_value"] is not softmax.output or is_shared(node.input):
        return None
    shares, zero, last = softmax.output, guard["true_value"], softmax.output.rank - 1
    if softmax["axis"] != last or zero.data is None or zero.rank or zero.data.item() != 0:
        return None
    return ops.where(ops.is_nan(ops.cut(shares, last, 0, 1)), zero, shares @ node["b"])


RULES = scale_on_the_queries, guard_on_the_result

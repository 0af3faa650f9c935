"""The attention of early language models for LiteRT. Later ones have a composite with its own decomposition."""

from litewebnn import ops
from litewebnn.graph import Operand
from litewebnn.tflite.converters.registry import Call, converts


@converts("odml.scaled_dot_product_attention")
def attention(op: Call, queries: Operand, keys: Operand, values: Operand, mask: Operand) -> Operand:
    """Each is [batch, time, heads, depth]. Neighbouring heads of the queries may share one of keys and values."""
    options, (batch, steps, heads, depth), (_, length, groups, _) = op.attributes(), queries.shape, keys.shape
    queries, values = (ops.transpose(x, permutation=[0, 2, 1, 3]) for x in (queries, values))
    queries = ops.reshape(
        queries * (options.get("scale") or depth**-0.5), [batch, groups, heads // groups * steps, depth]
    )
    scores = ops.reshape(
        queries @ ops.transpose(keys, permutation=[0, 2, 3, 1]), [batch, heads, steps, length]
    )
    if cap := options.get("logit_cap"):
        scores = ops.tanh(scores / cap) * cap
    shares = ops.reshape(ops.softmax(scores + mask, 3), [batch, groups, heads // groups * steps, length])
    mixed = ops.reshape(shares @ values, [batch, heads, steps, values.shape[3]])
    return ops.transpose(mixed, permutation=[0, 2, 1, 3])

"""The custom operators of language models' attention. Other forms of it come as composites with a decomposition."""

from collections.abc import Sequence

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Operand
from litewebnn.tflite.converters.registry import Call, converts


@converts("odml.scaled_dot_product_attention")
def attention(op: Call, queries: Operand, keys: Operand, values: Operand, mask: Operand) -> Operand:
    """Attention on operands [batch, time, heads, depth]. Neighbouring query heads may share one of keys and values."""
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


@converts("gated_delta_update")
def gated_delta_update(
    op: Call,
    queries: Operand,
    keys: Operand,
    values: Operand,
    beta: Operand,
    log_decay: Operand,
    state: Operand,
) -> list[Operand]:
    """The linear attention of Gated DeltaNet, as in Qwen 3.5. It gives each token's result, and the last state.

    The first three are [batch, heads, time, depth], and neighbouring heads of the values may share their queries and
    keys. The state is a matrix for each head. For each token it decays, and then what it recalls for the token's key
    is moved toward the token's value by the share `beta`.
    """
    (batch, heads, steps, width), (_, groups, _, depth) = values.shape, keys.shape
    is_consistent = (
        queries.shape == keys.shape == (batch, groups, steps, depth)
        and beta.shape == log_decay.shape == (batch, heads, steps)
        and state.shape == (batch, heads, depth, width)
    )
    if not is_consistent or not groups or heads % groups:
        shapes = [list(x.shape) for x in (queries, keys, values, beta, log_decay, state)]
        raise ShapeError(f"its queries, keys, values, beta, decay and state don't fit each other: {shapes}")
    count = batch * heads

    def for_each_head(x: Operand) -> Operand:
        shared = ops.reshape(x, [batch * groups, 1, steps, depth])
        return ops.expand(shared, [batch * groups, heads // groups, steps, depth])

    def step(token: Operand, before: Sequence[Operand]) -> tuple[Operand, list[Operand]]:
        query, key, value, share, decay = ops.split(ops.reshape(token, [count, 1, sum(sizes)]), sizes, axis=2)
        memory = before[0] * decay
        memory += ops.reshape(key, [count, depth, 1]) * ((value - key @ memory) * share)
        return query @ memory, [memory]

    parts = for_each_head(queries), for_each_head(keys), values, beta, ops.exp(log_decay)
    sizes = [depth, depth, width, 1, 1]
    tokens = ops.concat([ops.reshape(x, [count, steps, size]) for x, size in zip(parts, sizes)], 2)
    first = [ops.reshape(state, [count, depth, width])]
    if steps == 1:  # decoding needs no loop
        results, (last,) = step(tokens, first)
    else:
        results, (last,) = ops.scanned(step, ops.transpose(tokens, permutation=[1, 0, 2]), first)
        results = ops.transpose(results, permutation=[1, 0, 2, 3])
    return [ops.reshape(results, values.shape), ops.reshape(last, state.shape)]

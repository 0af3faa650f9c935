"""Emitters for an LSTM as it trains."""

from litewebnn.backends.wasm.records import PANEL, Gradients, History, Recurrence
from litewebnn.backends.wasm.selection import Step, Work, emits, is_float
from litewebnn.graph import Node, Operand
from litewebnn.passes.epilogues import Chain


def _step(
    node: Node,
    weights: Operand,
    cs: Operand,
    gates: Operand,
    record: type[History | Gradients],
    *own: Operand,
) -> Work:
    steps, size, batch = cs.shape
    recurrence = Recurrence(steps, size, batch, node["backward"], weights, node["c"], cs, gates)
    return [
        Step(node.op.name, record(recurrence, *own), gates.size * size, scratch=4 * PANEL * (5 * size + 4))
    ]


@emits("lstm_history", when=[is_float])
def _there(node: Node, chain: Chain) -> Work:
    hs, cs, gates = node.outputs
    return _step(node, node["weight"], cs, gates, History, node["fed"], node["h"], hs)


@emits("lstm_gradients", when=[is_float])
def _back(node: Node, chain: Chain) -> Work:
    return _step(
        node,
        node["flipped"],
        node["cs"],
        node["gates"],
        Gradients,
        node["of_hs"],
        node["of_cs"],
        *node.outputs,
    )

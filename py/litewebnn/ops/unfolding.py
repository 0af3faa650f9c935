"""The forms in which LSTMs and GRUs train. Each keeps its gates, so that the backward pass is one short scan too.

Tensors here are [time, features, batch]. A gate is then one stretch of memory, and the weights are the left side of
each product, which no backend has to pack again at each step.
"""

from collections.abc import Sequence

import numpy as np

from litewebnn.graph import Node, Operand, Results, primitive
from litewebnn.graph.dtypes import FLOATS
from litewebnn.graph.gradients import zeros_like
from litewebnn.ops.activation import sigmoid, tanh
from litewebnn.ops.control import scanned
from litewebnn.ops.linalg import summed_products
from litewebnn.ops.movement import concat, cut, item, pad, reshape, split, stack, transpose
from litewebnn.ops.recurrent import gru, lstm

_WIDE_BATCH = 16


@primitive(FLOATS, webnn=False, public=False)
def lstm_history(fed: Operand, weight: Operand, h: Operand, c: Operand, backward: bool) -> Results:
    """Each step's h, its c, and its gates i, f, o and g, which pass no gradient on.

    `fed` is what the input and the biases add to the gates' sums.
    """
    return Results([(fed.shape[0], *h.shape)] * 2 + [fed.shape], fed.dtype)


@lstm_history.definition
def _lstm_history(fed: Operand, weight: Operand, h: Operand, c: Operand, backward: bool) -> list[Operand]:
    def step(now: Operand, state: Sequence[Operand]) -> tuple[Operand, list[Operand]]:
        sums, candidate = split(weight @ state[0] + now, [3 * size, size])
        gates, g = sigmoid(sums), tanh(candidate)
        i, f, o = split(gates, 3)
        c = f * state[1] + i * g
        h = o * tanh(c)
        return concat([h, c, gates, g], 0), [h, c]

    size = h.shape[0]
    return split(scanned(step, fed, [h, c], backward)[0], [size, size, 4 * size], axis=1)


@lstm_history.derivative
def _lstm_history_derivative(
    g: Sequence[Operand],
    y: Sequence[Operand],
    fed: Operand,
    weight: Operand,
    h: Operand,
    c: Operand,
    backward: bool,
) -> list[Operand]:
    of_sums, *of_states = lstm_gradients(g[0], g[1], y[1], y[2], transpose(weight), c, backward)
    return [of_sums, summed_products(of_sums, _before(y[0], h, backward)), *of_states]


@primitive(FLOATS, webnn=False, public=False)
def lstm_gradients(
    of_hs: Operand, of_cs: Operand, cs: Operand, gates: Operand, flipped: Operand, c: Operand, backward: bool
) -> Results:
    """The gradients of the gates' sums, and of the first h and c. `flipped` is the weight, transposed."""
    return Results([gates.shape, c.shape, c.shape], c.dtype)


@lstm_gradients.definition
def _lstm_gradients(
    of_hs: Operand, of_cs: Operand, cs: Operand, gates: Operand, flipped: Operand, c: Operand, backward: bool
) -> list[Operand]:
    def step(now: Operand, later: Sequence[Operand]) -> tuple[Operand, list[Operand]]:
        seed_h, seed_c, to_c, to_i, to_f, to_o, to_g, kept = split(now, 8)
        of_h = later[0] + seed_h
        of_c = later[1] + seed_c + of_h * to_c
        of_sums = concat([of_c * to_i, of_c * to_f, of_h * to_o, of_c * to_g], 0)
        return of_sums, [flipped @ of_sums, of_c * kept]

    (i, f, o, g), squashed = split(gates, 4, axis=1), tanh(cs)
    hs, added, before = o * squashed, i * g, _before(cs, c, backward)
    slopes = o - hs * squashed, added - added * i, before * (f - f * f), hs - hs * o, i - added * g
    of_sums, of_states = scanned(
        step, concat([of_hs, of_cs, *slopes, f], 1), [zeros_like(c)] * 2, not backward
    )
    return [of_sums, *of_states]


@primitive(FLOATS, webnn=False, public=False)
def gru_history(fed: Operand, weight: Operand, h: Operand, bias: Operand, backward: bool) -> Results:
    """Each step's h, and what passes no gradient on: its gates r, z and n, and the term of n that r scales."""
    steps, (size, batch) = fed.shape[0], h.shape
    return Results([(steps, size, batch), (steps, 4 * size, batch)], fed.dtype)


@gru_history.definition
def _gru_history(fed: Operand, weight: Operand, h: Operand, bias: Operand, backward: bool) -> list[Operand]:
    def step(now: Operand, state: Sequence[Operand]) -> tuple[Operand, list[Operand]]:
        (sums, new), (more, recalled) = (split(x, [2 * size, size]) for x in (now, weight @ state[0] + bias))
        gates = sigmoid(sums + more)
        r, z = split(gates, 2)
        n = tanh(new + r * recalled)
        h = n + z * (state[0] - n)
        return concat([h, gates, n, recalled], 0), [h]

    size = h.shape[0]
    return split(scanned(step, fed, [h], backward)[0], [size, 4 * size], axis=1)


@gru_history.derivative
def _gru_history_derivative(
    g: Sequence[Operand],
    y: Sequence[Operand],
    fed: Operand,
    weight: Operand,
    h: Operand,
    bias: Operand,
    backward: bool,
) -> list[Operand]:
    def step(now: Operand, later: Sequence[Operand]) -> tuple[Operand, list[Operand]]:
        seed, *slopes, kept = split(now, 5)
        of_h = later[0] + seed
        of_sums = concat([of_h * slope for slope in slopes], 0)
        return concat([of_sums, of_h], 0), [flipped @ of_sums + of_h * kept]

    (r, z, n, recalled), size = split(y[1], 4, axis=1), h.shape[0]
    before, rest, flipped = _before(y[0], h, backward), 1 - z, transpose(weight)
    to_n = rest * (1 - n * n)
    slopes = to_n * r * recalled * (1 - r), (before - n) * z * rest, to_n * r
    found, (of_first,) = scanned(step, concat([g[0], *slopes, z], 1), [zeros_like(h)], not backward)
    of_sums, of_hs = split(found, [3 * size, size], axis=1)
    of_fed = concat([cut(of_sums, 1, 0, 2 * size), of_hs * to_n], 1)
    return [of_fed, summed_products(of_sums, before), of_first, of_sums]


def _before(states: Operand, first: Operand, backward: bool) -> Operand:
    """The state that each step starts from."""
    steps, start = states.shape[0], stack([first])
    if steps == 1:
        return start
    return concat(
        [cut(states, 0, 1, steps - 1), start] if backward else [start, cut(states, 0, 0, steps - 1)], 0
    )


def _one_direction(node: Node, direction: int, backward: bool) -> list[Operand]:
    """The last states of a network's direction, and its outputs."""
    (steps, batch, depth), size = node.input.shape, node["hidden_size"]
    order = "ifog" if node.op is lstm else "rzn"

    def by_gate(name: str) -> Operand:
        """A weight, or a bias as a column, with its gates in our order."""
        if not node[name]:
            return node.input.like(np.zeros((len(order) * size, 1)))
        own = item(node[name], direction)
        blocks = dict(
            zip(node["layout"], split(own if own.rank == 2 else reshape(own, [own.size, 1]), len(order)))
        )
        return concat([blocks[gate] for gate in order], 0)

    def fed(bias: Operand) -> Operand:
        """A row of ones takes the bias into the product. A few examples would make many thin ones."""
        weight = concat([by_gate("weight"), bias], 1)
        if batch >= _WIDE_BATCH:
            return weight @ pad(transpose(node.input, permutation=[0, 2, 1]), [0, 0, 0], [0, 1, 0], value=1)
        rows = pad(reshape(node.input, [steps * batch, depth]), [0, 0], [0, 1], value=1)
        sums = reshape(weight @ transpose(rows), [len(order) * size, steps, batch])
        return transpose(sums, permutation=[1, 0, 2])

    h, c = (
        transpose(item(node[name], direction)) if node[name] else node.input.like(np.zeros((size, batch)))
        for name in ("initial_hidden_state", "initial_cell_state")
    )
    weight, bias, recurrent_bias = map(by_gate, ("recurrent_weight", "bias", "recurrent_bias"))
    *states, _ = (
        lstm_history(fed(bias + recurrent_bias), weight, h, c, backward)
        if node.op is lstm
        else gru_history(fed(bias), weight, h, recurrent_bias, backward)
    )
    last = [transpose(item(x, 0 if backward else steps - 1)) for x in states]
    return [*last, transpose(states[0], permutation=[0, 2, 1])]


@lstm.training_form
@gru.training_form
def _with_history(node: Node) -> list[Operand] | None:
    usual = ("sigmoid", "tanh", "tanh")[: len(node["activations"])]
    if node["activations"] != usual or node["peephole_weight"] or node["reset_after"] is False:
        return None
    reversals = {"forward": [False], "backward": [True], "both": [False, True]}[node["direction"]]
    *last, outputs = zip(
        *(_one_direction(node, direction, backward) for direction, backward in enumerate(reversals))
    )
    return [*map(stack, last), stack(outputs, axis=1)][: len(node.outputs)]

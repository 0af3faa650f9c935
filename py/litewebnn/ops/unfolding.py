"""The forms in which LSTMs and GRUs train. Each keeps its gates, so that the way back is one short scan too.

Tensors here are [time, features, batch]. A gate is then one stretch of memory, and the weights are the left side of
each product, which no backend has to pack again at each step.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from litewebnn.graph import Node, Operand, Result, constant, primitive
from litewebnn.graph.dtypes import FLOATS
from litewebnn.ops.activation import sigmoid, tanh
from litewebnn.ops.control import scanned
from litewebnn.ops.movement import concat, cut, item, reshape, split, stack, transpose
from litewebnn.ops.recurrent import gru, lstm


def _history(fed: Operand, weight: Operand, blocks: int) -> Result:
    steps, _, batch = fed.shape
    return Result((steps, blocks * weight.shape[1], batch), fed.dtype)


@primitive(FLOATS, webnn=False, public=False)
def lstm_history(fed: Operand, weight: Operand, h: Operand, c: Operand, backward: bool) -> Result:
    """Each step's h and c, and then its gates i, f, o and g. `fed` is what the input and the biases add to those.

    Only the states pass a gradient on.
    """
    return _history(fed, weight, 6)


@lstm_history.definition
def _lstm_history(fed: Operand, weight: Operand, h: Operand, c: Operand, backward: bool) -> Operand:
    def step(now: Operand, state: Sequence[Operand]) -> tuple[Operand, list[Operand]]:
        sums, candidate = split(weight @ state[0] + now, [3 * size, size])
        gates, g = sigmoid(sums), tanh(candidate)
        i, f, o = split(gates, 3)
        c = f * state[1] + i * g
        h = o * tanh(c)
        return concat([h, c, gates, g], 0), [h, c]

    size = weight.shape[1]
    return scanned(step, fed, [h, c], backward)[0]


@lstm_history.derivative
def _lstm_history_derivative(
    seeds: Operand, y: Operand, fed: Operand, weight: Operand, h: Operand, c: Operand, backward: bool
) -> list[Operand]:
    def step(now: Operand, later: Sequence[Operand]) -> tuple[Operand, list[Operand]]:
        seed_h, seed_c, to_c, to_i, to_f, to_o, to_g, kept = split(now, 8)
        of_h = later[0] + seed_h
        of_c = later[1] + seed_c + of_h * to_c
        of_sums = concat([of_c * to_i, of_c * to_f, of_h * to_o, of_c * to_g], 0)
        return of_sums, [flipped @ of_sums, of_c * kept]

    hs, cs, i, f, o, g = split(y, 6, axis=1)
    squashed, added, flipped = tanh(cs), i * g, transpose(weight)
    slopes = (
        o - hs * squashed,
        added - added * i,
        _before(cs, c, backward) * (f - f * f),
        hs - hs * o,
        i - added * g,
    )
    sequence = concat([cut(seeds, 1, 0, 2 * weight.shape[1]), *slopes, f], 1)
    of_sums, of_states = scanned(step, sequence, [_zeros(h), _zeros(c)], not backward)
    return [of_sums, _over_time(of_sums, _before(hs, h, backward)), *of_states]


@primitive(FLOATS, webnn=False, public=False)
def gru_history(fed: Operand, weight: Operand, h: Operand, bias: Operand, backward: bool) -> Result:
    """Each step's h, its gates r, z and n, and what the last h, with `bias`, would add to n if r were 1.

    Only the state passes a gradient on.
    """
    return _history(fed, weight, 5)


@gru_history.definition
def _gru_history(fed: Operand, weight: Operand, h: Operand, bias: Operand, backward: bool) -> Operand:
    def step(now: Operand, state: Sequence[Operand]) -> tuple[Operand, list[Operand]]:
        (sums, new), (more, recalled) = (split(x, [2 * size, size]) for x in (now, weight @ state[0] + bias))
        gates = sigmoid(sums + more)
        r, z = split(gates, 2)
        n = tanh(new + r * recalled)
        h = n + z * (state[0] - n)
        return concat([h, gates, n, recalled], 0), [h]

    size = weight.shape[1]
    return scanned(step, fed, [h], backward)[0]


@gru_history.derivative
def _gru_history_derivative(
    seeds: Operand, y: Operand, fed: Operand, weight: Operand, h: Operand, bias: Operand, backward: bool
) -> list[Operand]:
    def step(now: Operand, later: Sequence[Operand]) -> tuple[Operand, list[Operand]]:
        seed, *slopes, kept = split(now, 5)
        of_h = later[0] + seed
        of_sums = concat([of_h * slope for slope in slopes], 0)
        return concat([of_sums, of_h], 0), [flipped @ of_sums + of_h * kept]

    (hs, r, z, n, recalled), size = split(y, 5, axis=1), weight.shape[1]
    before, rest, flipped = _before(hs, h, backward), 1 - z, transpose(weight)
    to_n = rest * (1 - n * n)
    slopes = to_n * r * recalled * (1 - r), (before - n) * z * rest, to_n * r
    found, (of_first,) = scanned(
        step, concat([cut(seeds, 1, 0, size), *slopes, z], 1), [_zeros(h)], not backward
    )
    of_sums, of_hs = split(found, [3 * size, size], axis=1)
    of_fed = concat([cut(of_sums, 1, 0, 2 * size), of_hs * to_n], 1)
    return [of_fed, _over_time(of_sums, before), of_first, of_sums]


def _zeros(x: Operand) -> Operand:
    return constant(np.zeros(*x.type))


def _before(states: Operand, first: Operand, backward: bool) -> Operand:
    """The state that each step starts from."""
    steps, start = states.shape[0], stack([first])
    if steps == 1:
        return start
    return concat(
        [cut(states, 0, 1, steps - 1), start] if backward else [start, cut(states, 0, 0, steps - 1)], 0
    )


def _over_time(gradients: Operand, inputs: Operand) -> Operand:
    """The gradient of the weights that met `inputs` at each step, as one product."""
    steps, outputs, batch = gradients.shape
    rows = reshape(transpose(gradients, permutation=[1, 0, 2]), [outputs, steps * batch])
    return rows @ reshape(transpose(inputs, permutation=[0, 2, 1]), [steps * batch, inputs.shape[1]])


def _unfolded(
    node: Node, order: str, states: Sequence[str], history: Callable[..., Operand]
) -> list[Operand]:
    """The results of a network. `history` takes what is fed, the weights, the recurrent bias, and its own rest."""
    (steps, batch, depth), size, dtype = node.input.shape, node["hidden_size"], node.input.dtype
    columns = reshape(transpose(node.input, permutation=[2, 0, 1]), [depth, steps * batch])

    def one_way(way: int, backward: bool) -> list[Operand]:
        def gates(name: str) -> Operand:
            if not node[name]:
                return constant(np.zeros((len(order) * size, 1), dtype))
            own = item(node[name], way)
            blocks = dict(
                zip(node["layout"], split(reshape(own, [own.shape[0], own.size // own.shape[0]]), len(order)))
            )
            return concat([blocks[gate] for gate in order], 0)

        def feed(bias: Operand) -> Operand:
            fed = reshape(gates("weight") @ columns + bias, [len(order) * size, steps, batch])
            return transpose(fed, permutation=[1, 0, 2])

        zeros = constant(np.zeros((size, batch), dtype))
        first = [transpose(item(node[name], way)) if node[name] else zeros for name in states]
        kept = cut(history(feed, gates, first, backward), 1, 0, len(states) * size)
        hs, *others = split(kept, len(states), axis=1)
        last = [transpose(item(x, 0 if backward else steps - 1)) for x in (hs, *others)]
        return [*last, transpose(hs, permutation=[0, 2, 1])]

    ways = {"forward": [False], "backward": [True], "both": [False, True]}[node["direction"]]
    *last, sequences = zip(*(one_way(way, backward) for way, backward in enumerate(ways)))
    return [*map(stack, last), stack(sequences, axis=1)][: len(node.outputs)]


@lstm.training_form
def _lstm(node: Node) -> list[Operand] | None:
    def history(feed: Any, gates: Any, first: Sequence[Operand], backward: bool) -> Operand:
        fed = feed(gates("bias") + gates("recurrent_bias"))
        return lstm_history(fed, gates("recurrent_weight"), first[0], first[1], backward)

    if node["peephole_weight"] or node["activations"] != ("sigmoid", "tanh", "tanh"):
        return None
    return _unfolded(node, "ifog", ["initial_hidden_state", "initial_cell_state"], history)


@gru.training_form
def _gru(node: Node) -> list[Operand] | None:
    def history(feed: Any, gates: Any, first: Sequence[Operand], backward: bool) -> Operand:
        return gru_history(
            feed(gates("bias")), gates("recurrent_weight"), first[0], gates("recurrent_bias"), backward
        )

    if not node["reset_after"] or node["activations"] != ("sigmoid", "tanh"):
        return None
    return _unfolded(node, "rzn", ["initial_hidden_state"], history)

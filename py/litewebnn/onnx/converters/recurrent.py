"""RNN, GRU and LSTM. The input's share of the gates is one product for all steps, and a scan does the rest."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from litewebnn import limits, ops
from litewebnn.graph import Operand
from litewebnn.onnx.converters.registry import CONVERTERS, Call, Maybe, chosen, converts, refuse
from litewebnn.ops import pieces

Activation = Callable[[Operand], Operand]
_WAYS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_PARAMETERS = {"LeakyRelu": 1, "ThresholdedRelu": 1, "Elu": 1, "HardSigmoid": 2} | dict.fromkeys(
    ["Relu", "Tanh", "Sigmoid", "Softsign", "Softplus"], 0
)
"""How many of alpha and beta each activation takes."""


class _Way(NamedTuple):
    """What a cell needs for one direction. `recurrent` is [size, gates * size]."""

    number: int
    recurrent: Operand
    bias: Operand
    activations: Sequence[Activation]
    clip: Activation


Cell = Callable[[_Way, Operand, Sequence[Operand]], Sequence[Operand]]
"""A function of a direction, the input's share of the gates and the state, which gives the next state."""


def _activations(
    op: Call, names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> list[Activation]:
    spellings, lists = {name.lower(): name for name in _PARAMETERS}, {"alpha": [*alphas], "beta": [*betas]}

    def function(name: str) -> Activation:
        kind = chosen("the activation", name.lower(), spellings)
        given = {key: values.pop(0) for key, values in [*lists.items()][: _PARAMETERS[kind]] if values}
        return lambda x: CONVERTERS[kind].convert(op, x, **given)

    return [*map(function, names)]


def network(
    op: Call,
    cell: Cell,
    usual: Sequence[str],
    inputs: tuple[Operand, Operand, Operand, Maybe, Maybe],
    states: Sequence[Maybe],
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int = 0,
    layout: int = 0,
) -> list[Operand]:
    """The hidden state of each step, and then the last states. `usual` are the cell's default activations."""

    def time_first(y: Operand) -> Operand:
        return ops.transpose(y, permutation=[1, 0, 2]) if layout else y

    (x, weights, recurrent, biases, lengths), ways = inputs, chosen("the direction", direction, _WAYS)
    x, states = time_first(x), [state and time_first(state) for state in states]
    (steps, batch, _), (_, width, size) = x.shape, recurrent.shape
    limits.check("the steps", steps, limits.PIECES)
    functions = _activations(op, activations or [*usual] * len(ways), activation_alpha, activation_beta)
    clipped: Activation = (
        (lambda y: y) if clip is None else lambda y: y.clamp(min_value=-clip, max_value=clip)
    )
    is_ragged = lengths and not (lengths.is_constant and (lengths.evaluate() == steps).all())

    def run(number: int, backward: bool) -> list[Operand]:
        own = ops.item(biases, number) if biases else x.like(np.zeros(2 * width))
        (first, second), count = ops.split(own, 2), len(usual)
        way = _Way(
            number, ops.transpose(ops.item(recurrent, number)), second, functions[number * count :], clipped
        )
        fed = x @ ops.transpose(ops.item(weights, number)) + first
        if lengths and is_ragged:  # a last column says whether each sequence is still going on
            goes_on = ops.lesser(pieces.counting(steps, 0, 3, lengths.dtype), ops.along(lengths, [1], 3))
            fed = ops.concat([fed, ops.cast(goes_on, x.dtype)], 2)

        def step(now: Operand, state: Sequence[Operand]) -> tuple[Operand, Sequence[Operand]]:
            following = cell(way, ops.cut(now, 1, 0, width) if is_ragged else now, state)
            if not is_ragged:
                return following[0], following
            goes_on = ops.cast(ops.cut(now, 1, width, 1), "uint8")
            return ops.only(goes_on, following[0]), [
                ops.where(goes_on, *pair) for pair in zip(following, state)
            ]

        start = [ops.item(state, number) if state else x.like(np.zeros((batch, size))) for state in states]
        sequence, last = ops.scanned(step, fed, start, backward)
        return [sequence, *last]

    sequences, *lasts = zip(*(run(*way) for way in enumerate(ways)))
    y = ops.stack(sequences, axis=1)
    return [
        ops.transpose(y, permutation=[2, 0, 1, 3]) if layout else y,
        *(time_first(ops.stack(x)) for x in lasts),
    ]


@converts("RNN", like=network)
def rnn(
    op: Call,
    x: Operand,
    w: Operand,
    r: Operand,
    b: Maybe = None,
    lengths: Maybe = None,
    h: Maybe = None,
    **how: Any,
) -> list[Operand]:
    def cell(way: _Way, fed: Operand, state: Sequence[Operand]) -> list[Operand]:
        return [way.activations[0](way.clip(state[0] @ way.recurrent + way.bias + fed))]

    return network(op, cell, ["Tanh"], (x, w, r, b, lengths), [h], **how)


@converts("GRU", like=network)
def gru(
    op: Call,
    x: Operand,
    w: Operand,
    r: Operand,
    b: Maybe = None,
    lengths: Maybe = None,
    h: Maybe = None,
    *,
    linear_before_reset: int = 0,
    **how: Any,
) -> list[Operand]:
    def cell(way: _Way, fed: Operand, state: Sequence[Operand]) -> list[Operand]:
        (hidden,), (gate, candidate, *_) = state, way.activations
        parts = [2 * hidden.shape[1], hidden.shape[1]]
        fed_gates, fed_new = ops.split(fed, parts, axis=1)
        (of_gates, of_new), (gate_bias, new_bias) = (
            ops.split(way.recurrent, parts, axis=1),
            ops.split(way.bias, parts),
        )
        update, reset = ops.split(gate(way.clip(hidden @ of_gates + gate_bias + fed_gates)), 2, axis=1)
        memory = (
            (hidden @ of_new + new_bias) * reset
            if linear_before_reset
            else (reset * hidden) @ of_new + new_bias
        )
        new = candidate(way.clip(memory + fed_new))
        return [(hidden - new) * update + new]

    return network(op, cell, ["Sigmoid", "Tanh"], (x, w, r, b, lengths), [h], **how)


@converts("LSTM", like=network)
def lstm(
    op: Call,
    x: Operand,
    w: Operand,
    r: Operand,
    b: Maybe = None,
    lengths: Maybe = None,
    h: Maybe = None,
    c: Maybe = None,
    peepholes: Maybe = None,
    *,
    input_forget: int = 0,
    **how: Any,
) -> list[Operand]:
    refuse(input_forget=input_forget)

    def cell(way: _Way, fed: Operand, state: Sequence[Operand]) -> list[Operand]:
        (hidden, memory), (gate, candidate, squash, *_) = state, way.activations
        sums = dict(zip("iofc", ops.split(hidden @ way.recurrent + way.bias + fed, 4, axis=1)))
        looks = dict(zip("iof", ops.split(ops.item(peepholes, way.number), 3))) if peepholes else {}

        def opening(name: str, memory: Operand) -> Operand:
            return gate(way.clip(sums[name] + looks[name] * memory if looks else sums[name]))

        following = opening("f", memory) * memory + opening("i", memory) * candidate(way.clip(sums["c"]))
        return [opening("o", following) * squash(following), following]

    return network(op, cell, ["Sigmoid", "Tanh", "Tanh"], (x, w, r, b, lengths), [h, c], **how)

"""RNN, LSTM and SVDF. Their state is in variable tensors, and lasts from run to run."""

from collections.abc import Callable, Sequence

from litewebnn import limits, ops
from litewebnn.graph import Operand
from litewebnn.ops import pieces
from litewebnn.tflite.converters.activation import activated
from litewebnn.tflite.converters.registry import Call, converts
from litewebnn.tflite.storage import to_real, to_stored

Maybe = Operand | None
Step = Callable[[Operand], Operand]
"""A function that takes the input's share of the gates at one time, updates the state, and gives the output."""


class _State:
    """The variable tensor that is an operator's input number `index`, as real values."""

    def __init__(self, op: Call, index: int, value: Maybe, batch: int):
        tensor = op.inputs[index]
        assert tensor and value
        self._op, self._tensor, self._shape = op, tensor, value.shape
        self.value = ops.reshape_to(value, [batch, value.size // batch])

    def set(self, value: Operand) -> Operand:
        """Store `value`, and give it as it reads back: rounded, if the tensor is quantized."""
        stored = to_stored(value, self._tensor)
        if self._tensor.is_variable:
            self._op.state[self._tensor] = ops.reshape_to(stored, self._shape)
        self.value = to_real(stored, self._tensor)
        return self.value


def _times(x: Operand, weights: Operand, bias: Maybe = None) -> Operand:
    """x @ weights.T + bias, along the last axis."""
    rows = ops.reshape_to(x, [x.size // x.shape[-1], x.shape[-1]])
    return ops.reshape_to(
        ops.gemm(rows, weights, c=bias, b_transpose=True), [*x.shape[:-1], weights.shape[0]]
    )


def _stacked(parts: Sequence[Maybe]) -> Maybe:
    """The weights or the biases of all gates as one. An absent gate is left out."""
    present = [x for x in parts if x and x.size]
    return ops.concat(present, 0) if present else None


def _clip(x: Operand, limit: float) -> Operand:
    return ops.clamp(x, min_value=-limit, max_value=limit) if limit > 0 else x


def _batch(op: Call, x: Operand) -> int:
    return x.shape[-2] if x.rank == 2 or getattr(op.options, "time_major", True) else x.shape[0]


def _over_time(op: Call, fed: Operand, step: Step, states: Sequence[_State], backward: bool) -> Operand:
    def swapped(x: Operand) -> Operand:
        return x if getattr(op.options, "time_major", True) else ops.transpose(x, permutation=[1, 0, 2])

    def iteration(now: Operand, values: Sequence[Operand]) -> tuple[Operand, list[Operand]]:
        for state, value in zip(states, values):
            state.value = value
        return step(now), [state.value for state in states]

    if fed.rank == 2:
        return step(fed)
    limits.check("the steps", swapped(fed).shape[0], limits.PIECES)
    outputs, last = ops.scanned(iteration, swapped(fed), [state.value for state in states], backward)
    for state, value in zip(states, last):
        state.set(value)
    return swapped(outputs)


def _rnn(op: Call, fed: Operand, recurrent: Operand, hidden: _State, backward: bool = False) -> Operand:
    def step(now: Operand) -> Operand:
        return hidden.set(activated(op, now + _times(hidden.value, recurrent)))

    return _over_time(op, fed, step, [hidden], backward)


@converts("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(
    op: Call, x: Operand, weights: Operand, recurrent: Operand, bias: Operand, hidden: Operand
) -> Operand:
    return _rnn(op, _times(x, weights, bias), recurrent, _State(op, 4, hidden, _batch(op, x)))


def _both_ways(
    op: Call,
    x: Operand,
    aux: Maybe,
    aux_weights: Sequence[Maybe],
    run: Callable[[int, Operand, Maybe], Operand],
) -> list[Operand]:
    """Run a recurrent operator in both directions. `run` gets each one, its input, and an auxiliary input's share.

    An auxiliary input with no weights of its own is the input of the backward direction.
    """
    aux = aux if aux and aux.size else None
    outputs = [
        run(way, aux if aux and way and not weights else x, _times(aux, weights) if aux and weights else None)
        for way, weights in enumerate(aux_weights)
    ]
    return [ops.concat(outputs, 2)] if op.options.merge_outputs else outputs


@converts("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(op: Call, x: Operand, *inputs: Operand) -> list[Operand]:
    def run(way: int, x: Operand, extra: Maybe) -> Operand:
        weights, recurrent, bias, hidden = inputs[4 * way : 4 * way + 4]
        fed, state = _times(x, weights, bias), _State(op, 4 * way + 4, hidden, _batch(op, x))
        return _rnn(op, fed + extra if extra else fed, recurrent, state, backward=bool(way))

    aux, *aux_weights = inputs[8:] or [None] * 3
    return _both_ways(op, x, aux, [_stacked([weights]) for weights in aux_weights], run)


def _lstm(
    op: Call,
    x: Operand,
    parameters: Sequence[Maybe],
    states: Sequence[_State],
    gains: Sequence[Maybe] = (),
    extra: Maybe = None,
    backward: bool = False,
) -> Operand:
    """An LSTM of LiteRT's 17 `parameters`. The gates are input, forget, cell and output, and `gains` normalize them."""
    parameters = [x if x and x.size else None for x in parameters]
    names = "ifco" if parameters[0] else "fco"  # with no input gate, it is 1 less the forget gate
    weights, recurrent = _stacked(parameters[:4]), _stacked(parameters[4:8])
    peepholes, biases = dict(zip("ifo", parameters[8:11])), dict(zip("ifco", parameters[11:15]))
    (projection, projection_bias), (hidden, cell) = parameters[15:], states
    scales = {name: gain for name, gain in zip("ifco", gains) if gain}
    assert weights and recurrent
    fed = _times(x, weights, None if scales else _stacked([biases[name] for name in names]))

    def step(now: Operand) -> Operand:
        diagonal = recurrent.rank == 1
        recalled = (
            ops.tile(hidden.value, [1, len(names)]) * recurrent
            if diagonal
            else _times(hidden.value, recurrent)
        )
        sums = dict(zip(names, ops.split(now + recalled, len(names), axis=1)))

        def gate(name: str) -> Operand:
            total = sums[name] + peephole * cell.value if (peephole := peepholes.get(name)) else sums[name]
            if scales:
                total = ops.layer_normalization(total, scale=scales[name], bias=biases[name], epsilon=1e-8)
            return activated(op, total) if name == "c" else ops.sigmoid(total)

        forget = gate("f")
        admit = gate("i") if "i" in names else 1 - forget
        cell.set(_clip(forget * cell.value + admit * gate("c"), op.options.cell_clip))
        output = gate("o") * activated(op, cell.value)
        if projection:
            for tensor in op.intermediates[4:5]:  # an integer LSTM rounds before it projects
                output = to_real(to_stored(output, tensor), tensor)
            output = _clip(_times(output, projection, projection_bias), op.options.proj_clip)
        return hidden.set(output)

    return _over_time(op, fed + extra if extra else fed, step, states, backward)


@converts("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(op: Call, x: Operand, *inputs: Operand) -> Operand | list[Operand]:
    if op.kind == "LSTM" and op.enum("LSTMKernelType", "kernel_type") == "BASIC":
        return _basic_lstm(op, x, *inputs)
    states = [_State(op, index, inputs[index - 1], _batch(op, x)) for index in (18, 19)]
    return _lstm(op, x, inputs[:17], states, gains=inputs[19:])


def _basic_lstm(
    op: Call, x: Operand, hidden: Operand, weights: Operand, bias: Operand, cell: Operand
) -> list[Operand]:
    joined = ops.concat([x, hidden], 1)
    sums = _times(joined, weights, bias)
    admit, candidate, forget, show = ops.split(sums, 4, axis=1)
    memory = _State(op, 4, cell, x.shape[0]).set(
        ops.sigmoid(admit) * ops.tanh(candidate) + ops.sigmoid(forget) * cell
    )
    return [_State(op, 1, hidden, x.shape[0]).set(ops.sigmoid(show) * ops.tanh(memory)), memory, joined, sums]


@converts("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(op: Call, x: Operand, *inputs: Operand) -> list[Operand]:
    def run(way: int, x: Operand, extra: Maybe) -> Operand:
        states = [
            _State(op, index, inputs[index - 1], _batch(op, x)) for index in (35 + 2 * way, 36 + 2 * way)
        ]
        return _lstm(op, x, inputs[17 * way : 17 * way + 17], states, extra=extra, backward=bool(way))

    return _both_ways(op, x, inputs[38], [_stacked(inputs[39:43]), _stacked(inputs[43:47])], run)


@converts("SVDF")
def svdf(op: Call, x: Operand, features: Operand, taps: Operand, bias: Maybe, history: Operand) -> Operand:
    """Each filter keeps its latest feature values and weighs them over time. `rank` filters make one unit."""
    batch, (filters, memory) = x.shape[0], taps.shape
    state = _State(op, 4, history, batch)
    older = pieces.span(ops.reshape(state.value, [batch, filters, memory]), 2, 1, memory)
    latest = pieces.join([older, pieces.with_axis(_times(x, features), 2)], 2)
    weighed = state.set(ops.reshape(latest, state.value.shape)) * ops.reshape(taps, [taps.size])
    units = ops.reduce_sum(
        ops.reshape(weighed, [batch, filters // op.options.rank, op.options.rank * memory]), axes=[2]
    )
    total = units + bias if bias else units
    return total if op.outputs[0].quantization else activated(op, total)  # the integer kernel only saturates

import numpy as np

from support.litert_cases.layers import DYNAMIC_RANGE
from support.litert_cases.maker import makes, quantization

BATCH, STEPS, DEPTH, UNITS = 2, 3, 5, 4


def begin(m):
    """State lasts, so each model runs several times."""
    m.runs, m.is_network = 3, m.is_quantized
    if m.form == "hybrid":
        m.dtype, m.tolerance = "float32", DYNAMIC_RANGE
    return m.flag()


def weights(m, *shape, dtype="int8", reach=0.5):
    if m.form == "float32":
        return m.data(shape, -reach, reach, constant=True)
    most = np.iinfo(dtype).max
    return m.constant(m.values(shape, dtype, -most, most), quantization=quantization(reach / most))


def bias(m, size, *scaled_by):
    if not m.is_quantized:
        return m.data([size], -0.5, 0.5, constant=True)
    scale = np.prod([factor if isinstance(factor, float) else m.scale(factor)[0] for factor in scaled_by])
    return m.constant(m.random.uniform(-0.5, 0.5, size) / scale, "int32", quantization=quantization(scale))


def state(m, size, dtype="int8", scale=1 / 127):
    table = {"quantization": quantization(scale)} if m.is_quantized else {}
    return m.tensor(dtype if m.is_quantized else "float32", (BATCH, size), isVariable=True, **table)


def sequence(m, time_major, depth=DEPTH):
    return m.data((STEPS, BATCH, depth) if time_major else (BATCH, STEPS, depth), -1, 1)


def rnn_parameters(m):
    return [weights(m, UNITS, DEPTH), weights(m, UNITS, UNITS), bias(m, UNITS), state(m, UNITS)]


@makes("RNN UNIDIRECTIONAL_SEQUENCE_RNN", "float32 float32 hybrid")
def rnn(m):
    time_major, activation = begin(m), {"fusedActivationFunction": m.pick([0, 1, 3, 4])}
    if m.kind == "RNN":
        m.finish([m.data((BATCH, DEPTH), -1, 1), *rnn_parameters(m)], m.result(), "RNN", **activation)
    else:
        m.finish(
            [sequence(m, time_major), *rnn_parameters(m)],
            m.result(),
            "SequenceRNN",
            timeMajor=time_major,
            **activation,
        )


def auxiliary(m, time_major, count):
    """No auxiliary input, one with weights for each direction, or one that the backward direction reads."""
    # LiteRT's RNN reads the wrong input in the last of these, unless it is time-major.
    kind = m.pick(["none", "weighted", *["backward"] * (time_major or "LSTM" in m.kind)])
    extra = [weights(m, UNITS, DEPTH) if kind == "weighted" else None for _ in range(count)]
    return [None if kind == "none" else sequence(m, time_major), *extra]


def finish_both_ways(m, inputs, table, time_major, may_merge=True):
    merge = m.flag() and may_merge
    outputs = [m.result() for _ in range(2 - merge)]
    m.finish(inputs, outputs, table, timeMajor=time_major, mergeOutputs=merge, fusedActivationFunction=4)


@makes("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(m):
    time_major = begin(m)
    inputs = [sequence(m, time_major), *rnn_parameters(m), *rnn_parameters(m), *auxiliary(m, time_major, 2)]
    finish_both_ways(m, inputs, "BidirectionalSequenceRNN", time_major)


def lstm_parameters(m, x, coupled=False, normalized=False):
    """LiteRT's 17 parameters, the two states, and the gains of layer normalization."""
    peeps, projects = m.flag() and not m.is_quantized, m.flag()
    size = 3 if projects else UNITS

    def gates(make, names="ifco"):
        return [None if coupled and name == "i" else make(i) for i, name in enumerate(names)]

    fed, gains = (
        gates(lambda _: weights(m, UNITS, DEPTH)),
        gates(lambda _: m.data([UNITS], 0.5, 1, constant=True)),
    )
    projection = weights(m, size, UNITS) if projects else None
    parameters = [
        *fed,
        *gates(lambda _: weights(m, UNITS, size)),
        *gates(lambda _: weights(m, UNITS) if peeps else None, "ifo"),
        *gates(lambda i: bias(m, UNITS, x, fed[i])),
        projection,
        bias(m, size, 1 / 127, projection) if projects and m.flag() else None,
    ]
    return parameters, [state(m, size), state(m, UNITS, "int16", 2**-11)], gains * normalized


@makes("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", "float32 float32 float32 hybrid q8")
def lstm(m):
    time_major, is_cell = begin(m), m.kind == "LSTM"
    if is_cell and m.form == "float32" and m.int(0, 3) == 0:
        return basic_lstm(m)
    x = m.data((BATCH, DEPTH), -1, 1) if is_cell else sequence(m, time_major)
    parameters, states, gains = lstm_parameters(m, x, m.flag(), normalized=m.form == "float32" and m.flag())
    fields = {"fusedActivationFunction": 4 if m.is_quantized else m.pick([4, 4, 1])}
    fields |= m.some(cellClip=0.4, projClip=0.3) | ({} if is_cell else {"timeMajor": time_major})
    steps = [m.tensor("int16", [0], quantization=quantization(2**-12)) for _ in range(4)]
    steps.append(m.tensor("int8", [0], quantization=quantization(1 / 127)))
    table = "LSTM" if is_cell else "UnidirectionalSequenceLSTM"
    return m.finish(
        [x, *parameters, *states, *gains], m.result(states[0]), table, steps * m.is_quantized, **fields
    )


def basic_lstm(m):
    inputs = [
        m.data((BATCH, DEPTH)),
        state(m, UNITS),
        weights(m, 4 * UNITS, DEPTH + UNITS),
        bias(m, 4 * UNITS),
        state(m, UNITS),
    ]
    m.finish(inputs, [m.result() for _ in range(4)], "LSTM", kernelType=1, fusedActivationFunction=4)
    m.returns(*m.graph.outputs[:2])


@makes("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(m):
    time_major = begin(m)
    x = sequence(m, time_major)
    (forward, first, _), (backward, second, _) = lstm_parameters(m, x), lstm_parameters(m, x)
    inputs = [x, *forward, *backward, *first, *second, *auxiliary(m, time_major, 8)]
    # Where the output is merged and batch-major, LiteRT looks for the state beyond its end.
    finish_both_ways(m, inputs, "BidirectionalSequenceLSTM", time_major, may_merge=time_major)


@makes("SVDF", "float32 float32 hybrid q8")
def svdf(m):
    begin(m)
    rank, memory = m.int(1, 2), m.int(2, 4)
    filters, history = UNITS * rank, state(m, UNITS * rank * memory, "int16", 2**-10)
    taps = weights(m, filters, memory, dtype="int16" if m.is_quantized else "int8")
    inputs = [
        m.data((BATCH, DEPTH), -1, 1),
        weights(m, filters, DEPTH),
        taps,
        bias(m, UNITS, history, taps),
        history,
    ]
    m.finish(
        inputs,
        m.result(reach=1),
        "SVDF",
        rank=rank,
        fusedActivationFunction=1 if m.is_quantized else m.pick([0, 1]),
    )

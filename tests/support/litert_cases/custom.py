"""The custom operators that LiteRT runs as it comes."""

import struct

from flatbuffers import flexbuffers

from support.litert_cases.maker import makes


def flexible(**options):
    return list(flexbuffers.Dumps(options))


@makes("AudioSpectrogram")
def spectrogram(m):
    window = m.pick([2, 7, 16, 30, 100])
    options = flexible(window_size=window, stride=m.int(1, 40), magnitude_squared=m.flag())
    m.finish([m.data((m.int(window, 300), m.int(1, 2)))], m.result(), custom=options)


@makes("Mfcc")
def mfcc(m):
    options = flexible(
        lower_frequency_limit=m.pick([0, 20.0, 300.5]),
        upper_frequency_limit=m.pick([3000, 4000.0, 7600]),
        filterbank_channel_count=m.pick([10, 40]),
        dct_coefficient_count=m.pick([1, 10, 13]),
    )
    powers = m.data((*m.pair(3), m.pick([17, 129, 257])), 0, 9)
    m.finish([powers, m.given([m.pick([8000, 16000, 44100])])], m.result(), custom=options)


@makes("aeq.hadamard_rotation")
def hadamard_rotation(m):
    m.kernels, size = "builtin", 2 ** m.int(0, 7)  # the reference kernels lack it
    shape = (*m.some_shape(1, 2), size * m.int(1, 3))
    options = flexible(hadamard_size=size, random_binary_vector=[m.pick([1, -1]) for _ in range(size)])
    m.finish([m.data(shape)], m.tensor("float32", shape), custom=options)


@makes("NumericVerify", "q8 qu8 q16 float16")
def numeric_verify(m):
    shape = m.some_shape(1)
    inputs = [m.data(shape), m.input(m.values(shape, "float32", -4, 4))]
    options = flexible(tolerance=m.pick([0.01, 5.0, 1e6]), log_if_failed=m.flag())
    m.finish(inputs, m.tensor(), custom=options)


@makes("odml.scaled_dot_product_attention")
def attention(m):
    m.kernels, (groups, share), (queries, keys) = "xnnpack", m.pair(3), m.pair(5)
    shape = (1, queries, groups * share, 8)
    inputs = [m.data(shape), *(m.data((1, keys, groups, 8)) for _ in "kv"), m.data((1, 1, queries, keys))]
    m.finish(inputs, m.tensor("float32", shape), custom=flexible(**m.some(scale=0.25, logit_cap=3.0)))


@makes("MaxPoolingWithArgmax2D MaxUnpooling2D")
def pool_and_unpool(m):
    """Only XNNPACK has them, and its places are its own. So they are judged by where other values land."""
    m.kernels, window, (height, width), is_same = "xnnpack", (m.int(1, 3), m.int(2, 3)), m.pair(4), m.flag()
    options = list(struct.pack("<10i", 1 if is_same else 2, *window[::-1] * 2, *[0] * 5))
    small, large = (2, height, width, 3), (2, height * window[0], width * window[1], 3)
    x = m.input(m.values(large, "float32", -2, 2).round(m.pick([0, 5])))  # whole numbers make ties
    best, places = m.operator(
        "MaxPoolingWithArgmax2D", [x], [m.tensor(shape=small), m.tensor(shape=small)], customOptions=options
    )
    spread = m.operator(
        "MaxUnpooling2D", [m.data(small), places], [m.tensor(shape=large)], customOptions=options
    )
    m.returns(best, *spread)

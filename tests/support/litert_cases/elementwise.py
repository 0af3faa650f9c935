import numpy as np

from support.litert_cases.maker import makes, quantization


def broadcasting(m):
    shape = m.some_shape()
    return m.shuffled(
        [shape, m.pick([shape, tuple(m.pick([1, size]) for size in shape[m.int(0, len(shape)) :])])]
    )


@makes("SIN COS FLOOR CEIL ROUND SQUARE")
@makes("NEG SIGN", "float32 int32")
@makes("ABS", "float32 int32 q8 q16")
@makes("ELU", "float32 q8")
@makes("EXP", "float32 q8 q16")
@makes("RELU RELU6", "float32 q8 qu8 q16")
@makes("RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH", "float32 q8 qu8")
def unary(m):
    m.finish([m.data(m.some_shape(), -7, 7)], m.result(reach=100 if m.kind == "EXP" else 7))


@makes("SQRT", "float32 q8 q16")
@makes("LOG RSQRT", "float32 q8 q16")
def positive(m):
    m.finish([m.data(m.some_shape(), 0.001 if m.form == "q16" else 0.1, 4)], m.result())


def unit_range(m, signed=False):
    """The fixed quantization of a result from 0 or -1 to 1."""
    if not m.is_quantized:
        return m.result()
    if m.dtype == "int16":
        return m.tensor("int16", quantization=quantization(2**-15))
    zero = np.iinfo(m.dtype).min + 128 * signed
    return m.tensor(m.dtype, quantization=quantization(1 / 128 if signed else 1 / 256, zero))


@makes("L2_NORMALIZATION", "float32 q8 qu8")
@makes("LOGISTIC TANH", "float32 q8 qu8 q16")
def squashing(m):
    m.finish(
        [m.data(m.some_shape(1))],
        unit_range(m, signed=m.kind != "LOGISTIC"),
        m.kind[0:2] == "L2" and "L2Norm",
    )


@makes("SOFTMAX", "float32 float32 q8 qu8 q16")
def softmax(m):
    m.finish([m.data(m.some_shape(1))], unit_range(m), "Softmax", beta=m.pick([1, 0.3, 2.5]))


@makes("LOG_SOFTMAX", "float32 q8")
def log_softmax(m):
    result = m.tensor("int8", quantization=quantization(1 / 16, 127)) if m.is_quantized else m.result()
    m.finish([m.data(m.some_shape(1))], result)


@makes("LEAKY_RELU", "float32 q8 qu8 q16")
def leaky_relu(m):
    m.finish([m.data(m.some_shape())], m.result(), "LeakyRelu", alpha=m.pick([0.1, 1.5]))


@makes("GELU", "float32 float32 q8 qu8 q16")
def gelu(m):
    m.finish([m.data(m.some_shape(2))], m.result(), "Gelu", approximate=m.flag())


@makes("PRELU", "float32 q8 qu8")
def prelu(m):
    shape = m.some_shape(2)
    m.finish([m.data(shape), m.data(shape[m.int(0, len(shape) - 1) :], -1, 1, constant=m.flag())], m.result())


@makes("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(m):
    m.kernels = "builtin"  # the reference kernel leaves out the window's last channel
    fields = {"radius": m.int(0, 3), "bias": 1.5, "alpha": 0.3, "beta": m.pick([0.5, 0.75, 1])}
    m.finish([m.data((2, 1, 3, 6))], m.result(), "LocalResponseNormalization", **fields)


@makes("ADD SUB", "float32 int32 int64 q8 qu8 q16")
@makes("MUL", "float32 int32 int64 complex64 q8 qu8 q16")
def arithmetic(m):
    fields = (
        {}
        if m.form == "complex64"
        else m.activation() | ({} if m.kind == "MUL" else {"potScaleInt16": False})
    )
    if m.form == "float32" and m.int(0, 3) == 0:
        fields["fusedActivationFunction"] = 4  # TANH, which these kernels ignore
    a, b = broadcasting(m)
    m.finish([m.data(a), m.data(b, constant=m.flag())], m.result(reach=8), m.kind.title(), **fields)


@makes("DIV", "float32 int32 qu8")
@makes("FLOOR_DIV", "float32 int32 int16 int8")
@makes("FLOOR_MOD", "float32 int32 int64 int16 int8")
def division(m):
    a, b = broadcasting(m)
    table = {"table": "Div", **m.activation()} if m.kind == "DIV" else {}
    m.finish([m.data(a, -9, 9), m.data(b, *m.pick([(1, 4), (-4, -1)]))], m.result(reach=9), **table)


@makes("POW", "float32 int32")
def power(m):
    a, b = broadcasting(m)
    m.finish([m.data(a, -3 if m.form == "int32" else 0.1, 3), m.data(b, 0, 3)], m.result())


@makes("SQUARED_DIFFERENCE", "float32 int32 q8")
@makes("MAXIMUM MINIMUM", "float32 int32 int64 q8 qu8 q16")
def pairwise(m):
    a, b = broadcasting(m)
    x = m.data(a)
    like = None if m.kind == "SQUARED_DIFFERENCE" else x
    m.finish([x, m.data(b, like=like)], m.result(like, reach=64))


@makes("ATAN2", "float32 float64")
@makes("ADD_N", "float32 int32")
@makes("BITWISE_XOR RIGHT_SHIFT", "int8 uint8 int16 uint16 int32 uint32")
def same_shapes(m):
    shape = m.some_shape()
    m.finish(
        [
            m.data(shape, -100, 100),
            *(m.data(shape, -2, 9) for _ in range(m.int(1, 3) if m.kind == "ADD_N" else 1)),
        ],
        m.result(),
    )


@makes("EQUAL NOT_EQUAL", "float32 int32 int64 bool q8 qu8")
@makes("LESS LESS_EQUAL GREATER GREATER_EQUAL", "float32 int32 int64 q8 qu8")
@makes("LOGICAL_AND LOGICAL_OR", "bool")
def relation(m):
    a, b = broadcasting(m)
    x = m.data(a, -2, 2)
    m.finish([x, m.data(b, -2, 2, like=x)], m.tensor("bool"))


@makes("LOGICAL_NOT", "bool")
def logical_not(m):
    m.finish([m.data(m.some_shape())], m.result())


@makes("CAST", "float32 float16 int32 int64 uint32 int16 int8 uint8 bool complex64")
def cast(m):
    target = m.pick(["float32", "int32", "int64", "int16", "uint8", "bool", "complex64"])
    target = "float32" if m.form == "complex64" else target
    m.finish(
        [m.data(m.some_shape(), 0 if target == "uint8" and "float" in m.form else -100, 100)],
        m.tensor(target),
    )


@makes("BITCAST", "int32 uint32 int16 float32")
def bitcast(m):
    target = m.pick(["int32", "uint32", "int16", "uint8"])
    parts = np.dtype(target).itemsize // np.dtype(m.dtype).itemsize
    m.finish([m.data((*m.some_shape(), *[parts] * (parts > 1)), -999, 999)], m.tensor(target))


@makes("QUANTIZE", "q8 qu8 q16")
def quantize(m):
    shape = m.some_shape(1)
    if m.flag():
        m.finish(
            [m.data(shape)], m.tensor(*m.pick([("int8",), ("uint8",)]), quantization=quantization(0.04, 9))
        )
    elif m.form == "q8" and m.flag():
        by_channel = quantization(m.random.uniform(0.02, 0.1, shape[-1]), m.int(-9, 9), len(shape) - 1)
        m.finish(
            [m.input(m.values(shape, "float32", -9, 9))], m.tensor("int8", shape, quantization=by_channel)
        )
    else:
        m.finish([m.input(m.values(shape, "float32", -9, 9))], m.result())


@makes("DEQUANTIZE", "float16 q8 qu8 q16 int8")
def dequantize(m):
    shape = m.some_shape(1)
    x = m.data(shape, constant=m.flag())
    if m.form == "int8":
        axis = m.int(0, len(shape) - 1)
        m.graph.tensors[x].quantization = quantization(
            m.random.uniform(0.1, 1, shape[axis]), m.int(-3, 3), axis
        )
    m.finish([x], m.tensor())


@makes("FAKE_QUANT")
def fake_quant(m):
    fields = {"min": m.pick([-3.1, 0, 0.5]), "max": 2.7, "numBits": m.pick([4, 8, 16])}
    m.finish([m.data(m.some_shape(2))], m.result(), "FakeQuant", **fields)


@makes("BUCKETIZE", "float32 int32 int64")
def bucketize(m):
    m.finish(
        [m.data(m.some_shape())], m.tensor("int32"), "Bucketize", boundaries=[-2, 0, 0.5, 3][m.int(0, 2) :]
    )


@makes("REAL IMAG COMPLEX_ABS", "complex64")
def complex_part(m):
    m.finish([m.data(m.some_shape())], m.tensor())


@makes("RFFT2D")
def rfft2d(m):
    m.finish(
        [m.data((*m.some_shape(0, 1), 3, 6)), m.given([m.pick([2, 4]), m.pick([4, 8])])],
        m.tensor("complex64"),
    )

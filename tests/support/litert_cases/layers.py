import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support.litert_cases.maker import makes, quantization

DYNAMIC_RANGE = 2e-2


def packed_nibbles(values):
    flat = np.pad(values.ravel(), (0, values.size % 2)).astype(np.uint8) & 15
    return flat[::2] | flat[1::2] << 4


def weighted(m, x_shape, shape, axis, bias_is_optional=True):
    """An input, weights and a bias. The forms "hybrid" and "int4" have float activations and integer weights."""
    if m.form in ("hybrid", "int4"):
        m.dtype, m.tolerance = "float32", DYNAMIC_RANGE
    x, channels, scales = m.data(x_shape), shape[axis], 1
    if m.form == "float32":
        weights = m.data(shape, -1, 1, constant=m.int(0, 3))
    elif m.form == "qu8":
        weights = m.data(shape, -1, 1, constant=True)
    else:
        most = 7 if m.form == "int4" else 127
        whole = m.values(shape, "int8", -most, most)
        table = quantization(m.random.uniform(0.5, 1, m.pick([1, channels, channels])) / most, 0, axis)
        stored = {"dtype": "int4", "shape": shape} if m.form == "int4" else {}
        weights = m.constant(packed_nibbles(whole) if stored else whole, quantization=table)
        vars(m.graph.tensors[weights]).update(
            shape=shape, type=schema.TensorType.INT4 if stored else schema.TensorType.INT8
        )
    if bias_is_optional and m.int(0, 3) == 0:
        return x, weights, None
    if not m.is_quantized:
        return x, weights, m.data([channels], constant=True)
    scales = m.scale(x) * m.scale(weights)
    bias = np.rint(m.random.uniform(-3, 3, channels) / scales)
    return (
        x,
        weights,
        m.constant(bias, "int64" if m.form == "q16" else "int32", quantization=quantization(scales)),
    )


def sliding(m, axes="HW", dilated=True):
    fields = {"padding": m.int(0, 1), **{f"stride{axis}": m.int(1, 3) for axis in axes}}
    return fields | {f"dilation{axis}Factor": m.pick([1, 1, 2]) for axis in axes if dilated}


def image(m, channels):
    return m.int(1, 2), m.int(5, 9), m.int(5, 9), channels


@makes("CONV_2D", "float32 float32 q8 q8 qu8 q16 hybrid int4")
def conv_2d(m):
    groups, depth = m.pick([1, 1, 2]) if m.form in ("float32", "q8") else 1, m.int(1, 4)
    inputs = weighted(
        m, image(m, depth * groups), (groups * m.int(1, 3), *m.pair(3), depth), 0, bias_is_optional=False
    )
    fields = m.activation() if m.tolerance < DYNAMIC_RANGE else {}
    m.finish(inputs, m.result(reach=12), "Conv2D", **sliding(m), **fields)


@makes("DEPTHWISE_CONV_2D", "float32 float32 q8 q8 qu8 q16 hybrid")
def depthwise_conv_2d(m):
    channels, multiplier = m.int(1, 4), m.int(1, 3)
    inputs = weighted(
        m, image(m, channels), (1, *m.pair(3), channels * multiplier), 3, bias_is_optional=False
    )
    fields = m.activation() if m.tolerance < DYNAMIC_RANGE else {}
    m.finish(inputs, m.result(reach=8), "DepthwiseConv2D", depthMultiplier=multiplier, **sliding(m), **fields)


def output_sizes(m, sizes, window, fields, axes):
    """Sizes that a convolution with these options would take to `sizes`."""
    for size, cells, axis in zip(sizes, window, axes):
        stride, span = fields[f"stride{axis}"], (cells - 1) * fields.get(f"dilation{axis}Factor", 1) + 1
        yield (size - 1) * stride + (span if fields["padding"] else 1) + m.int(0, stride - 1)


@makes("TRANSPOSE_CONV", "float32 float32 q8 qu8 q16")
def transpose_conv(m):
    fields, shape, filter = (
        sliding(m, dilated=False),
        (m.int(1, 2), *m.pair(4), 3),
        (m.int(1, 3), *m.pair(4), 3),
    )
    x, weights, bias = weighted(m, shape, filter, 0)
    sizes = m.given([shape[0], *output_sizes(m, shape[1:3], filter[1:3], fields, "HW"), filter[0]])
    m.finish(
        [sizes, weights, x, *[bias] * (bias is not None)],
        m.result(reach=12),
        "TransposeConv",
        **fields,
        **m.activation(),
    )


@makes("CONV_3D")
def conv_3d(m):
    inputs = weighted(
        m, (m.int(1, 2), 6, 5, 7, 2), (m.int(1, 3), *m.pair(3), 2, 3), 4, bias_is_optional=False
    )
    m.finish(inputs, m.result(), "Conv3D", **sliding(m, "DHW"), **m.activation())


@makes("CONV_3D_TRANSPOSE")
def conv_3d_transpose(m):
    fields, shape, filter = (
        sliding(m, "DHW"),
        (m.int(1, 2), m.int(1, 3), *m.pair(3), 2),
        (m.int(1, 3), *m.pair(3), 3, 2),
    )
    x, weights, bias = weighted(m, shape, filter, 3, bias_is_optional=False)
    sizes = m.given([shape[0], *output_sizes(m, shape[1:4], filter[:3], fields, "DHW"), 3])
    m.finish([sizes, weights, x, bias], m.result(), "Conv3D", **fields, **m.activation())


@makes("AVERAGE_POOL_2D MAX_POOL_2D", "float32 float32 q8 qu8 q16")
@makes("L2_POOL_2D")
def pool_2d(m):
    x, window = m.data(image(m, 3)), {"filterHeight": m.int(1, 4), "filterWidth": m.int(1, 4)}
    m.finish([x], m.result(x), "Pool2D", **window, **sliding(m, dilated=False), **m.activation())


@makes("FULLY_CONNECTED", "float32 float32 q8 q8 qu8 q16 hybrid hybrid int4 legacy blockwise")
def fully_connected(m):
    units, depth, leading = m.int(3, 6), 64 if m.form == "blockwise" else 2 * m.int(2, 5), m.some_shape(1, 3)
    special, m.form = m.form, {"legacy": "hybrid", "blockwise": "int4"}.get(m.form, m.form)
    x, weights, bias = weighted(m, (*leading, depth), (units, depth), 0)
    table = m.graph.tensors[weights]
    if special == "legacy":  # signed weights in a uint8 tensor
        table.type, table.quantization = schema.TensorType.UINT8, quantization(m.scale(weights)[0])
    if special == "blockwise":
        scales = m.constant(m.random.uniform(0.05, 0.2, (units, 2)), "float16")
        details = schema.BlockwiseQuantizationT(scales, -1, 32)
        kind = schema.QuantizationDetails.BlockwiseQuantization
        m.kernels, table.quantization = (
            "xnnpack",
            schema.QuantizationParametersT(detailsType=kind, details=details),
        )
    fields = (
        m.activation() if m.tolerance < DYNAMIC_RANGE else {"asymmetricQuantizeInputs": special != "legacy"}
    )
    m.finish([x, weights, bias], m.result(reach=12), "FullyConnected", keepNumDims=m.flag(), **fields)


@makes("BATCH_MATMUL", "float32 float32 q8 q16")
def batch_matmul(m):
    rows, depth, columns, batch = m.int(1, 4), m.int(1, 4), m.int(1, 4), m.some_shape(0, 3)
    flips = {"adjX": m.flag(), "adjY": m.flag()}
    a = (*batch, *(rows, depth)[:: -1 if flips["adjX"] else 1])
    b = (
        *(m.pick([1, size]) for size in batch[m.int(0, 3) :]),
        *(depth, columns)[:: -1 if flips["adjY"] else 1],
    )
    result = m.tensor("int32") if m.form == "q8" and m.flag() else m.result(reach=30)
    m.finish([m.data(a), m.data(b, constant=m.flag())], result, "BatchMatMul", **flips)


@makes("EMBEDDING_LOOKUP", "float32 hybrid int4")
def embedding_lookup(m):
    _, table, _ = weighted(m, (1,), (7, 6), 0)
    m.tolerance = 1e-4
    m.finish([m.input(m.values(m.int(1, 5), "int32", 0, 6)), table], m.result())


@makes("RESIZE_BILINEAR", "float32 float32 float32 q8 qu8 q16")
@makes("RESIZE_NEAREST_NEIGHBOR", "float32 float32 float32 q8 qu8 q16")
def resize(m):
    shape = m.int(1, 2), *m.pair(5), 2
    x, sizes = m.data(shape), m.pick([m.pair(11), m.pair(150), (2 * shape[1], 3 * shape[2])])
    flags = m.pick([{}, {"alignCorners": True}, {"halfPixelCenters": True}])
    m.finish(
        [x, m.given(sizes)],
        m.result(x),
        "Resize" + m.kind.removeprefix("RESIZE_").title().replace("_", ""),
        **flags,
    )


@makes("SUM MEAN", "float32 float32 int32 int64 q8 qu8 q16")
@makes("REDUCE_MAX REDUCE_MIN", "float32 int32 int64 q8 qu8 q16")
@makes("REDUCE_PROD", "float32 int32 int64")
@makes("REDUCE_ANY REDUCE_ALL", "bool")
def reduce(m):
    shape = m.some_shape(1, 3 if m.kind == "REDUCE_PROD" else 4)
    x = m.data(shape, *((-1, 2) if m.kind == "REDUCE_PROD" else (-4, 4)))
    axes = [
        m.signed(m.int(0, len(shape) - 1), len(shape))
        for _ in range(m.int(0 if m.form == "float32" else 1, 3))
    ]
    m.finish(
        [x, m.given(axes)], m.result(None if m.kind in ("SUM", "MEAN") else x), "Reducer", keepDims=m.flag()
    )


@makes("ARG_MAX ARG_MIN", "float32 int32 bool q8 qu8")
def arg(m):
    shape, dtype = m.some_shape(1), m.pick(["int32", "int64"])
    axis = m.given([m.signed(m.int(0, len(shape) - 1), len(shape))])
    m.finish(
        [m.data(shape), axis],
        m.tensor(dtype),
        "Arg" + m.kind[4:].title(),
        outputType=getattr(schema.TensorType, dtype.upper()),
    )


@makes("CUMSUM", "float32 int32 int64")
def cumsum(m):
    shape = m.some_shape(1)
    axis = m.given(m.signed(m.int(0, len(shape) - 1), len(shape)))
    m.finish([m.data(shape), axis], m.result(), "Cumsum", exclusive=m.flag(), reverse=m.flag())


@makes("REDUCE_WINDOW", "float32 int32")
def reduce_window(m):
    geometry = [m.constant(m.pair(2), "int64") for _ in range(3)]
    m.finish(
        [m.data((5, 6)), m.data((), constant=True), *geometry],
        m.result(),
        "ReduceWindow",
        reduceFunction=m.int(1, 4),
    )

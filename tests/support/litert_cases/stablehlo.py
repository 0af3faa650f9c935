import numpy as np

from support.litert_cases.maker import makes


@makes(
    "STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM", "float32 float16 int32 int64 int8"
)
def arithmetic(m):
    m.kernels, shape = "builtin", m.some_shape(1)
    m.tolerance = 1e-3 if m.form == "float16" else m.tolerance  # one unit in its last place
    m.finish([m.data(shape), m.data(shape)], m.result())


@makes("STABLEHLO_AND STABLEHLO_SHIFT_LEFT", "int32 int16 int8")
def bits(m):
    m.kernels, shape = "builtin", m.some_shape(1)
    m.finish([m.data(shape, -9, 9), m.data(shape, 0, 3)], m.result())


def some(m, count, low, high):
    return [m.int(low, high) for _ in range(count)]


def body(m, kind):
    """The subgraph that combines two values."""
    m.subgraph()
    a, b = (m.input(np.zeros((), m.dtype)) for _ in range(2))
    m.returns(*m.operator(kind, [a, b], [m.result()]) if kind else [b])


@makes("STABLEHLO_PAD", "float32 int32 int8")
def pad(m):
    m.kernels, rank = "builtin", m.int(1, 3)
    ends = {"edgePaddingLow": some(m, rank, -1, 2), "edgePaddingHigh": some(m, rank, -1, 2)}
    inputs = [m.data(some(m, rank, 3, 5)), m.data([1])]
    m.finish(inputs, m.result(), "StablehloPad", interiorPadding=some(m, rank, 0, 2), **ends)


@makes("STABLEHLO_REDUCE_WINDOW", "float32 int32")
def reduce_window(m):
    m.kernels, rank = "builtin", m.int(1, 3)
    names = "windowDimensions", "windowStrides", "baseDilations", "windowDilations"
    geometry = {name: some(m, rank, 1, 2) for name in names} | {"padding": some(m, 2 * rank, -1, 2)}
    inputs = [m.data(some(m, rank, 5, 7), -2, 2), m.data([1], -2, 2)]
    m.finish(inputs, m.result(), "StablehloReduceWindow", bodySubgraphIndex=1, **geometry)
    body(m, m.pick(["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "MINIMUM", "ADD"]))


def windows(m, most):
    """A tensor, index vectors into it, and how their windows are laid out."""
    m.kernels, shape, batch = "builtin", some(m, m.int(2, 3), 3, 5), some(m, m.int(1, 2), 1, 3)
    axes, vector_axis = m.shuffled(range(len(shape)))[: m.int(1, 2)], m.int(0, len(batch))
    dropped = sorted(axes)[: m.int(0, 1)]
    sizes = [1 if axis in dropped else m.int(1, 2) for axis in range(len(shape))]
    layout = np.insert(batch, vector_axis, len(axes))  # LiteRT crashes if this axis is left implicit
    indices = m.input(m.values(layout, m.pick(["int32", "int64"]), 0, most))
    kept = [size for axis, size in enumerate(sizes) if axis not in dropped]
    places = sorted(m.shuffled(range(len(batch) + len(kept)))[: len(kept)])
    for place, size in zip(places, kept):
        batch.insert(place, size)
    return [m.data(shape), indices], axes, vector_axis, dropped, sizes, places, batch


@makes("STABLEHLO_GATHER", "float32 int32")
def gather(m):
    inputs, axes, vector_axis, dropped, sizes, places, shape = windows(m, 5)
    layout = {"offsetDims": places, "collapsedSliceDims": dropped, "sliceSizes": sizes}
    m.finish(
        inputs,
        m.tensor(m.dtype, shape),
        "StablehloGather",
        startIndexMap=axes,
        indexVectorDim=vector_axis,
        **layout,
    )


@makes("STABLEHLO_SCATTER", "float32 int32")
def scatter(m):
    inputs, axes, vector_axis, dropped, _, places, shape = windows(m, 4)
    layout = {"updateWindowDims": places, "insertedWindowDims": dropped, "scatterDimsToOperandDims": axes}
    layout |= {"indexVectorDim": vector_axis, "updateComputationSubgraphIndex": 1}
    m.finish([*inputs, m.data(shape)], m.result(), "StablehloScatter", **layout)
    is_alone = m.feeds[0].size == len(axes)  # where windows overlap, StableHLO leaves open which one is kept
    body(m, None if is_alone else "STABLEHLO_" + m.pick(["ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"]))

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support.litert_cases.maker import MOVABLE, makes

NUMERIC = MOVABLE.replace("bool ", "")


def moved(m, shape, *others, table=None, **fields):
    """Finish an operator that moves the values of its first input."""
    x = m.data(shape)
    m.finish([x, *others], m.result(x), table, **fields)


def shape_and_axis(m, least=1, most=4):
    shape = m.some_shape(least, most)
    axis = m.int(0, len(shape) - 1)
    return shape, axis, m.signed(axis, len(shape))


@makes("RESHAPE", MOVABLE)
def reshape(m):
    shape = m.some_shape()
    target = m.pick([[-1], [1, -1], [*shape[::-1], 1], [*shape[1:], -1]])
    moved(m, shape, m.given(target)) if m.flag() else moved(m, shape, table="Reshape", newShape=target)


@makes("SQUEEZE", MOVABLE)
def squeeze(m):
    moved(m, (1, 3, 1, 2, 1), table="Squeeze", squeezeDims=m.pick([[], [0], [-1, 2]]))


@makes("EXPAND_DIMS", MOVABLE)
def expand_dims(m):
    shape = m.some_shape()
    moved(m, shape, m.given(m.signed(m.int(0, len(shape)), len(shape) + 1)))


@makes("TRANSPOSE", MOVABLE)
def transpose(m):
    shape = m.some_shape(1, 6)
    moved(m, shape, m.given([m.signed(axis, len(shape)) for axis in m.shuffled(range(len(shape)))]))


@makes("REVERSE_V2", MOVABLE)
def reverse(m):
    shape, axis, signed = shape_and_axis(m)
    moved(m, shape, m.given(m.pick([[signed], [*range(axis, len(shape))]])))


@makes("TILE", MOVABLE.replace(" q16", ""))
def tile(m):
    shape = m.some_shape(1)
    moved(m, shape, m.given([m.int(1, 3) for _ in shape], m.pick(["int32", "int64"])))


@makes("BROADCAST_TO", MOVABLE)
def broadcast_to(m):
    shape = m.some_shape(1, 5)
    moved(m, [m.pick([1, size]) for size in shape[m.int(0, 2) :]], m.given(shape))


@makes("CONCATENATION", MOVABLE)
def concatenation(m):
    shape, axis, signed = shape_and_axis(m)
    x = m.data(shape)
    like = None if m.form == "qu8" else x  # only uint8 may change its scale here
    others = [
        m.data((*shape[:axis], m.int(0, 3), *shape[axis + 1 :]), like=like, constant=True)
        for _ in range(m.int(0, 3))
    ]
    m.finish(m.shuffled([x, *others]), m.result(like), "Concatenation", axis=signed)


@makes("PACK", NUMERIC)
def pack(m):
    shape, count = m.some_shape(0, 3), m.int(1, 3)
    x = m.data(shape)
    axis = m.signed(m.int(0, len(shape)), len(shape) + 1)
    m.finish(
        [x, *(m.data(shape, like=x) for _ in range(count - 1))],
        m.result(x),
        "Pack",
        valuesCount=count,
        axis=axis,
    )


@makes("UNPACK", MOVABLE.replace(" int64", ""))
def unpack(m):
    shape, axis, signed = shape_and_axis(m)
    x = m.data(shape)
    m.finish([x], [m.result(x) for _ in range(shape[axis])], "Unpack", num=shape[axis], axis=signed)


@makes("SPLIT SPLIT_V", NUMERIC)
def split(m):
    (shape, axis, signed), count = shape_and_axis(m), m.int(1, 3)
    sizes = [2] * count if m.kind == "SPLIT" else [m.int(1, 3) for _ in range(count)]
    x = m.data((*shape[:axis], sum(sizes), *shape[axis + 1 :]))
    sizes[m.int(0, count - 1)] = -1
    inputs = [m.given(signed), x] if m.kind == "SPLIT" else [x, m.given(sizes), m.given(signed)]
    m.finish(inputs, [m.result(x) for _ in sizes], m.kind.title().replace("_", ""), numSplits=count)


@makes("PAD PADV2", NUMERIC)
def pad(m):
    shape = m.some_shape(1, 5)
    x = m.data(shape)
    fill = [m.data((), like=x, constant=m.flag())] if m.kind == "PADV2" else []
    m.finish(
        [x, m.given([m.pick([(0, 0), m.pair(2)]) for _ in shape], m.pick(["int32", "int64"])), *fill],
        m.result(x),
    )


@makes("MIRROR_PAD", NUMERIC)
def mirror_pad(m):
    shape, mode = m.some_shape(1), m.int(0, 1)
    moved(
        m,
        shape,
        m.given([[m.int(0, size - 1 + mode) for _ in "ab"] for size in shape]),
        table="MirrorPad",
        mode=mode,
    )


@makes("DILATE", "float32 int32 int8")
def dilate(m):
    shape = m.some_shape(1, 3)
    moved(m, shape, m.given([m.int(1, 3) for _ in shape]), m.data((), constant=True))


@makes("DEPTH_TO_SPACE SPACE_TO_DEPTH", "float32 int32 int64 q8 qu8")
def depth_and_space(m):
    block = m.int(1, 3)
    shape = (2, 2, 3, 2 * block**2) if m.kind == "DEPTH_TO_SPACE" else (2, 2 * block, 3 * block, 2)
    moved(m, shape, table=m.kind.title().replace("_", ""), blockSize=block)


@makes("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", NUMERIC)
def space_and_batch(m):
    block = m.pair(3)[: m.int(1, 2)]
    margins = [[m.int(0, 1), m.int(0, 1)] for _ in block]
    if m.kind == "SPACE_TO_BATCH_ND":
        shape = 2, *(3 * step - sum(ends) for step, ends in zip(block, margins)), 2
    else:
        shape = 2 * math.prod(block), *(3 for _ in block), 2
    moved(m, shape, m.given(block), m.given(margins))


@makes("SLICE", MOVABLE)
def window(m):
    shape = m.some_shape(1, 5)
    starts = [m.int(0, size - 1) for size in shape]
    open_ended = m.flag()
    sizes = [-1 if open_ended and m.flag() else m.int(1, size - start) for size, start in zip(shape, starts)]
    moved(m, shape, m.pick([m.input, m.constant])(np.array(starts, np.int32)), m.given(sizes))


@makes("STRIDED_SLICE", MOVABLE)
def strided_slice(m):
    shape = tuple(m.int(2, 5) for _ in range(m.int(1, 4)))
    count = len(shape)
    if m.int(0, 3) == 0:  # one row at a run-time index, as a loop takes it
        masks = dict.fromkeys(["beginMask", "endMask"], 2**count - 2) | {"shrinkAxisMask": 1}
        begin = np.array([m.int(-2, 1)] + [0] * (count - 1), np.int32)
        return moved(
            m,
            shape,
            m.input(begin),
            m.input(begin + 1),
            m.constant([1] * count),
            table="StridedSlice",
            **masks,
        )
    kinds = [m.pick(["range"] * 4 + ["shrinkAxis", "newAxis"]) for _ in range(count)]
    kinds[m.int(0, count - 1)] = m.pick(["range", "ellipsis"])
    masks = {
        f"{kind}Mask": sum(1 << i for i in range(count) if kinds[i] == kind)
        for kind in ("shrinkAxis", "newAxis", "ellipsis")
    }
    masks |= {
        f"{end}Mask": sum(m.flag() << i for i in range(count) if kinds[i] == "range")
        for end in ("begin", "end")
    }
    steps = [m.pick([1, 1, 2, -1, -2]) if kind == "range" else 1 for kind in kinds]
    begin = [m.pick([0, 1, -2, -9]) if step > 0 else m.pick([-1, 1, 9]) for step in steps]
    begin = [m.int(-2, 1) if kind == "shrinkAxis" else start for start, kind in zip(begin, kinds)]
    end = [m.pick([9, -1, 2]) if step > 0 else m.pick([-9, 0]) for step in steps]
    return moved(m, shape, m.given(begin), m.given(end), m.given(steps), table="StridedSlice", **masks)


@makes("DYNAMIC_UPDATE_SLICE", "float32 float32 int32 int64 bool int8")
def dynamic_update_slice(m):
    shape = m.some_shape(1)
    starts = np.array([m.int(-1, 4) for _ in shape], m.pick(["int32", "int64"]))
    moved(m, shape, m.data([m.int(1, size) for size in shape]), m.pick([m.input, m.constant])(starts))


@makes("GATHER", MOVABLE)
def gather(m):
    shape, axis, signed = shape_and_axis(m)
    batch = m.int(0, axis)
    indices = m.values(
        (*shape[:batch], *m.some_shape(0, 2)), m.pick(["int16", "int32", "int64"]), 0, shape[axis] - 1
    )
    counted_back = batch - indices.ndim if batch < indices.ndim and m.flag() else batch
    moved(
        m, shape, m.pick([m.input, m.constant])(indices), table="Gather", axis=signed, batchDims=counted_back
    )


@makes("GATHER_ND", MOVABLE)
def gather_nd(m):
    shape, axis, _ = shape_and_axis(m)
    moved(
        m,
        shape,
        m.input(
            m.random.integers(
                0, shape[: axis + 1], (*m.some_shape(0, 2), axis + 1), m.pick(["int32", "int64"])
            )
        ),
    )


@makes("SELECT SELECT_V2", MOVABLE)
def select(m):
    shape = m.some_shape(1)
    is_v1 = m.kind == "SELECT"
    condition = m.input(m.values(m.pick([shape, shape[:1] if is_v1 else shape[-1:]]), "bool", 0, 1))
    x = m.data(shape)
    m.finish([condition, x, m.data(shape if is_v1 else shape[m.int(0, 4) :], like=x)], m.result(x))


@makes("REVERSE_SEQUENCE", "float32 int32 int64 qu8")
def reverse_sequence(m):
    shape = m.some_shape(2)
    along, batch = m.shuffled(range(len(shape)))[:2]
    lengths = m.input(m.values(shape[batch], m.pick(["int32", "int64"]), 0, shape[along]))
    moved(m, shape, lengths, table="ReverseSequence", seqDim=along, batchDim=batch)


@makes("MATRIX_DIAG", "float32 int32 int64")
def matrix_diag(m):
    moved(m, m.some_shape(1, 3))


@makes("MATRIX_SET_DIAG", "float32 int32 int64")
def matrix_set_diag(m):
    shape = m.some_shape(2)
    moved(m, shape, m.data((*shape[:-2], min(shape[-2:]))))


@makes("SHAPE", MOVABLE)
def shape_of(m):
    dtype = m.pick(["int32", "int64"])
    m.finish(
        [m.data(m.some_shape(1))], m.tensor(dtype), "Shape", outType=getattr(schema.TensorType, dtype.upper())
    )


@makes("RANK", MOVABLE)
def rank(m):
    m.finish([m.data(m.some_shape())], m.tensor("int32"))


@makes("ZEROS_LIKE", "float32 int32 int64")
def zeros_like(m):
    moved(m, m.some_shape())


@makes("BROADCAST_ARGS", "int32 int64")
def broadcast_args(m):
    shape = m.some_shape(2)
    m.finish([m.given([1, *shape[1:]], m.dtype), m.given(shape[m.int(0, 1) :], m.dtype)], m.result())


@makes("FILL", MOVABLE.replace(" qu8", ""))
def fill(m):
    value = m.data(())
    m.finish([m.given(m.some_shape(1), m.pick(["int32", "int64"])), value], m.result(value))


@makes("RANGE", "float32 int32 int64")
def sequence(m):
    bounds = m.pick([(0, 7, 2), (5, -4, -3), (1, 2, 1)] + [(0.5, 2, 0.1)] * (m.form == "float32"))
    m.finish([m.given(number, m.dtype) for number in bounds], m.result())


@makes("ONE_HOT", "float32 int32 int64 bool")
def one_hot(m):
    shape = m.some_shape(0, 3)
    indices = m.input(m.values(shape, m.pick(["int32", "int64"]), -1, 4))
    m.finish([indices, m.given(4), m.data(()), m.data(())], m.result(), "OneHot", axis=m.int(-1, len(shape)))


@makes("DENSIFY", "float32 float16 int8")
def densify(m):
    dense = m.values((4, 6), m.dtype, 1, 9) * (m.random.random((4, 1)) < 0.8)
    width = m.pick([1, 2, 3])
    blocks = dense.reshape(4, -1, width) * (m.random.random((4, 6 // width, 1)) < 0.6)
    rows, columns = np.nonzero(blocks.any(axis=2))
    vector = schema.SparseIndexVector.Int32Vector
    starts, places = (
        schema.Int32VectorT(v.astype(np.int32)) for v in (np.searchsorted(rows, range(5)), columns)
    )
    levels = [
        schema.DimensionMetadataT(0, 4),
        schema.DimensionMetadataT(1, 0, vector, starts, vector, places),
    ]
    sparsity = schema.SparsityParametersT([0, 1, 2], [1], [*levels, schema.DimensionMetadataT(0, width)])
    m.finish([m.constant(blocks[rows, columns], m.dtype, shape=[4, 6], sparsity=sparsity)], m.result())

import struct

import numpy as np
from flatbuffers import flexbuffers

from support.litert_cases.maker import makes


@makes("TOPK_V2", "float32 int32 int64 q8 qu8")
def top_k(m):
    x = m.data((*m.some_shape(0, 2), 7))
    m.finish([x, m.given(m.int(1, 7))], [m.result(x), m.tensor(m.pick(["int32", "int16"]))])


@makes("WHERE", "bool float32 int32 int64")
def where(m):
    m.finish([m.data((*m.some_shape(0, 2), 9), -1, 1)], m.tensor("int64"))


@makes("UNIQUE", "float32 int32 int64 int16 int8 uint8")
def unique(m):
    wide = m.flag()
    m.finish(
        [m.data([9])],
        [m.result(), m.tensor("int64" if wide else "int32")],
        "Unique",
        idxOutType=4 if wide else 2,
    )


@makes("SCATTER_ND", "float32 int32 int64 bool")
def scatter_nd(m):
    shape = m.some_shape(1, 3)
    depth, leading = m.int(1, len(shape)), m.some_shape(1, 2)
    indices = m.input(m.random.integers(0, shape[:depth], (*leading, depth), np.int32))
    m.finish([indices, m.data((*leading, *shape[depth:])), m.given(shape)], m.result())


@makes("SPARSE_TO_DENSE", "float32 int32 int64 int8 uint8")
def sparse_to_dense(m):
    shape, dtype = (*m.some_shape(0, 2), 5), m.pick(["int32", "int64"])
    places = np.stack(np.unravel_index(m.random.integers(0, np.prod(shape), 3), shape), -1).astype(dtype)
    indices = m.input(places[:, 0] if len(shape) == 1 and m.flag() else places)
    m.finish(
        [indices, m.given(shape, dtype), m.data(m.pick([(), (3,)])), m.data(())], m.result(), "SparseToDense"
    )


@makes("SEGMENT_SUM", "float32 int32")
def segment_sum(m):
    ids = np.cumsum([0, *m.random.integers(0, 2, 5)])
    m.finish([m.data((6, *m.some_shape(0, 2))), m.given(ids)], m.result())


@makes(
    "UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", "float32 int32"
)
def unsorted_segment(m):
    leading = m.some_shape(1, 2)
    m.finish(
        [
            m.data((*leading, *m.some_shape(0, 2)), -2, 2),
            m.given(m.values(leading, "int32", -1, 3)),
            m.given(4),
        ],
        m.result(),
    )


@makes("EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(m):
    places = m.input(np.array([[0, 0, 0], [0, 0, 1], [1, 1, 0], [2, 0, 0], [2, 0, 1]], np.int32))
    inputs = [
        m.input(m.values(5, "int32", 0, 3)),
        places,
        m.given([3, 2, 2]),
        m.data([5], 0.5, 2),
        m.data((4, 3, 2)),
    ]
    m.finish(inputs, m.result(), "EmbeddingLookupSparse", combiner=m.int(0, 2))


@makes("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5")
def non_max_suppression(m):
    is_soft = m.kind.endswith("5")
    settings = [m.pick([0.1, 0.5]), m.pick([0, 0.4]), *[m.pick([0, 0.3])] * is_soft]
    inputs = [
        m.data((20, 4), 0, 1),
        m.data([20], 0, 1),
        m.given(m.pick([3, 30])),
        *(m.given(x, "float32") for x in settings),
    ]
    m.finish(inputs, [m.tensor("int32"), *[m.tensor() for _ in range(is_soft)], m.tensor("int32")])


@makes("TFLite_Detection_PostProcess", "float32 float32 qu8")
def detection_post_process(m):
    is_regular = m.flag() and not m.is_quantized  # among equal scores, its order is up to LiteRT's sort
    options = {f"{axis}_scale": scale for axis, scale in zip("yxhw", (10.0, 8.0, 5.0, 4.0))} | {
        "max_detections": 4,
        "max_classes_per_detection": 1 if is_regular or m.is_quantized else m.int(1, 2),
        "detections_per_class": m.int(2, 5),
        "use_regular_nms": is_regular,
        # Only the regular kind clears the rows that it doesn't use, so only that one is left short of boxes.
        "nms_score_threshold": m.pick([0.2, 0.98]) if is_regular else 0.2,
        "nms_iou_threshold": m.pick([0.3, 0.5]),
        "num_classes": 3,
    }
    inputs = [
        m.data((1, 30, 4)),
        m.data((1, 30, m.int(3, 4)), 0, 1),
        m.data((30, 4), 0.2, 0.8, constant=True),
    ]
    m.finish(inputs, [m.tensor() for _ in range(4)], custom=list(flexbuffers.Dumps(options)))


@makes("Convolution2DTransposeBias")
def transpose_conv_with_bias(m):
    m.kernels = "xnnpack"  # no other kernel has it, and this one takes its output's shape from the file
    stride, (height, width), is_same = m.int(1, 3), m.pair(4), m.flag()
    window = m.int(stride, 4)
    inputs = [
        m.data((1, height, width, 3)),
        m.data((2, window, window, 3), constant=True),
        m.data([2], constant=True),
    ]
    shape = 1, *((size - 1) * stride + (stride if is_same else window) for size in (height, width)), 2
    m.finish(
        inputs,
        m.tensor("float32", shape),
        custom=list(struct.pack("<3i", 1 if is_same else 2, stride, stride)),
    )

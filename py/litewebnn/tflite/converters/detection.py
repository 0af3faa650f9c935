"""Non-max suppression, alone and as the last step of a detector. A box is two corners: y, x, y, x."""

from collections.abc import Callable
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Operand, TensorType
from litewebnn.tflite.converters.registry import Call, converts

_FLOAT, _INT = np.dtype(np.float32), np.dtype(np.int32)


def _suppress(
    boxes: Array, scores: Array, most: int, least: float, weight: Callable[[Array], Any]
) -> tuple[Array, Array]:
    """The indices and the scores of the best boxes above `least`, in order.

    Each one taken multiplies the scores of the rest by the `weight` of their overlap with it. 0 removes one.
    """
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(axis=1)
    left = np.flatnonzero(scores > least)
    current = scores[left]
    taken: dict[int, float] = {}
    while left.size and len(taken) < most:
        best = left[current.argmax()]
        taken[best] = current.max()
        shared = (np.minimum(high[left], high[best]) - np.maximum(low[left], low[best])).clip(0).prod(axis=1)
        weights = weight(np.where(shared > 0, shared / (areas[left] + areas[best] - shared), 0))
        current = current * weights
        stays = (left != best) & (weights > 0) & (current > least)
        left, current = left[stays], current[stays]
    return np.array([*taken], np.intp), np.array([*taken.values()], np.float32)


def _padded(array: Array, rows: int) -> Array:
    return np.pad(array, [(0, rows - len(array))] + [(0, 0)] * (array.ndim - 1))


@converts("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", webnn=False)
def non_max_suppression(
    op: Call, boxes: Operand, scores: Operand, size: Operand, *settings: Operand
) -> list[Operand]:
    most = op.number(size)

    def suppress(
        boxes: Array, scores: Array, overlap: Array, least: Array, sigma: Any = 0
    ) -> tuple[Any, ...]:
        def weight(iou: Array) -> Any:
            return (iou < overlap) * (np.exp(-0.5 / sigma * iou * iou) if sigma > 0 else np.float32(1))

        indices, kept = _suppress(boxes, scores, most, least.item(), weight)
        return _padded(indices, most), _padded(kept, most), len(indices)

    types = [TensorType((most,), _INT), TensorType((most,), _FLOAT), TensorType((), _INT)]
    indices, kept, count = ops.numpy_function([boxes, scores, *settings], suppress, types)
    return [indices, count] if op.kind.endswith("V4") else [indices, kept, count]


@converts("TFLite_Detection_PostProcess", webnn=False)
def detection_post_process(
    op: Call, encodings: Operand, predictions: Operand, anchors: Operand
) -> list[Operand]:
    """An SSD's boxes, classes and scores, and how many of them there are."""
    options = op.attributes()
    most, per_box, classes = (
        int(options[name]) for name in ("max_detections", "max_classes_per_detection", "num_classes")
    )
    scales = np.array([options[f"{axis}_scale"] for axis in "yxhw"], np.float32)
    least = float(np.nextafter(np.float32(options["nms_score_threshold"]), np.float32(-np.inf)))
    overlap, rows = float(options["nms_iou_threshold"]), most * per_box

    def best(boxes: Array, scores: Array, count: int) -> Array:
        return _suppress(boxes, scores, count, least, lambda iou: iou <= overlap)[0]

    def detect(encodings: Array, predictions: Array, anchors: Array) -> list[Array]:
        steps, scores = encodings[0, :, :4] / scales, predictions[0, :, -classes:]
        centres, halves = (
            steps[:, :2] * anchors[:, 2:] + anchors[:, :2],
            np.exp(steps[:, 2:]) * anchors[:, 2:] / 2,
        )
        boxes = np.concatenate([centres - halves, centres + halves], axis=1)
        if options.get("use_regular_nms"):
            each = [best(boxes, column, options.get("detections_per_class", 100)) for column in scores.T]
            which, labels = np.concatenate(each), np.repeat(np.arange(classes), [*map(len, each)])
            order = np.argsort(-scores[which, labels], kind="stable")[:most]
            which, labels, count = which[order], labels[order], len(order)
        else:
            which = best(boxes, scores.max(axis=1), most)
            top = np.argsort(-scores[which], kind="stable")[:, :per_box]
            which, labels, count = which.repeat(top.shape[1]), top.ravel(), len(which)
        return [
            *(_padded(x, rows)[None] for x in (boxes[which], labels, scores[which, labels])),
            np.array([count]),
        ]

    types = [TensorType(shape, _FLOAT) for shape in ((1, rows, 4), (1, rows), (1, rows), (1,))]
    return ops.numpy_function([encodings, predictions, anchors], detect, types)

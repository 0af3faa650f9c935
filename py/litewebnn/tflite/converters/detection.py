"""Non-max suppression, alone and as the last step of a detector. A box is two corners: y, x, y, x."""

from functools import partial
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand, constant
from litewebnn.ops import pieces
from litewebnn.tflite.converters.registry import Call, converts


@converts("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", webnn=False)
def non_max_suppression(
    op: Call,
    boxes: Operand,
    scores: Operand,
    size: Operand,
    overlap: Operand,
    least: Operand,
    sigma: Operand | None = None,
) -> list[Operand]:
    places, kept, count = ops.suppress(boxes, scores, overlap, least, sigma or boxes.like(0), op.number(size))
    return [places, count] if op.kind.endswith("V4") else [places, kept, count]


@converts("TFLite_Detection_PostProcess", webnn=False)
def detection_post_process(
    op: Call, encodings: Operand, predictions: Operand, anchors: Operand
) -> list[Operand]:
    """An SSD's boxes, classes and scores, and how many of them there are."""
    return ops.as_one(partial(_detect, op.attributes()), encodings, predictions, anchors)


def _detect(
    options: dict[str, Any], encodings: Operand, predictions: Operand, anchors: Operand
) -> list[Operand]:
    most, per_box, classes = (
        int(options[name]) for name in ("max_detections", "max_classes_per_detection", "num_classes")
    )
    rows, is_regular = most * per_box, options.get("use_regular_nms")
    wanted = min(int(options.get("detections_per_class", 100)) if is_regular else most, anchors.shape[0])
    if not rows or not wanted:
        return [pieces.filled(shape, 0, "float32") for shape in ((1, rows, 4), (1, rows), (1, rows), (1,))]
    boxes = _decoded(ops.item(encodings, 0), anchors, [options[f"{axis}_scale"] for axis in "yxhw"])
    scores = ops.cut(ops.item(predictions, 0), 1, predictions.shape[2] - classes, classes)
    # Here a score or an overlap that is just at its threshold passes.
    overlap, least = (
        constant(np.nextafter(np.float32(options[f"nms_{name}_threshold"]), np.float32(way)))
        for name, way in (("iou", np.inf), ("score", -np.inf))
    )
    contest = ops.transpose(scores) if is_regular else ops.reduce_max(scores, axes=[1])
    places, kept, count = ops.suppress(boxes, contest, overlap, least, boxes.like(0), wanted)
    if is_regular:
        kept = ops.where(_is_used(wanted, count), kept, kept.like(-np.inf))
        kept, slots = ops.top_k(ops.reshape(kept, [kept.size]), min(most, kept.size))
        places, labels = ops.gather(ops.reshape(places, [places.size]), slots), slots / wanted
        used = count = ops.min(ops.reduce_sum(count), count.like(most))
    else:
        kept, labels = ops.top_k(ops.gather(scores, places), min(per_box, classes))
        places, used = ops.expand(pieces.with_axis(places, 1), kept.shape), count * kept.shape[1]
    is_used = pieces.with_axis(_is_used(kept.size, used), 1)

    def table(x: Operand, *columns: int) -> Operand:
        x = ops.reshape(ops.cast_to(x, "float32"), [kept.size, x.size // kept.size])
        return ops.reshape(ops.pad(ops.only(is_used, x), [0, 0], [rows - kept.size, 0]), [1, rows, *columns])

    found = table(ops.gather(boxes, places), 4), table(labels), table(kept)
    return [*found, ops.reshape(ops.cast(count, "float32"), [1])]


def _decoded(encodings: Operand, anchors: Operand, scales: list[float]) -> Operand:
    """The boxes. Each of their four numbers is a row meanwhile, since long rows are quick."""
    steps = ops.transpose(ops.cut(encodings, 1, 0, 4)) / np.array(scales, np.float32)[:, None]
    (shifts, growths), (middles, sizes) = ops.split(steps, 2), ops.split(ops.transpose(anchors), 2)
    centres, halves = shifts * sizes + middles, ops.exp(growths) * sizes / 2
    return ops.transpose(ops.concat([centres - halves, centres + halves], 0))


def _is_used(slots: int, counts: Operand) -> Operand:
    return ops.lesser(pieces.counting(slots, 0, 1), pieces.with_axis(counts, counts.rank))

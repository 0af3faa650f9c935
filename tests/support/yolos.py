"""Tiny models with the heads that Ultralytics exports and random weights, and the pictures to try them on."""

import json

import numpy as np
from PIL import Image

import litewebnn as lw
from support.picture_files import with_archive

SIZE = 96
NAMES = "cat", "dog", "bird"


def _cells(b, image, bias, anchors=1):
    """What a convolution gives for each anchor, as [1, anchors, numbers], with the anchors' centres and strides."""
    rng, found, centres, numbers = np.random.default_rng(4), [], [], len(bias)
    for stride in 8, 16, 32:
        weights = rng.normal(size=(anchors * numbers, 3, stride, stride)) * 2.5 / stride
        weights, biases = (b.constant(np.float32(x)) for x in (weights, bias * anchors))
        grid = b.conv2d(image - 0.45, weights, bias=biases, strides=[stride, stride])
        found.append(grid.transpose(permutation=[0, 2, 3, 1]).reshape([1, grid.size // numbers, numbers]))
        places = np.arange(stride / 2, SIZE, stride)
        centres += [(x, y, stride) for y in places for x in places for _ in range(anchors)]
    centres = np.float32(centres)
    return b.concat(found, 1), centres[:, :2], centres[:, 2:]


def _best_rows(b, boxes, scores, *more, among=9):
    """The best guess of every few, as a row of a box, a score, a class and any more numbers."""
    best = b.reduce_max(scores, axes=[2], keep_dimensions=True)
    places = b.arg_max(best.reshape([best.size // among, among]), 1) + np.arange(
        0, best.size, among, dtype=np.int32
    )
    classes = b.cast(b.arg_max(scores, 2, keep_dimensions=True), "float32")
    return b.concat([boxes, best, classes, *more], 2).gather(places, axis=1)


def _keypoints(b, numbers, each, centres, strides, scale):
    """Each point's x and y from its offset in strides, and any visibility."""
    cells = len(centres)
    offsets, *logits = b.split(
        numbers.reshape([cells, numbers.shape[2] // each, each]), [2, 1][: each - 1], axis=2
    )
    points = (offsets * strides[..., None] + centres[:, None]) * scale
    return b.concat([points, *map(b.sigmoid, logits)], 2).reshape(numbers.shape)


def _maps(b, image, count, is_planar):
    """Smooth maps at a quarter of the picture's size."""
    weights = b.constant(np.float32(np.random.default_rng(5).normal(size=(count, 3, 1, 1))))
    maps = b.conv2d(b.average_pool2d(image - 0.45, window_dimensions=[4, 4], strides=[4, 4]), weights)
    return maps if is_planar else maps.transpose(permutation=[0, 2, 3, 1])


def built(family, *, units="fractions", is_planar=False, classes=3, extras=0, keypoints=None, prototypes=0):
    """`extras` are bare numbers for each candidate, such as an angle. `keypoints` is a count and a width."""
    b = lw.GraphBuilder()
    image = b.input("images", [1, 3, SIZE, SIZE] if is_planar else [1, SIZE, SIZE, 3])
    image = image if is_planar else image.transpose(permutation=[0, 3, 1, 2])
    if family == "classifier":
        logits = b.reduce_mean(_cells(b, image, [0] * classes)[0], axes=[1])
        return b.build({"y": (logits * 4).softmax(1)})
    if family == "depth":
        return b.build({"y": b.resample2d(_maps(b, image, 1, True).exp(), scales=[4, 4], mode="linear")})
    is_v5, extras = (
        family == "yolov5",
        extras or prototypes or (keypoints[0] * keypoints[1] if keypoints else 0),
    )
    cells, centres, strides = _cells(
        b, image, [1] * (4 + is_v5) + [-3] * classes + [0] * extras, 3 if is_v5 else 1
    )
    before, after, logits, *more = b.split(cells, [2, 2, is_v5 + classes, *[extras] * bool(extras)], axis=2)
    scale = np.float32(1 / SIZE if units == "fractions" else 1)
    low, high = (centres - before.abs() * strides * 2) * scale, (centres + after.abs() * strides * 2) * scale
    corners, centred = b.concat([low, high], 2), b.concat([(low + high) / 2, high - low], 2)
    scores = b.sigmoid(logits)
    if keypoints:
        more = [_keypoints(b, *more, keypoints[1], centres, strides, scale)]
    if family == "end_to_end":
        y = _best_rows(b, corners, scores, *more, among=3 if more else 9)
    elif family == "rtdetr":
        y = _best_rows(b, b.concat([(low + high) / 2, high - low + 0.05], 2), scores)
    else:
        y = b.concat([centred, scores, *more], 2)
        y = y if is_v5 else y.transpose(permutation=[0, 2, 1])
    return b.build({"y": y} | ({"prototypes": _maps(b, image, prototypes, is_planar)} if prototypes else {}))


def exported(model, names=NAMES, **record):
    """The file, with the record that Ultralytics packs into it."""
    usual = {"author": "Ultralytics", "version": "8.4.190", "task": "detect", "stride": 32, "batch": 1}
    record = usual | {"imgsz": [SIZE, SIZE], "names": dict(enumerate(names))} | record
    return with_archive(model.to_bytes(), {"metadata.json": json.dumps(record)})


# The `ultralytics` package has run all of these.
FILES = {
    "yolov8": lambda: exported(built("yolov8")),
    "end_to_end": lambda: exported(built("end_to_end"), end2end=True),
    "end_to_end_planar": lambda: exported(built("end_to_end", units="pixels", is_planar=True), end2end=True),
    "rtdetr": lambda: exported(built("rtdetr", is_planar=True), head="RTDETRDecoder"),
    "classifier": lambda: exported(built("classifier"), task="classify"),
}
_PLANAR_ROWS = {"family": "end_to_end", "units": "pixels", "is_planar": True}
POSES = {
    "pose": lambda: exported(built("yolov8", classes=1, keypoints=(17, 3)), ["person"], **_pose(17, 3)),
    "pose_of_two_numbers": lambda: exported(built("yolov8", keypoints=(4, 2)), **_pose(4, 2)),
    "pose_end_to_end": lambda: exported(built(**_PLANAR_ROWS, keypoints=(5, 3)), end2end=True, **_pose(5, 3)),
}
MASKS = {
    "segment": lambda: exported(built("yolov8", prototypes=32), task="segment"),
    "segment_end_to_end": lambda: exported(
        built(**_PLANAR_ROWS, prototypes=32), end2end=True, task="segment"
    ),
}
DEPTHS = {"depth": lambda: exported(built("depth", is_planar=True), ["depth"], task="depth")}
OF_OTHER_KINDS = POSES | MASKS | DEPTHS


def _pose(*shape):
    return {"task": "pose", "kpt_shape": shape}


def pictures(shared, is_stretched=False):
    """Each shrinks by whole factors, so that rounding breaks no tie. A letterbox's second bar gets an odd pixel."""
    coffee = np.asarray(Image.open(shared / "inputs/coffee.png").convert("RGB"))
    wide = coffee[:288, :480] if is_stretched else coffee[100:259, 150:438]
    return {"wide": wide, "tall": wide.transpose(1, 0, 2)}

"""Each family of detectors: how to know it by its shapes, and how to read its outputs."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from litewebnn.errors import LiteRtError
from litewebnn.graph import Array
from litewebnn.io.ranges import Range
from litewebnn.model import Model
from litewebnn.tasks import boxes
from litewebnn.tasks.boxes import Guesses
from litewebnn.tasks.ports import is_real, picture_size
from litewebnn.tasks.scores import scale_of, sigmoid
from litewebnn.tflite import anchors as stored_anchors

Size = tuple[int, int]

_GRIDS = [{8: 2, 16: 6}, {4: 1}, {16: 2, 32: 6}, {8: 2, 16: 2, 32: 6}]
"""MediaPipe's layouts of anchors: for each stride, how many there are in a cell."""
_SUBJECTS: dict[int, tuple[str, Range]] = {
    16: ("face", (-1, 1)),
    18: ("palm", (0, 1)),
    12: ("person", (-1, 1)),
}
"""By the numbers in each of its guesses, what one of MediaPipe's detectors finds, and its range."""
_SSD_GRIDS = {16: 3, 32: 6, 64: 6, 128: 6, 256: 6, 512: 6}
_YOLO_GREY, _YOLO_OVERLAP = 114, 0.45


class Decoder(NamedTuple):
    read: Callable[[list[Array], float], Guesses]
    """From the outputs and a threshold, the guesses that count, from 0 to 1 across the input."""
    threshold: float
    padding: int | None = None
    """The grey level around a picture that keeps its proportions. With none, it is stretched."""
    range: Range | None = None
    classes: int | None = None
    subject: str | None = None
    """The one class, where the family tells it."""
    is_gapless: bool = False
    """Whether it leaves out the numbers that COCO doesn't use."""
    is_smooth: bool = True
    """As for `Picture.crop`."""


def decoder_for(model: Model) -> Decoder | None:
    size = picture_size(model)
    families = _ssd, _with_own_anchors, _mediapipe, _raw_ssd, _rows, _yolo
    return size and next(filter(None, (family(model, size) for family in families)), None)


def _ssd(model: Model, size: Size) -> Decoder | None:
    """The operator's boxes, classes, scores and count. TensorFlow 2 puts them in another order, with scores first."""
    shapes = [info.shape for info in model.outputs]
    if sorted(map(len, shapes)) != [1, 2, 2, 3] or max(shapes, key=len)[2] != 4:
        return None
    by_rank = sorted(range(4), key=lambda i: len(shapes[i]))

    def read(outputs: list[Array], threshold: float) -> Guesses:
        count, classes, scores, corners = (outputs[i][0] for i in by_rank)
        is_whole = [bool((row == np.round(row)).all()) for row in (classes, scores)]
        if is_whole[1] if is_whole[0] != is_whole[1] else by_rank[3] != 0:
            classes, scores = scores, classes
        guesses = Guesses(corners.reshape(-1, 2, 2)[..., ::-1], scores, classes)
        return guesses.only(np.arange(len(scores)) < count).best(threshold)

    return Decoder(read, 0.35)


def _with_own_anchors(model: Model, size: Size) -> Decoder | None:
    """MediaPipe's object detectors: for each anchor in the metadata, a box's y, x, height and width, and scores."""
    shapes = [info.shape for info in model.outputs]
    is_shaped = (
        [*map(len, shapes)] == [3, 3] and shapes[0][:2] == shapes[1][:2] and 4 in (shapes[0][2], shapes[1][2])
    )
    if not is_shaped or not model.file or stored_anchors.NAME.encode() not in model.file:
        return None
    scored = int(shapes[0][2] == 4 and not (shapes[1][2] == 4 and model.outputs[0].labels))
    stored = cache(
        partial(stored_anchors.read, model.file)
    )  # there are thousands, so not just to tell the kind

    def read(outputs: list[Array], threshold: float) -> Guesses:
        (anchors, how), scores, offsets = stored(), outputs[scored][0], outputs[1 - scored][0]
        if len(anchors) != len(offsets):
            raise LiteRtError(f"the model makes {len(offsets)} guesses, but has {len(anchors)} anchors")
        best = sigmoid(scores.max(axis=1)) if how.sigmoid_score else scores.max(axis=1)
        kept = np.flatnonzero(best >= threshold)
        scales = how.y_scale, how.x_scale, how.h_scale, how.w_scale
        corners = _moved(anchors[kept], offsets[kept] / scales, how.apply_exponential_on_box_size)
        guesses = Guesses(corners, best[kept], scores[kept].argmax(axis=1)).best(threshold)
        return guesses.only(boxes.firsts(guesses, 0.3))

    return Decoder(read, 0.35, classes=shapes[scored][2], is_smooth=False)


def _moved(anchors: Array, steps: Array, is_exponential: bool = True) -> Array:
    """The corners of anchors of x, y, width and height, after steps of y, x, height and width."""
    sizes, growths = anchors[:, 2:], steps[:, [3, 2]]
    centres = anchors[:, :2] + steps[:, [1, 0]] * sizes
    return boxes.corners(centres, sizes * (np.exp(growths) if is_exponential else growths))


def _mediapipe(model: Model, size: Size) -> Decoder | None:
    """For each anchor, a logit, and a box and some points as offsets in pixels."""
    shapes = sorted(info.shape for info in model.outputs)
    if [*map(len, shapes)] != [3, 3] or shapes[0] != (1, shapes[1][1], 1) or shapes[1][2] not in _SUBJECTS:
        return None
    _, count, numbers = shapes[1]
    anchors = next((found for grids in _GRIDS if len(found := _anchors(size, grids)) == count), None)
    if anchors is None:
        return None

    def read(outputs: list[Array], threshold: float) -> Guesses:
        logits, offsets = sorted(outputs, key=np.size)
        scores = sigmoid(logits.ravel())
        kept = np.flatnonzero(scores >= threshold)
        steps, origins = offsets.reshape(count, -1, 2)[kept] / size, anchors[kept, None]
        points = np.concatenate([boxes.corners(steps[:, 0], steps[:, 1]), steps[:, 2:]], axis=1) + origins
        return boxes.blended(Guesses(points, scores[kept], kept * 0).best(threshold), 0.3)

    subject, range = _SUBJECTS[numbers]
    return Decoder(read, 0.5, 0, range, 1, subject, is_smooth=False)


def _anchors(size: Size, grids: dict[int, int]) -> Array:
    """Their centres, from 0 to 1."""
    found = []
    for stride, each in grids.items():
        xs, ys = ((np.arange(cells) + 0.5) / cells for cells in (-(-side // stride) for side in size))
        found.append(np.stack(np.meshgrid(xs, ys), axis=2).reshape(-1, 2).repeat(each, axis=0))
    return np.concatenate(found)


def _raw_ssd(model: Model, size: Size) -> Decoder | None:
    """TensorFlow's SSD with no operator at its end: for each anchor, a box, and logits of which the first is unused."""
    shapes = [info.shape for info in model.outputs]
    if [*map(len, shapes)] != [3, 3] or shapes[0][:2] != shapes[1][:2]:
        return None
    widths = [shape[2] for shape in shapes]
    anchors = np.hstack([_anchors(size, _SSD_GRIDS), _ssd_sides(size)])
    if 4 not in widths or min(widths) < 2 or shapes[0][:2] != (1, len(anchors)):
        return None
    first = widths.index(4)

    def read(outputs: list[Array], threshold: float) -> Guesses:
        logits = outputs[1 - first][0, :, 1:]
        scores = sigmoid(logits.max(axis=1))
        kept = np.flatnonzero(scores >= threshold)
        corners = _moved(anchors[kept], outputs[first][0, kept] / (10, 10, 5, 5))
        guesses = Guesses(corners, scores[kept], logits[kept].argmax(axis=1)).best(threshold)
        return guesses.only(boxes.firsts(guesses, 0.5))

    return Decoder(read, 0.35, range=(-1, 1))


def _ssd_sides(size: Size) -> Array:
    """The width and the height of each anchor, from a scale and a ratio. The finest grid has fewer and smaller ones."""
    scales, found = [*np.linspace(0.2, 0.95, len(_SSD_GRIDS)), 1], list[tuple[float, float]]()
    for stride, scale, coarser in zip(_SSD_GRIDS, scales, scales[1:]):
        usual = [*((scale, ratio) for ratio in (1, 2, 1 / 2, 3, 1 / 3)), ((scale * coarser) ** 0.5, 1)]
        cell = usual if found else [(0.1, 1), *usual[1:3]]
        cells = len(_anchors(size, {stride: 1}))
        found += [(side * ratio**0.5, side / ratio**0.5) for side, ratio in cell] * cells
    return np.array(found)


def _rows(model: Model, size: Size) -> Decoder | None:
    """Ultralytics' end-to-end YOLO, with a row for each thing: its corners, its score and its class."""
    if len(model.outputs) != 1 or not is_real(info := model.outputs[0]):
        return None
    if len(info.shape) != 3 or info.shape[::2] != (1, 6):
        return None

    def read(outputs: list[Array], threshold: float) -> Guesses:
        rows = outputs[0][0]
        guesses = Guesses(rows[:, :4].reshape(-1, 2, 2), rows[:, 4], rows[:, 5])
        return _fractions(guesses.best(threshold), size)

    return Decoder(read, 0.25, _YOLO_GREY, (0, 1), is_gapless=True)


def _yolo(model: Model, size: Size) -> Decoder | None:
    """Ultralytics' raw [1, 4 + classes, N], or YOLOv5's [1, N, 5 + classes], which has a score for any class too."""
    if len(model.outputs) != 1 or not is_real(info := model.outputs[0]) or len(info.shape) != 3:
        return None
    batch, first, second = info.shape
    cells = len(_anchors(size, {8: 1, 16: 1, 32: 1}))
    is_v5 = first == 3 * cells and second > 5
    classes = second - 5 if is_v5 else first - 4
    is_likely = (
        is_v5 or second == cells or (second > first and (second, first) != size and not scale_of(model, 0))
    )
    if batch != 1 or classes < 1 or not (len(info.labels) == classes if info.labels else is_likely):
        return None

    def read(outputs: list[Array], threshold: float) -> Guesses:
        columns = outputs[0][0].T if is_v5 else outputs[0][0]
        scores = columns[-classes:].max(axis=0) * (columns[4] if is_v5 else 1)
        kept = np.flatnonzero(scores >= threshold)
        rows = columns[:, kept].T
        corners, numbers = boxes.corners(rows[:, :2], rows[:, 2:4]), rows[:, -classes:].argmax(axis=1)
        guesses = _fractions(Guesses(corners, scores[kept], numbers).best(threshold), size)
        return guesses.only(boxes.firsts(guesses, _YOLO_OVERLAP))

    return Decoder(read, 0.25, _YOLO_GREY, (0, 1), classes)


def _fractions(guesses: Guesses, size: Size) -> Guesses:
    """Some exports give boxes from 0 to 1, and some in pixels."""
    return guesses._replace(points=guesses.points / size) if guesses.points.max(initial=0) > 2 else guesses

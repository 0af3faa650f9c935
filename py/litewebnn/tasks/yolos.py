"""Ultralytics' families of detectors: how to tell them apart, and how to read their outputs.

- "yolov8" gives [1, 4 + classes, N]: a centre, a size, and a score for each class. So do YOLOv9, YOLO11 and later.
- "yolov5" gives [1, N, 5 + classes], with a score for there being anything at all before those of the classes.
- "end_to_end" gives [1, N, 6], a row for each thing: two corners, a score and a class.
- "rtdetr" gives such rows with a centre and a size. Its older exports have a score for each class.

A head for poses, masks or rotated boxes has more numbers after these, its extras: keypoints, the weights of the
prototypes of masks that a second output has, or an angle.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.errors import ArgumentError
from litewebnn.graph import Array, Operand
from litewebnn.io.numbering import fitted
from litewebnn.io.options import spelled
from litewebnn.io.ultralytics import is_signed, record_in
from litewebnn.model import Model
from litewebnn.tasks import boxes, clues
from litewebnn.tasks.boxes import Candidates
from litewebnn.tasks.decoder import Decoder, Size, cell_centres
from litewebnn.tasks.feeds.picture import Fit
from litewebnn.tasks.labels import classes_of_rows
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.ports import is_real, picture_size
from litewebnn.tasks.spec import Basis, Fact, Reading, option

FAMILIES = "yolov5", "yolov8", "end_to_end", "rtdetr"

POSES = "yolo_pose"
"""The family of landmarks that any of them has if its head gives keypoints."""

_OVERLAPS = {"yolov5": 0.45, "yolov8": 0.7}
_FIRST_CLASS = {"yolov5": 5, "yolov8": 4, "rtdetr": 4}
"""Where the scores of the classes start among a candidate's numbers."""
_LETTERBOX, _STRETCH = Fit("letterbox", 114, "centre"), Fit(sampling="centre")
_STRIDES = (8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32)
"""The grids of the usual head, and of the P6, P2 and tiny ones."""
_OTHER_TASKS = {"pose": "landmarks", "segment": "instances", "obb": "rotated boxes"}
"""A record's tasks whose heads give more than boxes, each with its kind."""
COCO_KEYPOINTS = 17, 3
"""How many points a person has, and how many numbers each has: x, y and its visibility."""
_COCO_EXTRAS = prod(COCO_KEYPOINTS)
_SLACK = 0.03
"""How far quantization may move a number of a head at rest."""


def readings(parts: Parts) -> list[Reading]:
    """What a model may be, if it gives a table of candidates."""
    model = parts.model
    size, output = picture_size(model), _output_of(model)
    if not size or output is None:
        return []
    record, shape = record_in(model.files), model.outputs[output].shape
    if family := _recorded_family(record, shape, len(model.labels or ())):
        kind = _OTHER_TASKS.get(str(record.get("task")), "instances" if len(model.outputs) > 1 else None)
        return _of_head(kind, family, Basis.METADATA, "Ultralytics' record in the file says so")
    rest = clues.at_rest(model, output)
    from_graph = [] if rest is None else _of_graph(rest[0], size, has_prototypes=len(model.outputs) > 1)
    return from_graph or _of_shapes(parts, size, shape, rest)


def _output_of(model: Model) -> int | None:
    """The place of the table of candidates. The only other output may be the prototypes of masks."""
    ranks = [len(info.shape) for info in model.outputs]
    if sorted(ranks) not in ([3], [3, 4]):
        return None
    info = model.outputs[ranks.index(3)]
    return ranks.index(3) if is_real(info) and info.shape[0] == 1 and max(info.shape) > 4 else None


def _of_head(kind: str | None, family: str, basis: Basis, evidence: str) -> list[Reading]:
    """The readings of a head of a `family`. `kind` is what it gives if that is more than boxes."""
    if not kind:
        return [Reading("detection", family, basis, evidence)]
    boxes_alone = Reading("detection", family, Basis.DEFAULT, "its boxes alone are read")
    whole = Reading(kind, POSES if kind == "landmarks" else None, basis, evidence)
    return [whole] if kind == "rotated boxes" else [whole, boxes_alone]


def _recorded_family(record: dict[Any, Any], shape: tuple[int, ...], classes: int) -> str | None:
    _, rows, columns = shape
    if not record or str(record.get("task", "detect")) not in ("detect", *_OTHER_TASKS):
        return None
    if not is_signed(record):
        return "yolov5" if columns >= 5 + classes and rows > columns else None
    described = f"{record.get('head')} {record.get('description')}".lower().replace("-", "")
    arguments = record.get("args")
    if "rtdetr" in described:
        return "rtdetr"
    if record.get("end2end") or (isinstance(arguments, dict) and arguments.get("nms")):
        return "end_to_end"
    if record.get("task") in _OTHER_TASKS:
        return "yolov8" if rows < columns else "end_to_end"
    return "yolov8" if rows == 4 + classes else None


def _of_graph(rest: Array, size: Size, has_prototypes: bool) -> list[Reading]:
    """The readings of a head that decodes its boxes and then has sigmoids, as its values at rest show."""
    is_by_cell = _has_a_row_for_each_cell(rest.shape, size)
    is_v5 = rest.shape[0] > rest.shape[1] and not is_by_cell
    family, numbers = "yolov5" if is_v5 else "yolov8", rest.T if is_v5 or is_by_cell else rest
    scores = _count_of_sigmoids(numbers)
    if not scores:
        return []
    if not numbers[:4].any():
        return [Reading("grid", None, Basis.GRAPH, "its boxes come straight from a convolution")]
    extras = len(numbers) - 4 - scores
    has_grid = np.ptp(numbers[0]) > 0
    has_class_number = scores == 1 and (is_v5 or (is_by_cell and extras == 1))  # as a row for each thing has
    if not has_grid or has_class_number:
        return []
    if is_by_cell and numbers[2:4].min() > _SLACK:  # YOLOv8's boxes grow from a point
        return [Reading("yolox", None, Basis.GRAPH, "each cell of its grids has one anchor, of some size")]
    kind = "instances" if has_prototypes else "rotated boxes" if extras == 1 else "poses" if extras else None
    if kind == "poses" and keypoints_at_rest(numbers[-extras:]):
        kind = "landmarks"
    more = f", and {extras} more numbers" if extras else ""
    return _of_head(kind, family, Basis.GRAPH, f"its output joins boxes on a grid, {scores} sigmoids{more}")


def keypoints_at_rest(extras: Array) -> tuple[int, int] | None:
    """How many keypoints a head's extras are, and how many numbers each has. Each x and y then lies on the grid."""
    has_visibility = len(extras) > 2 and (np.abs(extras[2] - 0.5) < _SLACK).all()
    each = 3 if has_visibility else 2
    if len(extras) % each:
        return None
    points = extras.reshape(len(extras) // each, each, -1)
    is_on_grid = np.ptp(points[0, 0]) > 0 and np.allclose(points, points[0], rtol=_SLACK, atol=_SLACK)
    return (len(points), each) if is_on_grid else None


def _counts_of_cells(size: Size) -> list[int]:
    return [len(cell_centres(size, dict.fromkeys(strides, 1))) for strides in _STRIDES]


def _has_a_row_for_each_cell(shape: tuple[int, ...], size: Size) -> bool:
    """YOLOX's output has, and so has a YOLOv8's that its converter transposed."""
    cells = _counts_of_cells(size)
    return shape[-2] in cells and shape[-1] not in cells


def _has_a_row_for_each_label(parts: Parts, shape: tuple[int, ...]) -> bool:
    """Whether the labels are as many as the rows after a box's four, as in a YOLOv8's output."""
    labels, (_, rows, columns) = parts.labels or parts.model.labels, shape
    return bool(labels and rows - 4 < columns and fitted(labels, rows - 4))


def _shows_boxes(numbers: Array) -> bool:
    """Whether a head at rest has boxes of some size in several places, and the same scores for all of them."""
    has_boxes = len(numbers) < numbers.shape[1] and np.ptp(numbers[0]) > 0 and numbers[2:4].min() > 0
    return bool(has_boxes and np.ptp(numbers[4:]) == 0)


def _count_of_sigmoids(numbers: Array) -> int:
    """How many of the rows after a box's four come from a sigmoid, and so are 0.5 at rest."""
    is_half = (np.abs(numbers[4:] - 0.5) < _SLACK).all(axis=1)
    return int(np.cumprod(is_half).sum())


def _of_shapes(parts: Parts, size: Size, shape: tuple[int, ...], rest: Array | None) -> list[Reading]:
    _, rows, columns = shape
    cells = _counts_of_cells(size)
    kind = "instances" if len(parts.model.outputs) > 1 else None
    if rows in (3 * count for count in cells) and columns > 5:
        return _of_head(
            kind, "yolov5", Basis.SHAPES, f"its {rows} rows are 3 for each cell of a YOLO's grids"
        )
    is_labelled = _has_a_row_for_each_label(parts, shape)
    if rows > 4 and (columns in cells or is_labelled or (rest is not None and _shows_boxes(rest[0]))):
        found = _of_head(kind, "yolov8", Basis.SHAPES, f"it gives a box and {rows - 4} scores for each cell")
        if rows == 5 + _COCO_EXTRAS and not kind and not is_labelled:
            found.append(Reading("landmarks", POSES, Basis.SHAPES, "they may be one score and 17 keypoints"))
        elif rest is not None and rest[0, 4:].max() > 1 + _SLACK and not kind:
            found.append(Reading("poses", None, Basis.SHAPES, "some pass 1, as keypoints in pixels do"))
        return found
    if kind or columns != 6:
        return _of_rows_with_extras(parts.model, columns - 6, rest)
    corners = Reading(
        "detection", "end_to_end", Basis.SHAPES, "its rows may be two corners, a score and a class"
    )
    centres = Reading(
        "detection", "rtdetr", Basis.SHAPES, "its rows may be a centre, a size, a score and a class"
    )
    if rest is None:
        return [corners] if record_in(parts.model.files) else [corners, centres]
    if (rest[..., 5] % 1).max() > _SLACK:  # so it isn't a class's number
        return []
    sized = rest[0, (rest[0, :, 2:4] > 0).all(axis=1)]
    if (
        sized[:, 2:4] >= sized[:, :2] - _SLACK
    ).all():  # a size is often less than its centre, but a far corner never
        return [corners._replace(basis=Basis.GRAPH, evidence="its rows are two corners, a score and a class")]
    return [corners, centres]


def _of_rows_with_extras(model: Model, extras: int, rest: Array | None) -> list[Reading]:
    """The readings of an end-to-end head that gives each thing's weights of prototypes, or COCO's keypoints."""
    prototypes = prototypes_of(model)
    has_class_number = rest is None or (extras > 0 and (rest[..., 5] % 1).max() <= _SLACK)
    if not has_class_number or extras != (prototypes.channels if prototypes else _COCO_EXTRAS):
        return []
    kind, what = ("instances", "a weight for each prototype") if prototypes else ("landmarks", "17 keypoints")
    return _of_head(kind, "end_to_end", Basis.SHAPES, f"its rows are a box, a score, a class and {what}")


class Prototypes(NamedTuple):
    """The output whose channels, each with a thing's weight for it, add up to the logits of that thing's mask."""

    output: int
    is_planar: bool
    channels: int
    width: int
    height: int


def prototypes_of(model: Model) -> Prototypes | None:
    """A map with the input's proportions, beside the table of candidates."""
    size, table = picture_size(model), _output_of(model)
    if not size or table is None or len(model.outputs) < 2:
        return None
    _, *sides = model.outputs[1 - table].shape
    layouts = Prototypes(1 - table, False, *sides[::-1]), Prototypes(1 - table, True, sides[0], *sides[:0:-1])
    fitting = [each for each in layouts if each.width * size[1] == each.height * size[0]]
    # Where both layouts fit, as with 32 prototypes of 32 by 32, it is the input's.
    return max(fitting, key=lambda each: each.is_planar == _is_planar(model), default=None)


def _is_planar(model: Model) -> bool:
    return model.inputs[0].shape[1] <= 4


class Head(NamedTuple):
    """A model's table of candidates, each of which has `width` numbers. `size` is that of the model's input.

    `rest` has the table's values at rest, with a row for each of the numbers.
    """

    family: str
    size: Size
    output: int
    is_by_column: bool
    width: int
    rest: Array | None

    @classmethod
    def of(cls, parts: Parts, family: str, size: Size) -> "Head | None":
        if (output := _output_of(parts.model)) is None:
            return None
        shape, rest = parts.model.outputs[output].shape, clues.at_rest(parts.model, output)
        is_transposed = _has_a_row_for_each_cell(shape, size) and not _has_a_row_for_each_label(parts, shape)
        is_by_column = family == "yolov8" and not is_transposed
        rest = None if rest is None else rest[0] if is_by_column else rest[0].T
        return cls(family, size, output, is_by_column, shape[1 if is_by_column else 2], rest)

    @classmethod
    def with_extras(cls, parts: Parts) -> "Head | None":
        """The head of a model of poses or of masks, in the family that its boxes alone would be read as."""
        family = next((each.family for each in readings(parts) if each.kind == "detection"), None)
        size = picture_size(parts.model)
        return cls.of(parts, family, size) if family and size else None

    @property
    def sigmoids(self) -> int:
        """How many numbers after the box are known to be scores."""
        return 0 if self.rest is None else _count_of_sigmoids(self.rest)

    def extras(self, outputs: list[Operand], places: Operand, count: int) -> Operand:
        """A row of the last `count` numbers of the candidate at each of the places."""
        chosen = ops.item(outputs[self.output], 0).gather(places, axis=int(self.is_by_column))
        return boxes.columns(
            ops.transpose(chosen) if self.is_by_column else chosen, self.width - count, count
        )


def decoder(parts: Parts, head: Head, extras: int = 0) -> Decoder | None:
    """The way to read a head's boxes, if its shapes allow that. `extras` is their count, if it is known."""
    model, (family, size, output, is_by_column, width, rest) = parts.model, head
    if prototypes := prototypes_of(model):
        extras = prototypes.channels
    classes = _count_of_classes(model, head, extras)
    first = _FIRST_CLASS.get(family, 4)
    if width - extras < (6 if classes is None else first + max(classes, 1)):
        return None
    units = _units(parts, family, output, rest)
    stated = _scores(parts, None if rest is None else rest[4 : first + (classes or 1)])
    scale = size if units.value == "pixels" else (1, 1)
    axis = 0 if is_by_column else 1
    """The axis of a candidate's numbers."""

    def squashed(scores: Operand) -> Operand:
        return scores.sigmoid() if stated.value == "sigmoid" else scores

    def read(outputs: list[Operand]) -> Candidates:
        table = ops.item(outputs[output], 0)

        def number(place: int) -> Operand:
            return table.gather(place, axis=axis)

        if classes is None:
            scores, chosen = squashed(number(4)), boxes.class_numbers(number(5))
        else:
            each = ops.cut(table, axis, first, classes)
            scores, chosen = squashed(each.reduce_max(axes=[axis])), each.arg_max(axis)
        if family == "yolov5":
            scores = scores * squashed(number(4))
        numbers = ops.cut(table, axis, 0, 4)
        numbers = (ops.transpose(numbers) if is_by_column else numbers) / (scale * 2)
        corners = numbers if family == "end_to_end" else boxes.corners(*ops.split(numbers, 2, axis=1))
        return Candidates(corners, scores, chosen)

    return Decoder(
        read,
        threshold=0.25,
        overlap=_OVERLAPS.get(family, 1),
        fit=_STRETCH if family == "rtdetr" else _LETTERBOX,
        range=(0, 1),
        classes=classes or classes_of_rows(model),
        numbering="yolo",
        facts={"boxes": units, "scores": stated},
    )


def _count_of_classes(model: Model, head: Head, extras: int) -> int | None:
    """How many of a candidate's numbers score classes, or None if it has one score and a class's number."""
    if head.family == "end_to_end" or (head.family == "rtdetr" and head.width == 6 and head.sigmoids < 2):
        return None
    first = _FIRST_CLASS[head.family]
    if model.labels and record_in(model.files):
        return len(model.labels)
    return head.sigmoids + 4 - first if head.sigmoids and not extras else head.width - first - extras


def _scores(parts: Parts, at_rest: Array | None) -> Fact:
    """What a YOLO's scores are. Some exports leave out its last sigmoids, and logits are 0 at rest."""
    if parts.scores not in (None, "sigmoid", "probabilities"):
        raise ArgumentError(
            f"""a YOLO's {spelled("scores")} must be "sigmoid" or "probabilities", not {parts.scores!r:.60}"""
        )
    if at_rest is not None and at_rest.any() and clues.are_probabilities((at_rest.min(), at_rest.max())):
        return Fact("probabilities", Basis.GRAPH, "its head gives them between 0 and 1")
    return option("scores", parts.scores) or Fact(
        "probabilities", Basis.DEFAULT, "as a YOLO's head gives them"
    )


def _units(parts: Parts, family: str, output: int, rest: Array | None) -> Fact:
    """Whether the boxes are in pixels or in fractions of the input. Exporters have done both."""
    if parts.boxes not in (None, "pixels", "fractions"):
        raise ArgumentError(f'{spelled("boxes")} must be "pixels" or "fractions", not {parts.boxes!r:.60}')
    if passed := option("boxes", parts.boxes):
        return passed
    if rest is not None and rest[:4].any():
        reach = float(rest[: 4 if family == "end_to_end" else 2].max())
        units = "fractions" if clues.are_fractions((0, reach)) else "pixels"
        return Fact(units, Basis.GRAPH, f"its head's grid reaches {reach:.3g}")
    model = parts.model
    if clues.are_fractions(clues.bounds_of(model, output)):
        return Fact("fractions", Basis.GRAPH, "its output can't hold numbers as large as pixels")
    if not record_in(model.files):
        raise ArgumentError(
            f"the file doesn't tell the units of its boxes. Pass {spelled('boxes', 'fractions')} if they go from"
            f" 0 to 1, or {spelled('boxes', 'pixels')}"
        )
    # Only the exports by way of litert-torch are planar.
    units = "pixels" if family == "end_to_end" and _is_planar(model) else "fractions"
    return Fact(units, Basis.METADATA, "as Ultralytics exports them")

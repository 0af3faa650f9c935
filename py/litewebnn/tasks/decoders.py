"""TensorFlow's and MediaPipe's families of detectors: how to know each, and how to read its outputs."""

import numpy as np

from litewebnn import ops
from litewebnn.errors import LiteRtError
from litewebnn.graph import Array, Operand, constant
from litewebnn.model import Model
from litewebnn.tasks import boxes, clues, yolos
from litewebnn.tasks.boxes import Candidates, columns
from litewebnn.tasks.decoder import Decoder, Size, cell_centres
from litewebnn.tasks.feeds.picture import Fit
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.ports import picture_size
from litewebnn.tasks.scores import as_probabilities, scores_of
from litewebnn.tasks.spec import Basis, Fact, Reading

_GRIDS = [{8: 2, 16: 6}, {4: 1}, {16: 2, 32: 6}, {8: 2, 16: 2, 32: 6}]
"""MediaPipe's layouts of anchors: for each stride, how many there are in a cell."""
_SUBJECTS = {16: "face", 18: "palm", 12: "person"}
"""The subject of each of MediaPipe's detectors, by how many numbers a candidate has."""
_LATER_PALMS = 192, 192
"""The input size of the detectors of palms since 2021. They take pixels from 0 to 1, and all others from -1 to 1."""
_SHORT_RANGE = 128
"""The side of the input of the detector for faces near the camera."""
_SHORT_RANGE_TILES, _FULL_RANGE_TILES = 8, 6
_SSD_GRIDS = {16: 3, 32: 6, 64: 6, 128: 6, 256: 6, 512: 6}
_SSD_ROLES = "boxes", "classes", "scores", "count"
"""The outputs of TFLite_Detection_PostProcess in their order, which TensorFlow 1 keeps."""
_SSD_ORDERS = _SSD_ROLES, ("scores", "boxes", "count", "classes")
"""The orders of TensorFlow 1 and 2."""


def readings(parts: Parts) -> list[Reading]:
    """What the model may be, among detectors and what resembles them."""
    found = (decoder(parts, family) for family in _MAKERS)
    return [*(each.reading for each in found if each and each.reading), *yolos.readings(parts)]


def decoder(parts: Parts, family: str) -> Decoder | None:
    """The way to read the model as one of a family, if its shapes allow that."""
    if not (size := picture_size(parts.model)):
        return None
    if family in _MAKERS:
        return _MAKERS[family](parts, size)
    head = yolos.Head.of(parts, family, size) if family in yolos.FAMILIES else None
    return head and yolos.decoder(parts, head)


def decoder_for(model: Model) -> Decoder | None:
    """The decoder of the family that has the strongest evidence, for its range and its subject."""
    parts = Parts((model,), model.files, boxes="fractions")
    best = max(readings(parts), key=lambda reading: reading.basis, default=None)
    return decoder(parts, best.family) if best and best.family else None


def _ssd(parts: Parts, size: Size) -> Decoder | None:
    """A detector that ends in its own suppression, and gives boxes, classes, scores and a count."""
    shapes = [info.shape for info in parts.model.outputs]
    if sorted(map(len, shapes)) != [1, 2, 2, 3] or max(shapes, key=len)[2] != 4:
        return None
    if not (roles := _ssd_roles(parts.model)):
        return None

    def read(outputs: list[Operand]) -> Candidates:
        corners, classes, scores, count = (
            ops.item(outputs[roles.value.index(role)], 0) for role in _SSD_ROLES
        )
        candidates = Candidates(corners.gather([1, 0, 3, 2], axis=1), scores, boxes.class_numbers(classes))
        return candidates.only(count.like(np.arange(scores.size)).lesser(count))

    reading = Reading("detection", "ssd", roles.basis, "it gives an SSD's boxes, classes, scores and count")
    return Decoder(read, 0.35, reading=reading, facts={"outputs": roles})


def _ssd_roles(model: Model) -> Fact | None:
    """What each output of an SSD is. The classes and the scores have one shape, so more than shapes must tell."""
    ranks = [len(info.shape) for info in model.outputs]
    first, second = (i for i, rank in enumerate(ranks) if rank == 2)

    def roles(scores: int) -> tuple[str, ...]:
        by_rank = {3: "boxes", 2: "classes", 1: "count"}
        return tuple("scores" if i == scores else by_rank[rank] for i, rank in enumerate(ranks))

    for i, other in (first, second), (second, first):
        source = clues.origin(clues.operand_of(model, i))
        if source and source.node and source.node.label.startswith("TFLite_Detection_PostProcess"):
            is_scores = source is source.node.outputs[_SSD_ROLES.index("scores")]
            return Fact(
                roles(i if is_scores else other), Basis.GRAPH, "as TFLite_Detection_PostProcess makes them"
            )
    named = [i for i in (first, second) if "score" in model.outputs[i].name.lower()]
    if len(named) == 1:
        return Fact(roles(*named), Basis.GRAPH, "as the outputs' names say")
    bounded = [i for i in (first, second) if clues.are_probabilities(clues.bounds_of(model, i))]
    if len(bounded) == 1:
        return Fact(roles(*bounded), Basis.GRAPH, "the graph keeps only the scores between 0 and 1")
    usual = next((roles(i) for i in (first, second) if roles(i) in _SSD_ORDERS), None)
    return Fact(usual, Basis.SHAPES, "the shapes are in TensorFlow's order") if usual else None


def _with_own_anchors(parts: Parts, size: Size) -> Decoder | None:
    """MediaPipe's object detectors: for each anchor in the metadata, a box's y, x, height and width, and scores."""
    model = parts.model
    shapes = [info.shape for info in model.outputs]
    is_shaped = (
        [*map(len, shapes)] == [3, 3] and shapes[0][:2] == shapes[1][:2] and 4 in (shapes[0][2], shapes[1][2])
    )
    if not is_shaped or not (read_anchors := model.source and model.source.anchors()):
        return None
    scored = int(shapes[0][2] == 4 and not (shapes[1][2] == 4 and model.outputs[0].labels))

    def read(outputs: list[Operand]) -> Candidates:
        anchors, scores, offsets = (
            read_anchors(),
            ops.item(outputs[scored], 0),
            ops.item(outputs[1 - scored], 0),
        )
        if len(anchors.boxes) != offsets.shape[0]:
            raise LiteRtError(
                f"the model has {len(anchors.boxes)} anchors, but {offsets.shape[0]} candidates"
            )
        best = scores.reduce_max(axes=[1])
        corners = _moved(anchors.boxes, offsets / anchors.scales, anchors.has_log_sizes)
        return Candidates(corners, best.sigmoid() if anchors.has_logits else best, scores.arg_max(1))

    return Decoder(
        read,
        threshold=0.35,
        overlap=0.3,
        suppression="across classes",
        fit=Fit(sampling="corner"),
        classes=shapes[scored][2],
        numbering=None,
        reading=Reading("detection", "mediapipe_objects", Basis.METADATA, "its metadata has anchors"),
    )


def _moved(anchors: Array, steps: Operand, is_exponential: bool = True) -> Operand:
    """The corners of anchors of x, y, width and height, after steps of y, x, height and width."""
    sizes, (shifts, growths) = anchors[:, 2:], ops.split(steps.gather([1, 0, 3, 2], axis=1), 2, axis=1)
    return boxes.corners(
        shifts * sizes + anchors[:, :2], (growths.exp() if is_exponential else growths) * sizes
    )


def _mediapipe(parts: Parts, size: Size) -> Decoder | None:
    """MediaPipe's detectors of faces, palms and people.

    Each anchor has a logit, and a box and some points as offsets in pixels.
    """
    shapes = sorted(info.shape for info in parts.model.outputs)
    if [*map(len, shapes)] != [3, 3] or shapes[0] != (1, shapes[1][1], 1) or shapes[1][2] not in _SUBJECTS:
        return None
    _, count, numbers = shapes[1]
    anchors = next((found for grids in _GRIDS if len(found := cell_centres(size, grids)) == count), None)
    if anchors is None:
        return None

    def read(outputs: list[Operand]) -> Candidates:
        logits, offsets = sorted(outputs, key=lambda y: y.size)
        # A box's corners are its centre less and plus half its size, so one matrix gives all the numbers.
        matrix = np.eye(numbers)
        matrix[:4, :4] = np.kron([[1, 1], [-0.5, 0.5]], np.eye(2))
        points = ops.item(offsets, 0) @ (matrix / np.tile(size, numbers // 2))
        origins = constant(anchors, "float32").tile([1, numbers // 2])
        return Candidates(
            points + origins, logits.reshape([count]).sigmoid(), constant(np.zeros(count), "int32")
        )

    subject = _SUBJECTS[numbers]
    tiles_for_faces = _SHORT_RANGE_TILES if max(size) <= _SHORT_RANGE else _FULL_RANGE_TILES
    evidence = f"its {count} rows of {numbers} are those of MediaPipe's detector of a {subject}"
    return Decoder(
        read,
        threshold=0.5,
        overlap=0.3,
        suppression="weighted mean",
        fit=Fit("letterbox", sampling="corner"),
        range=(0, 1) if subject == "palm" and size == _LATER_PALMS else (-1, 1),
        classes=1,
        subject=subject,
        tiles=tiles_for_faces if subject == "face" else 1,
        reading=Reading("detection", "mediapipe", Basis.SHAPES, evidence),
    )


def _raw_ssd(parts: Parts, size: Size) -> Decoder | None:
    """TensorFlow's SSD with no operator at its end: for each anchor, a box, and scores of which the first is unused."""
    shapes = [info.shape for info in parts.model.outputs]
    if [*map(len, shapes)] != [3, 3] or shapes[0][:2] != shapes[1][:2]:
        return None
    widths = [shape[2] for shape in shapes]
    anchors = np.hstack([cell_centres(size, _SSD_GRIDS), _ssd_sides(size)])
    if 4 not in widths or min(widths) < 2 or shapes[0][:2] != (1, len(anchors)):
        return None
    first = widths.index(4)
    scale = scores_of(parts, 1 - first, usual="sigmoid")

    def read(outputs: list[Operand]) -> Candidates:
        scores = as_probabilities(ops.item(outputs[1 - first], 0), scale.value)
        scores = columns(scores, 1, scores.shape[1] - 1)
        corners = _moved(anchors, ops.item(outputs[first], 0) / (10, 10, 5, 5))
        return Candidates(corners, scores.reduce_max(axes=[1]), scores.arg_max(1))

    evidence = f"its {len(anchors)} rows are as many as TensorFlow's anchors for an SSD of its size"
    return Decoder(
        read,
        threshold=0.35,
        overlap=0.6,
        range=(-1, 1),
        classes=widths[1 - first] - 1,
        reading=Reading("detection", "raw_ssd", Basis.SHAPES, evidence),
        facts={"scores": scale},
    )


def _ssd_sides(size: Size) -> Array:
    """The width and the height of each anchor, from a scale and a ratio. The finest grid has fewer and smaller ones."""
    scales, found = [*np.linspace(0.2, 0.95, len(_SSD_GRIDS)), 1], list[tuple[float, float]]()
    for stride, scale, coarser in zip(_SSD_GRIDS, scales, scales[1:]):
        usual = [*((scale, ratio) for ratio in (1, 2, 1 / 2, 3, 1 / 3)), ((scale * coarser) ** 0.5, 1)]
        cell = usual if found else [(0.1, 1), *usual[1:3]]
        cells = len(cell_centres(size, {stride: 1}))
        found += [(side * ratio**0.5, side / ratio**0.5) for side, ratio in cell] * cells
    return np.array(found)


_MAKERS = {"ssd": _ssd, "mediapipe_objects": _with_own_anchors, "mediapipe": _mediapipe, "raw_ssd": _raw_ssd}
FAMILIES = *_MAKERS, *yolos.FAMILIES

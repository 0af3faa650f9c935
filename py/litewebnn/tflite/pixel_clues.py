"""What a file with no normalization in its metadata still tells of the pixels that it wants.

A wrong answer here is silent and no answer is a question to the user, so each clue must be all but certain.
"""

import math
import re
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from litewebnn.graph import Array
from litewebnn.io import ranges
from litewebnn.io.normalization import BYTES, IMAGENET, SIGNED, UNIT, Normalization, ends_of
from litewebnn.io.pixels import axes_of
from litewebnn.tflite.file import TfliteOperator, TfliteSubgraph, TfliteTensor

_PIXEL_TYPES = {"FLOAT32", "FLOAT16", "FLOAT64", "UINT8", "INT8", "INT16"}
_KEEPING_VALUES = {"CAST", "QUANTIZE", "DEQUANTIZE", "RESHAPE", "EXPAND_DIMS", "SQUEEZE", "TRANSPOSE", "PAD"}
_KEEPING_VALUES |= {"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "REVERSE_V2", "STRIDED_SLICE", "SLICE"}
_ARITHMETIC = {"ADD", "SUB", "MUL", "DIV"}

_RESCALINGS = [
    (BYTES, (0, 255), (30, 300)),  # x / 255, x / 127.5 - 1, or by a data set's mean and deviation
    (BYTES, (90, 140), (1, 1)),  # less a data set's mean, as in Caffe
    (UNIT, (0.5, 0.5), (0.5, 0.5)),  # 2 x - 1
    (UNIT, (0.5, 0.5), (1, 1)),
    (UNIT, (0.1, 0.6), (0.15, 0.35)),  # by a data set's mean and deviation
    (UNIT, (0, 0), (1 / 255, 1 / 255)),
    (SIGNED, (-1, -1), (2, 2)),
    (SIGNED, (-1, -1), (1 / 127.5, 1 / 127.5)),
]
"""What a graph takes if it starts with (x - mean) / std, for a mean and a std between these bounds."""

_MAKERS = [
    # TF-Slim's classifiers, up to their own last layer: their trunks are retrained for other ranges too.
    (r"\b(Mobilenet|Inception|InceptionResnet)V\d/Conv", r"\b(Mobilenet|Inception)\w*V\d/Predictions/"),
    # TensorFlow's DeepLab
    (r"\bMobilenetV\d/Conv", r"\blogits/semantic/"),
    # The SSDs of TensorFlow's Object Detection API, 1 and 2. Those on a ResNet want other values.
    (r"\bFeatureExtractor/Mobile(net|Det)|\bssd_mobile_net_v\d\w*_feature_extractor/", r"BoxPredictor"),
    # Teachable Machine
    (r"\bsequential_\d+/model1/Conv1", r"\bdense_Dense\d"),
]
"""Makers whose models want -1 to 1, each by a name that it gives in the first layer and one that it gives later."""

_CALIBRATION_ERROR = 0.02


def is_picture(tensor: TfliteTensor) -> bool:
    return tensor.kind in _PIXEL_TYPES and len(axes_of(tensor.shape)) > 2


def normalization(
    subgraph: TfliteSubgraph, picture: TfliteTensor, stated: Normalization | None
) -> Normalization | None:
    """That of an input which `is_picture`. `stated` is the convention of a maker that has signed the file."""
    if picture.dtype.itemsize == 1:
        # Its integers are the pixels, but for the one usual range that differs from channel to channel.
        return stated or (IMAGENET if _by_calibration(picture) == IMAGENET else None)
    if picture.dtype.kind != "f" and not picture.quantization:
        return None
    start = [*_start(subgraph, picture)]
    unchanged = [op.outputs[0] for op in takewhile(lambda op: op.kind in _KEEPING_VALUES, start)]
    quantized = next((tensor for tensor in (picture, *unchanged) if tensor.quantization), picture)
    return (
        stated
        or _by_rescaling(subgraph, picture, start)
        or _by_calibration(quantized)
        or _by_maker(subgraph, start)
    )


def _start(subgraph: TfliteSubgraph, picture: TfliteTensor) -> Iterator[TfliteOperator]:
    """The operators that alone read the picture, one after another, up to the first that does more than rescale it."""
    readers: dict[TfliteTensor | None, list[TfliteOperator]] = {}
    for operator in subgraph.operators:
        for tensor in operator.inputs if operator.kind != "SHAPE" else ():
            readers.setdefault(tensor, []).append(operator)
    while len(found := readers.pop(picture, [])) == 1 and found[0].outputs:
        yield found[0]
        if found[0].kind not in _KEEPING_VALUES | _ARITHMETIC:
            return
        picture = found[0].outputs[0]


@np.errstate(all="ignore")
def _by_rescaling(
    subgraph: TfliteSubgraph, picture: TfliteTensor, start: list[TfliteOperator]
) -> Normalization | None:
    mean, std = np.zeros(3), np.ones(3)
    for operator in start:
        if operator.kind in _ARITHMETIC:
            if len(operator.inputs) != 2:
                return None
            is_first = operator.inputs[0] is picture
            value = _by_channel(subgraph, operator.inputs[is_first])
            if value is None or not (is_first or operator.kind in ("ADD", "MUL")):
                return None
            mean = mean + {"ADD": -value, "SUB": value}.get(operator.kind, 0) * std
            std = std * {"MUL": 1 / value, "DIV": value}.get(operator.kind, 1)
            for taken, means, stds in _RESCALINGS:
                if _within(mean, *means) and _within(std, *stds):
                    return taken
        picture = operator.outputs[0]
    return None


def _by_channel(subgraph: TfliteSubgraph, tensor: TfliteTensor | None) -> Array | None:
    """The real values of a constant that is one number or three."""
    if tensor and tensor.data is None:  # float16 weights are widened in the graph
        widenings = (op for op in subgraph.operators if op.kind == "DEQUANTIZE" and tensor in op.outputs)
        tensor = next((source for op in widenings for source in op.inputs), None)
    if (
        not tensor
        or tensor.data is None
        or math.prod(tensor.shape) not in (1, 3)
        or tensor.dtype.kind not in "fiu"
    ):
        return None
    scale, zero_point = tensor.quantization or (1, 0)
    return np.ravel((np.asarray(tensor.data, float) - zero_point) * scale)


def _within(values: Array, low: float, high: float) -> bool:
    slack = 0.01  # constants may be rounded to float16 or to 8 bits
    return bool(((low - slack * abs(low) <= values) & (values <= high + slack * abs(high))).all())


def _by_calibration(tensor: TfliteTensor) -> Normalization | None:
    """A quantized tensor holds just the values that its maker's pictures had."""
    if not tensor.quantization or tensor.dtype.kind not in "iu":
        return None
    held = ranges.held(tensor.quantization, tensor.dtype)
    is_symmetric = tensor.dtype.itemsize > 1  # it tells only the largest magnitude
    found = []
    for usual in UNIT, SIGNED, BYTES, IMAGENET:
        ends = ends_of(usual)
        ends = np.array([-1, 1]) * abs(ends).max() if is_symmetric else ends
        if abs(held - ends).max() <= _CALIBRATION_ERROR * np.ptp(ends):
            found.append(usual)
    return found[0] if len(found) == 1 else None


def _by_maker(subgraph: TfliteSubgraph, start: list[TfliteOperator]) -> Normalization | None:
    if not start or any(operator.kind in _ARITHMETIC for operator in start):
        return None
    first, later = _names(start[-1:]), _names([*subgraph.operators])
    return SIGNED if any(re.search(a, first) and re.search(b, later) for a, b in _MAKERS) else None


def _names(operators: list[TfliteOperator]) -> str:
    return " ".join(dict.fromkeys(t.name for op in operators for t in (*op.inputs, *op.outputs) if t))

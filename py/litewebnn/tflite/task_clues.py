"""Reads what only a task asks of a file: a detector's anchors and classes, a tokenizer's delimiter, a last operator."""

from collections.abc import Sequence

import numpy as np

from litewebnn.errors import LiteRtError
from litewebnn.source import Anchors
from litewebnn.tflite.converters.registry import attributes_in
from litewebnn.tflite.file import File
from litewebnn.tflite.flatbuffer import Schema
from litewebnn.tflite.metadata import subgraph_tables

_DETECTOR = "DETECTOR_METADATA"
_LAST_OPERATORS = {"SOFTMAX": "softmax", "LOGISTIC": "sigmoid", "FULLY_CONNECTED": "gemm"}


def has_anchors(file: File) -> bool:
    return _DETECTOR.encode() in bytes(file.metadata.get("TFLITE_METADATA", b""))


def anchors(file: File) -> Anchors:
    """The anchors in the metadata of one of MediaPipe's object detectors."""
    for entry in (x for table in subgraph_tables(file) for x in table.custom_metadata if x.name == _DETECTOR):
        options = Schema("detector_schema.json").decode(bytes(entry.data), "ObjectDetectorOptions")
        fixed = options.ssd_anchors_options and options.ssd_anchors_options.fixed_anchors_schema
        if fixed and (how := options.tensors_decoding_options):
            return Anchors(
                np.array([(each.x_center, each.y_center, each.width, each.height) for each in fixed.anchors]),
                (how.y_scale, how.x_scale, how.h_scale, how.w_scale),
                bool(how.apply_exponential_on_box_size),
                bool(how.sigmoid_score),
            )
    raise LiteRtError("the detector's metadata has no anchors")


def detector_classes(file: File) -> int | None:
    for operator in file.subgraphs[0].operators:
        if operator.kind == "TFLite_Detection_PostProcess":
            return int(attributes_in(operator.custom_options).get("num_classes", 0))
    return None


def word_delimiter(file: File) -> str | None:
    patterns = (
        getattr(unit.options, "delim_regex_pattern", None)
        for table in subgraph_tables(file)
        for entry in table.input_tensor_metadata
        for unit in entry.process_units
    )
    return next(filter(None, patterns), None)


def last_operator(file: File, outputs: Sequence[str], index: int) -> str | None:
    for signature in file.main, *file.signatures.values():
        if [*signature.outputs] == [*outputs]:
            makers = {tensor: op for op in signature.subgraph.operators for tensor in op.outputs}
            maker = makers.get(signature.subgraph.outputs[index])
            while maker and maker.kind in ("QUANTIZE", "DEQUANTIZE", "RESHAPE") and maker.inputs[0]:
                maker = makers.pop(maker.inputs[0], None)
            return _LAST_OPERATORS.get(maker.kind) if maker else None
    return None

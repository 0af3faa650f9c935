"""Reads what a detector's file says of its guesses: MediaPipe's anchors, and how many classes an SSD has."""

from typing import Any

import numpy as np

from litewebnn.errors import LiteRtError
from litewebnn.graph import Array
from litewebnn.tflite import reader
from litewebnn.tflite.converters.registry import attributes_in
from litewebnn.tflite.flatbuffer import Schema

NAME = "DETECTOR_METADATA"


def read(data: bytes) -> tuple[Array, Any]:
    """A row of x, y, width and height for each anchor, and the table of options for decoding."""
    stored = bytes(reader.read(data).metadata.get("TFLITE_METADATA", b""))
    tables = Schema("metadata_schema.json").decode(stored, "ModelMetadata").subgraph_metadata
    for entry in (entry for table in tables for entry in table.custom_metadata if entry.name == NAME):
        options = Schema("detector_schema.json").decode(bytes(entry.data), "ObjectDetectorOptions")
        fixed = options.ssd_anchors_options and options.ssd_anchors_options.fixed_anchors_schema
        if fixed and options.tensors_decoding_options:
            rows = [(each.x_center, each.y_center, each.width, each.height) for each in fixed.anchors]
            return np.array(rows), options.tensors_decoding_options
    raise LiteRtError("the detector's metadata has no anchors")


def classes_of_ssd(data: bytes) -> int | None:
    """Not counting the background. None if it has no TFLite_Detection_PostProcess."""
    for operator in reader.read(data).subgraphs[0].operators:
        if operator.kind == "TFLite_Detection_PostProcess":
            return int(attributes_in(operator.custom_options).get("num_classes", 0))
    return None

"""Cuts the Teach demo's network out of the object detector, so that a visitor downloads a fifth of it."""

from litewebnn.io.archives import Unpacker
from litewebnn.tflite import metadata, reader, writer
from litewebnn.tflite.program import make_program

_FEATURES = "FeatureExtractor/MobilenetV2/expanded_conv_16/expand/Relu6"
"""The layers after it have learnt the detector's own classes, and tell others apart less well."""


def backbone(detector: bytes) -> bytes:
    file = reader.read(detector)
    features = next(tensor for tensor in file.main.subgraph.inner() if tensor.name.startswith(_FEATURES))
    signature = file.main.giving([features])._replace(outputs=["features"])
    notes, _ = metadata.read(file, detector, Unpacker(len(detector)))
    return writer.write(make_program(signature, {}, notes), weights="int8")

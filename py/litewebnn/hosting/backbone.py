"""Cuts the Teach demo's network out of the object detector, so that a visitor downloads a fifth of it."""

from litewebnn.tflite.cutting import up_to

_FEATURES = "FeatureExtractor/MobilenetV2/expanded_conv_16/expand/Relu6"
"""The layers after it have learnt the detector's own classes, and tell others apart less well."""


def backbone(detector: bytes) -> bytes:
    return up_to(detector, _FEATURES, "features")

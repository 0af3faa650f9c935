"""Reads the dict that Ultralytics packs into its exports, in the place of labels or with no metadata at all."""

from collections.abc import Mapping
from typing import NamedTuple

from litewebnn.io import labels
from litewebnn.io.normalization import UNIT, Normalization
from litewebnn.tflite.file import Subgraph, Tensor


class Export(NamedTuple):
    """`output` is the one that tells the classes apart."""

    output: Tensor
    labels: tuple[str, ...]
    normalization: Normalization | None


def find(subgraph: Subgraph, files: Mapping[str, bytes]) -> Export | None:
    for record in (labels.literal(data) for data in files.values() if b"names" in data):
        if not isinstance(record, dict) or "names" not in record or not subgraph.outputs:
            continue
        is_signed = record.get("author") == "Ultralytics"
        if is_signed or "stride" in record:  # YOLOv5 writes only that and the names
            output = min(subgraph.outputs, key=lambda tensor: len(tensor.shape))  # the other is of masks
            # YOLOv5's classifiers want ImageNet's mean and deviation, and so did the first of version 8.0.
            is_old = not is_signed or str(record.get("version")).startswith("8.0.")
            is_unsure = is_old and len(output.shape) < 3
            return Export(output, labels.in_order(record["names"]), None if is_unsure else UNIT)
    return None

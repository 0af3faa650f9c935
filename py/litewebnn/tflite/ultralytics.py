"""Reads the dict that Ultralytics packs into its exports, in the place of labels or with no metadata at all."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from litewebnn.io import labels
from litewebnn.io.normalization import UNIT, Normalization
from litewebnn.tflite.file import Subgraph, Tensor


class Export(NamedTuple):
    """`output` is the one that tells the classes apart."""

    output: Tensor
    labels: tuple[str, ...]
    normalization: Normalization | None


def record_in(files: Mapping[str, bytes]) -> dict[Any, Any]:
    """The dict among a model's packed files, or an empty one. YOLOv5's has only "stride" and "names"."""
    for record in (labels.literal(data) for data in files.values() if b"names" in data):
        if isinstance(record, dict) and "names" in record and (is_signed(record) or "stride" in record):
            return record
    return {}


def is_signed(record: Mapping[Any, Any]) -> bool:
    """Whether the `ultralytics` package wrote the record, and not YOLOv5's own exporter."""
    return record.get("author") == "Ultralytics"


def find(subgraph: Subgraph, files: Mapping[str, bytes]) -> Export | None:
    if not subgraph.outputs or not (record := record_in(files)):
        return None
    output = min(subgraph.outputs, key=lambda tensor: len(tensor.shape))  # the other is of masks
    # YOLOv5's classifiers want ImageNet's mean and deviation, and so did the first of version 8.0.
    is_old = not is_signed(record) or str(record.get("version")).startswith("8.0.")
    is_unsure = is_old and len(output.shape) < 3
    return Export(output, labels.in_order(record["names"]), None if is_unsure else UNIT)

"""Finds the dict that Ultralytics packs into its exports, in the place of labels or with no metadata at all."""

from collections.abc import Mapping
from typing import Any

from litewebnn.io import labels
from litewebnn.io.normalization import UNIT, Normalization


def record_in(files: Mapping[str, bytes]) -> dict[Any, Any]:
    """The dict among a model's packed files, or an empty one. YOLOv5's has only "stride" and "names"."""
    for record in (labels.literal(data) for data in files.values() if b"names" in data):
        if isinstance(record, dict) and "names" in record and (is_signed(record) or "stride" in record):
            return record
    return {}


def is_signed(record: Mapping[Any, Any]) -> bool:
    """Whether the `ultralytics` package wrote the record, and not YOLOv5's own exporter."""
    return record.get("author") == "Ultralytics"


def normalization(record: Mapping[Any, Any], rank: int) -> Normalization | None:
    """That of a model whose scores have this rank, if it is sure.

    YOLOv5's classifiers want ImageNet's mean and deviation, and so did the first of version 8.0.
    """
    is_old = not is_signed(record) or str(record.get("version")).startswith("8.0.")
    return None if is_old and rank < 3 else UNIT

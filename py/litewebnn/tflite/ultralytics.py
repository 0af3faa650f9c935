"""Takes the labels and the normalization of a .tflite file from Ultralytics' record in it."""

from collections.abc import Mapping
from typing import NamedTuple

from litewebnn.io import labels
from litewebnn.io.normalization import UNIT, Normalization
from litewebnn.io.ultralytics import is_signed, record_in
from litewebnn.tflite.file import TfliteSubgraph, TfliteTensor


class Export(NamedTuple):
    """`output` is the one that tells the classes apart."""

    output: TfliteTensor
    labels: tuple[str, ...]
    normalization: Normalization | None


def find(subgraph: TfliteSubgraph, files: Mapping[str, bytes]) -> Export | None:
    if not subgraph.outputs or not (record := record_in(files)):
        return None
    output = min(subgraph.outputs, key=lambda tensor: len(tensor.shape))  # the other is of masks
    # YOLOv5's classifiers want ImageNet's mean and deviation, and so did the first of version 8.0.
    is_old = not is_signed(record) or str(record.get("version")).startswith("8.0.")
    is_unsure = is_old and len(output.shape) < 3
    return Export(output, labels.in_order(record["names"]), None if is_unsure else UNIT)

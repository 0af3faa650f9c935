"""Takes the labels and the normalization of a .tflite file from Ultralytics' record in it."""

from collections.abc import Mapping
from typing import NamedTuple

from litewebnn.io import labels
from litewebnn.io.normalization import Normalization
from litewebnn.io.ultralytics import normalization, record_in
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
    return Export(output, labels.in_order(record["names"]), normalization(record, len(output.shape)))

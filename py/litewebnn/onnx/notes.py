"""What an ONNX file's metadata, and the hub's settings beside it, say of its inputs and outputs."""

import ast
import json
from base64 import b64decode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from litewebnn.errors import located
from litewebnn.io import labels, preprocessing, ultralytics
from litewebnn.io.packed import settings
from litewebnn.io.pixels import axes_of
from litewebnn.io.tensors import TensorInfo

PACKED = "litewebnn file: "
"""How the key of a metadata entry starts if its value is a file, in Base64."""


def packed_files(metadata: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files in the metadata. Ultralytics' entries make the record that it packs into its other exports."""
    files: dict[str, bytes] = {}
    for key, value in metadata.items():
        with suppress(ValueError):
            files |= {key.removeprefix(PACKED): b64decode(value)} if key.startswith(PACKED) else {}
    if "names" in metadata:
        record = {key: _literal(value) for key, value in metadata.items() if not key.startswith(PACKED)}
        files["metadata.json"] = json.dumps(record, default=str, skipkeys=True).encode()
    return files


def _literal(value: bytes) -> Any:
    text = value.decode(errors="replace")
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return text


def annotated(
    inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo], files: Mapping[str, bytes]
) -> tuple[list[TensorInfo], list[TensorInfo]]:
    """For a model of one picture: its usual size where that is free, its normalization, and the labels."""
    inputs, outputs = [*inputs], [*outputs]
    if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].dtype.kind != "f" or not outputs:
        return inputs, outputs
    scores = min(range(len(outputs)), key=lambda place: len(outputs[place].shape))  # any other is of masks
    if record := ultralytics.record_in(files):
        size, names = preprocessing.size_in(record.get("imgsz")), record["names"]
        normalization = ultralytics.normalization(record, len(outputs[scores].shape))
    else:
        stated, config = preprocessing.stated_in(files), settings(files, "config.json")
        size, normalization = stated[:2] if stated else (None, None)
        names = (
            (config.get("id2label") or config.get("label_names"))
            if outputs[scores].name == "logits" or "pretrained_cfg" in config
            else None
        )
    (picture,) = inputs
    usual = (1, 3, *size) if size and picture.shape_signature[1] in (3, -1) else picture.shape
    shape = tuple(
        own if stated > 0 else size
        for stated, own, size in zip(picture.shape_signature, picture.shape, usual)
    )
    if axes_of(shape):
        inputs = [picture._replace(shape=shape, normalization=normalization)]
    if names:
        with located("the model's own labels"):
            outputs[scores] = outputs[scores]._replace(labels=labels.in_order(names))
    return inputs, outputs

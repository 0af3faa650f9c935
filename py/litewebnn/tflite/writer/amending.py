"""Gives a loaded file other labels or another normalization. Its operators and weights stay as they are."""

from collections.abc import Mapping

import numpy as np

from litewebnn import limits
from litewebnn.io.labels import without_labels
from litewebnn.runtime.program import Program
from litewebnn.tflite.flatbuffer import MODEL
from litewebnn.tflite.writer import metadata


@limits.within_memory("write the model")
def amended(file: bytes, before: Program, after: Program, files: Mapping[str, bytes]) -> bytes:
    model = MODEL.fields(MODEL.decode(file, "Model"), "Model")
    buffers, entries = model.get("buffers") or [{}], model.get("metadata", [])
    for buffer in buffers:
        _move_inside(file, buffer, "data", "")
    for subgraph in model["subgraphs"]:
        for operator in subgraph.get("operators", []):
            _move_inside(file, operator, "custom_options", "large_custom_options_")

    entry = next((entry for entry in entries if entry.get("name") == metadata.NAME), None)
    if not entry:
        entries.append(entry := {"name": metadata.NAME})
    number = entry.get("buffer", 0)
    old = bytes(buffers[number].get("data", b"")) if 0 < number < len(buffers) else b""
    # What the file says of the other tensors stays word for word, with any translations of their labels.
    inputs = [
        x._replace(normalization=None) if x is same else x for x, same in zip(after.inputs, before.inputs)
    ]
    outputs = [
        y._replace(labels=None) if y is same else y for y, same in zip(after.stated_outputs, before.outputs)
    ]
    replaced = [was.labels for was, y in zip(before.outputs, outputs) if y.labels]
    described, packed = metadata.describe(inputs, outputs, without_labels(files, replaced), old)
    entry["buffer"] = len(buffers)
    buffers.append({"data": np.frombuffer(described or b"", np.uint8)})
    whole = {**model, "buffers": buffers, "metadata": entries}
    return metadata.with_archive(MODEL.encode(whole, "Model", b"TFL3"), packed)


def _move_inside(file: bytes, table: dict[str, object], field: str, prefix: str) -> None:
    """Move bytes that lie after the flatbuffer into it. They are found by their offset, which is about to change."""
    offset, size = (table.pop(prefix + name, 0) for name in ("offset", "size"))
    if isinstance(offset, int) and isinstance(size, int) and offset > 1:
        table[field] = np.frombuffer(file, np.uint8, size, offset)

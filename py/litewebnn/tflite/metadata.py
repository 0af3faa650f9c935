"""Reads the labels and the normalization that a model's metadata gives, and the ZIP archive after the model."""

import io
import warnings
from typing import Any

from litewebnn import limits
from litewebnn.errors import FileError, LimitError, LiteRtError
from litewebnn.io.tensors import Normalization
from litewebnn.tflite.file import File, Tensor
from litewebnn.tflite.flatbuffer import Schema

Notes = dict[Tensor, dict[str, Any]]
"""For an input or an output, the fields of its `TensorInfo` that come from the metadata."""


def read(file: File, data: bytes) -> tuple[Notes, dict[str, bytes]]:
    """The notes, and the archive's files by name."""
    stored = file.metadata.get("TFLITE_METADATA", b"")
    if bytes(stored[4:8]) != b"M001":
        return {}, {}
    schema = Schema("metadata_schema.json")
    try:
        described, files = schema.decode(bytes(stored), "ModelMetadata"), _unzip(data)
    except (LiteRtError, LimitError) as error:  # the model itself is whole, and LiteRT would run it
        warnings.warn(f"the model's labels and normalization are left out: {error}", stacklevel=4)
        return {}, {}
    notes: Notes = {}
    for subgraph, table in zip(file.subgraphs, described.subgraph_metadata):
        for tensor, entry in zip(subgraph.inputs, table.input_tensor_metadata):
            for unit in entry.process_units:
                if len(getattr(unit.options, "mean", ())) and len(unit.options.std):
                    mean, std = (
                        tuple(map(float, values)) for values in (unit.options.mean, unit.options.std)
                    )
                    notes.setdefault(tensor, {})["normalization"] = Normalization(mean, std)
        label_kinds = {
            i for i, kind in enumerate(schema.enums["AssociatedFileType"]) if str(kind).endswith("LABELS")
        }
        for tensor, entry in zip(subgraph.outputs, table.output_tensor_metadata):
            # Any later file has the same labels in another language.
            names = [f.name for f in entry.associated_files if f.type in label_kinds]
            if found := [name for name in names if name in files]:
                # A user can't mend these, so a stray byte costs only its letter.
                text = files[found[0]].decode(errors="replace")
                notes.setdefault(tensor, {})["labels"] = parse_labels(text.encode())
            elif names:
                warnings.warn(
                    f"the model's labels, {names[0]!r}, are not in its file: it may be cut short",
                    stacklevel=4,
                )
    return notes, files


def parse_labels(data: bytes) -> tuple[str, ...]:
    """The labels in a text file, one on each line."""
    try:
        return tuple(line.decode("utf-8-sig").strip() for line in data.rstrip().splitlines())
    except UnicodeDecodeError:
        raise FileError("the labels are not UTF-8 text: save them as that") from None


def _unzip(data: bytes) -> dict[str, bytes]:
    import zipfile  # most models have no metadata, and a page shouldn't wait for this import
    import zlib

    if not zipfile.is_zipfile(io.BytesIO(data)):
        return {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limits.check(
                "the unzipped bytes",
                sum(member.file_size for member in archive.infolist()),
                limits.ARCHIVE_BYTES,
            )
            return {name: archive.read(name) for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise LiteRtError(f"the ZIP archive after the model is damaged: {error}") from None

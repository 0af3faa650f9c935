"""Writes normalization and labels as LiteRT's metadata has them: a flatbuffer, and a ZIP archive after the model."""

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import Any

from litewebnn.errors import LiteRtError, ShapeError
from litewebnn.io.labels import packed_file
from litewebnn.io.pixels import picture_axes
from litewebnn.io.tensors import TensorInfo
from litewebnn.tflite.flatbuffer import Fields, Schema

NAME = "TFLITE_METADATA"
_SCHEMA = Schema("metadata_schema.json")
_FILE_KINDS = _SCHEMA.enums["AssociatedFileType"]
_LABEL_KINDS = {i for i, kind in enumerate(_FILE_KINDS) if str(kind).endswith("LABELS")}
_COLOURS = {1: "GRAYSCALE", 3: "RGB"}


def describe(
    inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo], files: Mapping[str, bytes], old: bytes = b""
) -> tuple[bytes | None, dict[str, bytes]]:
    """The flatbuffer, if there is anything to tell, and the files to pack: `files`, and those of the labels.

    It keeps whatever else an `old` flatbuffer for the same tensors tells.
    """
    packed = dict(files)

    def output(info: TensorInfo, entry: Fields) -> Fields:
        if not info.labels:
            return entry
        name = "labels.txt"
        while name in packed:
            name = f"_{name}"
        packed[name] = packed_file(info.labels)
        kind = _FILE_KINDS.index("TENSOR_AXIS_LABELS" if _is_by_axis(info) else "TENSOR_VALUE_LABELS")
        others = [file for file in entry.get("associated_files", []) if file.get("type") not in _LABEL_KINDS]
        return {
            "content": {"content_properties": ("FeatureProperties", {})},
            **entry,
            "associated_files": [{"name": name, "type": kind}, *others],
        }

    model = _fields(old) or {
        "associated_files": [{"name": name} for name in files],
        "min_parser_version": "1.0.0",
    }
    subgraph, *others = model.get("subgraph_metadata") or [{}]
    for field, infos, told in (
        ("input_tensor_metadata", inputs, _input),
        ("output_tensor_metadata", outputs, output),
    ):
        entries: Iterator[Fields] = chain(subgraph.get(field, []), repeat({}))
        subgraph[field] = [told(info, {"name": info.name, **entry}) for info, entry in zip(infos, entries)]
    if not packed and not any(info.normalization for info in inputs):
        return None, {}
    return _SCHEMA.encode(
        {**model, "subgraph_metadata": [subgraph, *others]}, "ModelMetadata", b"M001"
    ), packed


def _fields(old: bytes) -> dict[str, Any]:
    try:
        return (
            _SCHEMA.fields(_SCHEMA.decode(old, "ModelMetadata"), "ModelMetadata")
            if old[4:8] == b"M001"
            else {}
        )
    except LiteRtError:  # loading has warned of it
        return {}


def _is_by_axis(info: TensorInfo) -> bool:
    """Whether an output has a score for each label, and not the numbers of classes."""
    return len(info.labels or ()) in info.shape


def _input(info: TensorInfo, entry: Fields) -> Fields:
    if not info.normalization:
        return entry
    options = "NormalizationOptions", info.normalization._asdict()
    others = [unit for unit in entry.get("process_units", []) if options[0] not in unit.get("options", ())]
    return {
        "content": _picture(info),
        **entry,
        "process_units": [{"options": options}, *others],
        "stats": None,
    }


def _picture(info: TensorInfo) -> Fields | None:
    try:
        colours = _COLOURS.get(picture_axes(info).get("c", 1), "UNKNOWN")
    except ShapeError:
        return None
    space = _SCHEMA.enums["ColorSpaceType"].index(colours)
    return {"content_properties": ("ImageProperties", {"color_space": space})}


def with_archive(model: bytes, files: Mapping[str, bytes]) -> bytes:
    """The files aren't compressed, since MediaPipe reads them where they lie."""
    if not files:
        return model
    whole = io.BytesIO(model)
    whole.seek(0, io.SEEK_END)
    with zipfile.ZipFile(whole, "w") as archive:
        for name, data in files.items():
            archive.writestr(
                zipfile.ZipInfo(name), data
            )  # with no date, so that a model always saves the same
    return whole.getvalue()

"""Writes normalization and labels as LiteRT's metadata has them: a flatbuffer, and a ZIP archive after the model."""

import io
import zipfile
from collections.abc import Mapping, Sequence

from litewebnn.errors import ShapeError
from litewebnn.io.pixels import picture_axes
from litewebnn.io.tensors import TensorInfo
from litewebnn.tflite.flatbuffer import Fields, Schema

_SCHEMA = Schema("metadata_schema.json")
_COLOURS = {1: "GRAYSCALE", 3: "RGB"}


def describe(
    inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo], files: Mapping[str, bytes]
) -> tuple[bytes | None, dict[str, bytes]]:
    """The flatbuffer, if there is anything to tell, and the files to pack: `files`, and those of the labels."""
    packed = dict(files)

    def output(info: TensorInfo) -> Fields:
        if not info.labels:
            return {"name": info.name}
        name = "labels.txt"
        while name in packed:
            name = f"_{name}"
        packed[name] = "".join(f"{label}\n" for label in info.labels).encode()
        kind = "TENSOR_AXIS_LABELS" if _is_by_axis(info) else "TENSOR_VALUE_LABELS"
        return {
            "name": info.name,
            "content": {"content_properties": ("FeatureProperties", {})},
            "associated_files": [{"name": name, "type": _SCHEMA.enums["AssociatedFileType"].index(kind)}],
        }

    subgraph = {
        "input_tensor_metadata": [*map(_input, inputs)],
        "output_tensor_metadata": [*map(output, outputs)],
    }
    if not packed and not any(info.normalization for info in inputs):
        return None, {}
    model = {
        "subgraph_metadata": [subgraph],
        "associated_files": [{"name": name} for name in files],
        "min_parser_version": "1.0.0",
    }
    return _SCHEMA.encode(model, "ModelMetadata", b"M001"), packed


def _is_by_axis(info: TensorInfo) -> bool:
    """Whether it has a score for each label, and not the numbers of classes."""
    return len(info.labels or ()) in info.shape


def _input(info: TensorInfo) -> Fields:
    if not info.normalization:
        return {"name": info.name}
    options = "NormalizationOptions", info.normalization._asdict()
    return {"name": info.name, "content": _picture(info), "process_units": [{"options": options}]}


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

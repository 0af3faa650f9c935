"""Finds the labels, normalization and scoring that a file tells, and reads the ZIP archive after the model."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from litewebnn.errors import FileError, LimitError, LiteRtError
from litewebnn.io.archives import Bytes, Unpacker
from litewebnn.io.labels import packed_labels
from litewebnn.io.normalization import Normalization, is_usable
from litewebnn.io.scoring import Calibration, Scoring
from litewebnn.tflite import pixel_clues, ultralytics
from litewebnn.tflite.file import File, TfliteTensor
from litewebnn.tflite.flatbuffer import Schema

Notes = dict[TfliteTensor, dict[str, Any]]
"""For an input or an output, the fields of its `TensorInfo` that the file tells."""


def read(file: File, data: Bytes, unpacker: Unpacker) -> tuple[Notes, dict[str, bytes]]:
    """The notes, and the archive's files by name."""
    notes: Notes = defaultdict(dict)
    files, export = dict[str, bytes](), None
    try:
        files = {name: bytes(member) for name, member in unpacker.unzip(data).items()}
        export = ultralytics.find(file.main.subgraph, files)
        if export:
            notes[export.output]["labels"] = export.labels
        for tensor, field, value in _described(file, files):
            notes[tensor][field] = value
    except (LiteRtError, LimitError, FileError) as error:
        # Where only the metadata is damaged, LiteRT would run the model, and so do we.
        warnings.warn(f"the model's labels and normalization may be left out: {error}", stacklevel=5)
    for subgraph in dict.fromkeys(way.subgraph for way in (file.main, *file.signatures.values())):
        for tensor in filter(pixel_clues.is_picture, subgraph.inputs):
            if "normalization" not in notes[tensor]:
                stated = export.normalization if export else None
                notes[tensor]["normalization"] = pixel_clues.normalization(subgraph, tensor, stated)
    return dict(notes), files


def subgraph_tables(file: File) -> Any:
    """Each subgraph's table in LiteRT's own format of metadata, if the file has any."""
    stored = file.metadata.get("TFLITE_METADATA", b"")
    if bytes(stored[4:8]) != b"M001":
        return ()
    return Schema("metadata_schema.json").decode(bytes(stored), "ModelMetadata").subgraph_metadata


def _described(file: File, files: Mapping[str, bytes]) -> Iterator[tuple[TfliteTensor, str, Any]]:
    """What LiteRT's own format of metadata says."""
    if not (tables := subgraph_tables(file)):
        return
    schema = Schema("metadata_schema.json")
    label_kinds = {
        i for i, kind in enumerate(schema.enums["AssociatedFileType"]) if str(kind).endswith("LABELS")
    }
    for subgraph, table in zip(file.subgraphs, tables):
        for tensor, entry in zip(subgraph.inputs, table.input_tensor_metadata):
            for normalization in [*filter(is_usable, _normalizations(tensor, entry))][:1]:
                yield tensor, "normalization", normalization
            if rate := entry.content and getattr(entry.content.content_properties, "sample_rate", 0):
                yield tensor, "sample_rate", int(rate)
        for tensor, entry in zip(subgraph.outputs, table.output_tensor_metadata):
            yield tensor, "scoring", _scoring(schema, table, entry)
            # The first file may have ids, such as /m/01yrx, and the others their names. MediaPipe shows the English.
            ordered = sorted(entry.associated_files, key=lambda file: file.locale != "en")
            names = [file.name for file in ordered if file.type in label_kinds]
            if found := [name for name in names if name in files]:
                yield tensor, "labels", packed_labels(files[found[0]])
            elif names:
                warnings.warn(
                    f"the model's labels, {names[0]!r}, are not in its file: it may be cut short",
                    stacklevel=6,
                )


def _scoring(schema: Schema, subgraph: Any, entry: Any) -> Scoring:
    """What an output's entry, and a segmenter's own metadata, say to do with its scores."""
    scoring = Scoring()
    for options in (unit.options for unit in reversed(entry.process_units)):  # the first of each kind counts
        if hasattr(options, "global_score_threshold"):
            scoring = scoring._replace(threshold=float(options.global_score_threshold))
        if hasattr(options, "score_transformation"):
            kind = schema.enums["AssociatedFileType"].index("TENSOR_AXIS_SCORE_CALIBRATION")
            name = next((file.name for file in entry.associated_files if file.type == kind), "")
            transformation = schema.name("ScoreTransformationType", options.score_transformation).lower()
            scoring = scoring._replace(
                calibration=Calibration(transformation, float(options.default_score), name)
            )
    for custom in subgraph.custom_metadata:
        if custom.name == "SEGMENTER_METADATA":
            own = Schema("segmenter_schema.json")
            activation = own.decode(bytes(custom.data), "ImageSegmenterOptions").activation
            scoring = scoring._replace(activation=own.name("Activation", activation).lower())
    return scoring


def _normalizations(tensor: TfliteTensor, entry: Any) -> Iterator[Normalization]:
    """The normalizations that an input's entry gives: outright, or as the range of a float picture's values."""
    for unit in entry.process_units:
        if hasattr(unit.options, "mean"):
            yield Normalization(tuple(map(float, unit.options.mean)), tuple(map(float, unit.options.std)))
    is_picture = entry.content and hasattr(entry.content.content_properties, "color_space")
    if is_picture and entry.stats and tensor.dtype.kind == "f":
        pairs = zip(map(float, entry.stats.min), map(float, entry.stats.max))
        ends = [Normalization.between(low, high) for low, high in pairs if low < high]
        yield Normalization(tuple(x.mean[0] for x in ends), tuple(x.std[0] for x in ends))

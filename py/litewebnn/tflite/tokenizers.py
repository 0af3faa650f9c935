"""What LiteRT's metadata tells of a model's tokenizer."""

from litewebnn.tflite import reader
from litewebnn.tflite.flatbuffer import Schema


def delimiter_in(data: bytes) -> str | None:
    """The pattern that parts a text's words, if a .tflite file names one."""
    stored = bytes(reader.read(data).metadata.get("TFLITE_METADATA", b""))
    if stored[4:8] != b"M001":
        return None
    patterns = (
        getattr(unit.options, "delim_regex_pattern", None)
        for table in Schema("metadata_schema.json").decode(stored, "ModelMetadata").subgraph_metadata
        for entry in table.input_tensor_metadata
        for unit in entry.process_units
    )
    return next(filter(None, patterns), None)

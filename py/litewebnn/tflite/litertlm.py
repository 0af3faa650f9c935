"""Reads .litertlm files: a flatbuffer that lists sections, which hold models, a tokenizer and metadata."""

from typing import Any

from litewebnn.errors import LiteRtError, UnsupportedError
from litewebnn.io.archives import Bytes, Unpacker
from litewebnn.io.packed import EXECUTOR_METADATA, LLM_METADATA, SENTENCEPIECE, TOKENIZER
from litewebnn.tflite.flatbuffer import Schema

MAGIC = b"LITERTLM"
MODEL = "TF_LITE_PREFILL_DECODE"
"""The name of the language model's section, which is also its name in a .task bundle."""

_VERSION, _HEADER_START = 1, 32
_NAMES = {
    "SP_Tokenizer": SENTENCEPIECE,
    "HF_Tokenizer_Zlib": TOKENIZER,
    "LlmMetadataProto": LLM_METADATA,
    "ExecutorMetadataProto": EXECUTOR_METADATA,
}


def unpack(data: Bytes, unpacker: Unpacker) -> dict[str, Bytes]:
    """The sections by name, as views of `data` unless they are compressed. A model's name is its type, in capitals."""
    version, end = int.from_bytes(data[8:12], "little"), int.from_bytes(data[24:32], "little")
    if not _HEADER_START < end <= len(data):
        raise LiteRtError("the .litertlm file is cut short or damaged: it doesn't hold its header")
    if version != _VERSION:
        raise UnsupportedError(f"this is version {version} of .litertlm, and litewebnn reads {_VERSION}")
    schema = Schema("litertlm_schema.json")
    listed = schema.decode(data[_HEADER_START:end], "LiteRTLMMetaData").section_metadata
    kinds, files = dict(enumerate(schema.enums["AnySectionDataType"])), dict[str, Bytes]()
    for section in sorted(listed.objects if listed else (), key=lambda section: section.begin_offset):
        if not end <= section.begin_offset <= section.end_offset <= len(data):
            raise LiteRtError(
                f"the .litertlm file is cut short or damaged: its sections don't fit its {len(data):,} bytes"
            )
        end, kind = section.end_offset, kinds.get(section.data_type) or ""
        if kind == "TFLiteWeights":
            raise UnsupportedError("this .litertlm file keeps its weights apart from its models")
        if name := _model_type(section) if kind == "TFLiteModel" else _NAMES.get(kind):
            files.setdefault(name, memoryview(data)[section.begin_offset : end])
    if MODEL not in files:
        raise UnsupportedError(f"this .litertlm file has no language model; it has {list(files)}")
    if (packed := files.get(TOKENIZER)) is not None:
        size = int.from_bytes(packed[:8], "little")
        files[TOKENIZER] = unpacker.inflate(packed[8:], size, "the tokenizer in the .litertlm file")
    return files


def _model_type(section: Any) -> str:
    types = (getattr(item.value, "value", "") for item in section.items if item.key == "model_type")
    return str(next(types, MODEL)).upper()

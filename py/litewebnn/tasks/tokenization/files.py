"""Finds a tokenizer's files and the settings beside them, and describes the tokenizer as a tokenizer.json."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from litewebnn.errors import ArgumentError, located
from litewebnn.files import read_bytes
from litewebnn.io.packed import (
    SENTENCEPIECE,
    SENTENCEPIECES,
    SETTINGS,
    TOKENIZER,
    TOKENIZERS,
    VOCABULARY,
    json_in,
    settings,
)
from litewebnn.tasks.tokenization import sentencepiece, vocabularies

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | Mapping[str, bytes]

FORMATS = TOKENIZER, SENTENCEPIECE, VOCABULARY
"""The names under which `files_of` gives a tokenizer. The first that is there is read."""


def files_of(source: Source | None) -> dict[str, bytes]:
    """A tokenizer's files by name: from a folder, from one file with the hub's others beside it, or as given."""
    if source is None:
        return {}
    if isinstance(source, Mapping) and all(isinstance(data, bytes) for data in source.values()):
        return {SENTENCEPIECE if name in SENTENCEPIECES else name: data for name, data in source.items()}
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
        return {format_of(data): data}
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(f"tokenizer takes a path, bytes, or a dict of files' bytes, not {source!r:.60}")
    if (path := Path(source)).is_dir():
        choices = (path / name for name in TOKENIZERS)
        path = next(filter(Path.exists, choices), path / TOKENIZER)
    beside = {name: read_bytes(path.parent / name) for name in SETTINGS if (path.parent / name).is_file()}
    return files_of(read_bytes(path)) | beside


def merged(packed: Mapping[str, bytes], source: Source | None) -> dict[str, bytes]:
    """The files that are packed with a model, and the caller's. The caller's tokenizer replaces a packed one."""
    given = files_of(source)
    is_replaced = any(name in given for name in FORMATS)
    return {name: data for name, data in packed.items() if not (is_replaced and name in FORMATS)} | given


def by_format(packed: Mapping[str, bytes]) -> dict[str, bytes]:
    """A model's own files. A tokenizer among them may have any name, and gets that of its format."""
    found = {}
    for name, data in packed.items():
        format = format_of(data)
        is_tokenizer = {TOKENIZER: name.endswith(TOKENIZER), VOCABULARY: vocabularies.is_vocabulary(data)}
        found[format if is_tokenizer.get(format, True) else name] = data
    return found


def format_of(data: bytes) -> str:
    """One of `FORMATS`. A SentencePiece model starts with its first piece, which starts with its text."""
    if data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        return TOKENIZER
    return SENTENCEPIECE if re.match(rb"\n.\n.{2,64}?\x15", data, re.DOTALL) else VOCABULARY


def described(files: Mapping[str, bytes], delimiter: str | None = None) -> dict[str, Any]:
    """What a tokenizer.json would hold for the first of `FORMATS` in `files`. `delimiter` parts whole words."""
    if TOKENIZER in files:
        return json_in(files[TOKENIZER], "the tokenizer")
    with located("the tokenizer"):
        if SENTENCEPIECE in files:
            return sentencepiece.converted(files[SENTENCEPIECE])
        return vocabularies.converted(files[VOCABULARY], settings(files, "tokenizer_config.json"), delimiter)

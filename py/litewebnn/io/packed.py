"""The names that a model's parts and settings have in its `files`, whichever container they came in."""

import json
from collections.abc import Mapping
from typing import Any

from litewebnn.errors import FileError

SENTENCEPIECE = "TOKENIZER_MODEL"
"""A SentencePiece model, under its name in a .task bundle."""
TOKENIZER = "tokenizer.json"
LLM_METADATA, EXECUTOR_METADATA = "LLM_METADATA", "EXECUTOR_METADATA"
"""LiteRT-LM's protocol buffers, for the prompt's conventions and for the model's state."""
VOCABULARY, PREPROCESSOR, GENERATION = "vocab.txt", "preprocessor_config.json", "generation_config.json"
SENTENCEPIECES = (
    "tokenizer.model",
    "spiece.model",
    "spm.model",
    "sentencepiece.model",
    "sentencepiece.bpe.model",
)
TOKENIZERS = TOKENIZER, *SENTENCEPIECES, VOCABULARY
"""The names that a tokenizer has on the hub. The first that is there is read."""
SETTINGS = (
    "tokenizer_config.json",
    GENERATION,
    "chat_template.jinja",
    "config.json",
    "modules.json",
    "sentence_bert_config.json",
    "1_Pooling/config.json",
)
"""The files that are read if they stand beside a tokenizer."""


def settings(files: Mapping[str, bytes], name: str) -> dict[str, Any]:
    """What a JSON file holds, or nothing if it isn't there."""
    return json_in(files[name], name) if name in files else {}


def json_in(data: bytes, name: str) -> dict[str, Any]:
    try:
        found = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise FileError(f"{name} is not JSON: {error}") from None
    if not isinstance(found, dict):
        raise FileError(f"{name} must hold an object, not a {type(found).__name__}")
    return found

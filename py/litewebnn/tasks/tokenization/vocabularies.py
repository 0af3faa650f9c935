"""Respells a vocab.txt as a tokenizer.json: BERT's WordPiece, or the whole words of Model Maker's models."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from litewebnn.errors import FileError

_BERT_MARKS, _WORD_MARKS = {"[CLS]", "[SEP]", "[UNK]"}, {"<START>", "<UNKNOWN>"}
_MODEL_MAKERS_DELIMITER = r"[^\w']+"


def converted(data: bytes, settings: Mapping[str, Any], delimiter: str | None) -> dict[str, Any]:
    """`settings` are those of a tokenizer_config.json. `delimiter` is the pattern between whole words."""
    ids = _ids_in(data)
    lowercase = bool(settings.get("do_lower_case", is_uncased(ids)))
    model = {
        "type": "WordPiece",
        "vocab": ids,
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    }
    if ids.keys() >= _BERT_MARKS:
        marks = [mark for mark in ("[PAD]", "[MASK]", *sorted(_BERT_MARKS)) if mark in ids]
        return {
            "added_tokens": [added_token(mark, ids[mark]) for mark in marks],
            "normalizer": {
                "type": "BertNormalizer",
                "clean_text": True,
                "handle_chinese_chars": settings.get("tokenize_chinese_chars", True),
                "strip_accents": settings.get("strip_accents"),
                "lowercase": lowercase,
            },
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "model": model | {"unk_token": "[UNK]"},
            "post_processor": bert_processing(ids),
            "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        }
    if ids.keys() >= _WORD_MARKS:
        pattern = {"Regex": delimiter or _MODEL_MAKERS_DELIMITER}
        return {
            "added_tokens": [],
            "normalizer": {"type": "Lowercase"} if lowercase else None,
            "pre_tokenizer": {"type": "Split", "pattern": pattern, "behavior": "Removed", "invert": False},
            "model": {"type": "WordLevel", "vocab": ids, "unk_token": "<UNKNOWN>"},
            "post_processor": enclosing(["<START>"], [], ids),
            "decoder": None,
        }
    raise FileError(
        "it is neither JSON nor a SentencePiece model, and not a WordPiece vocabulary with [CLS], [SEP] and [UNK]"
    )


def is_vocabulary(data: bytes) -> bool:
    """Whether a file that is packed with a model has the marks of one."""
    return any(all(mark.encode() in data for mark in marks) for marks in (_BERT_MARKS, _WORD_MARKS))


def is_uncased(pieces: Iterable[str]) -> bool:
    """Whether no piece has a capital letter, marks such as [CLS] aside. Its model saw only lowercase text."""
    return all(piece == piece.lower() for piece in pieces if not piece.startswith(("[", "<")))


def added_token(text: str, id: int, is_special: bool = True) -> dict[str, Any]:
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": id, "content": text, "special": is_special, **flags}


def bert_processing(ids: Mapping[str, int]) -> dict[str, Any]:
    return {"type": "BertProcessing", "cls": ["[CLS]", ids["[CLS]"]], "sep": ["[SEP]", ids["[SEP]"]]}


def enclosing(before: Sequence[str], after: Sequence[str], ids: Mapping[str, int]) -> dict[str, Any]:
    """The post-processor that puts special tokens around one text, and takes no pair."""
    parts = [("SpecialToken", mark) for mark in before] + [("Sequence", "A")]
    parts += [("SpecialToken", mark) for mark in after]
    return {
        "type": "TemplateProcessing",
        "single": [{kind: {"id": name, "type_id": 0}} for kind, name in parts],
        "pair": [],
        "special_tokens": {
            mark: {"id": mark, "ids": [ids[mark]], "tokens": [mark]} for mark in [*before, *after]
        },
    }


def _ids_in(data: bytes) -> dict[str, int]:
    """Each line has a piece. Its id follows it, or else is the line's number."""
    try:
        lines = re.split(r"\r\n?|\n", data.decode("utf-8-sig").rstrip(" \t\r\n"))
    except UnicodeDecodeError:
        raise FileError(
            "it is neither JSON nor a SentencePiece model, and not a vocabulary in UTF-8"
        ) from None
    rows = (line.replace("\t", " ").strip(" ").partition(" ") for line in lines)
    return {
        piece: int(own) if own.isdecimal() and len(own) < 10 else i for i, (piece, _, own) in enumerate(rows)
    }

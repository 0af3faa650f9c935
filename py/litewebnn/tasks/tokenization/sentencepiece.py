"""Respells a SentencePiece model, which bundles often carry, as a tokenizer.json."""

import base64
from typing import Any

from litewebnn.errors import FileError, UnsupportedError
from litewebnn.io.protobuf import Message
from litewebnn.tasks.tokenization.vocabularies import added_token

_NORMAL, _UNKNOWN, _CONTROL, _USERS = 1, 2, 3, 4
_UNIGRAM, _BPE = 1, 2


def converted(data: bytes) -> dict[str, Any]:
    """The numbers of fields are those of sentencepiece_model.proto."""
    file = Message(data)
    pieces = [(piece.text(1), piece.real(2), piece.number(3, _NORMAL)) for piece in file.messages(1)]
    trainer, rules = file.message(2), file.message(3)
    unknown = next((i for i, (_, _, kind) in enumerate(pieces) if kind == _UNKNOWN), None)
    if unknown is None:
        raise FileError("it is neither JSON nor a SentencePiece model")
    model: dict[str, Any]
    if (algorithm := trainer.number(3, _UNIGRAM)) == _UNIGRAM:
        model = {"type": "Unigram", "unk_id": unknown, "vocab": [piece[:2] for piece in pieces]}
    elif algorithm == _BPE:
        model = {"type": "BPE", "unk_token": pieces[unknown][0], "fuse_unk": True, "merges": _merges(pieces)}
        model["vocab"] = {text: i for i, (text, _, _) in enumerate(pieces)}
    else:
        raise UnsupportedError("it is a SentencePiece model of words or of characters")

    space, has_prefix = "▁" if rules.number(5, 1) else " ", rules.number(3, 1)
    normalizers: list[dict[str, Any]] = []
    if table := rules.data(2):
        normalizers += [{"type": "Precompiled", "precompiled_charsmap": base64.b64encode(table).decode()}]
    if rules.number(4, 1):
        normalizers += [_replace("Regex", "^ +| +$", ""), _replace("Regex", " {2,}", " ")]
    decoders = [_replace("String", space, " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
    if has_prefix:
        normalizers += [{"type": "Prepend", "prepend": space}]
        decoders += [{"type": "Strip", "content": " ", "start": 1, "stop": 0}]
    return {
        "added_tokens": [
            added_token(text, i, kind != _USERS)
            for i, (text, _, kind) in enumerate(pieces)
            # These are matched before spaces are respelled, so those with spaces are left to the model.
            if kind in (_UNKNOWN, _CONTROL, _USERS) and space not in text
        ],
        "normalizer": {"type": "Sequence", "normalizers": [*normalizers, _replace("String", " ", space)]},
        "pre_tokenizer": None,
        "post_processor": None,
        "decoder": {"type": "Sequence", "decoders": decoders},
        "model": model | {"byte_fallback": bool(trainer.number(35))},
    }


def _replace(kind: str, pattern: str, content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def _merges(pieces: list[tuple[str, float, int]]) -> list[tuple[str, str]]:
    """Each way to make a piece of two others. The piece with the best score is made first."""
    scores = {text: score for text, score, kind in pieces if kind in (_NORMAL, _USERS)}
    return [
        (text[:i], text[i:])
        for text in sorted(scores, key=lambda text: -scores[text])
        for i in range(1, min(len(text), 512))
        if text[:i] in scores and text[i:] in scores
    ]

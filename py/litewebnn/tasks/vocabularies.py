"""Turns a text into the ids of a vocabulary: BERT's WordPiece, or the whole words of Model Maker's classifiers."""

import json
import re
import unicodedata
from contextlib import suppress

from litewebnn.errors import ArgumentError, FileError, ShapeError
from litewebnn.files import read_bytes
from litewebnn.model import Model
from litewebnn.tasks.parts import Bytes, Parts

_SPARE_ROWS = 127
"""Some models round their table of embeddings up to a multiple of 128."""
_LONGEST_WORD = 100
_IDEOGRAPH = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f]")


class WordPieces:
    MARKS = "[CLS]", "[SEP]", "[UNK]"

    def __init__(self, ids: dict[str, int]):
        self.ids, self.padding = ids, ids.get("[PAD]", 0)
        self._is_cased = any(piece != piece.lower() for piece in ids if not piece.startswith(("[", "<")))

    def encode(self, text: str, most: int) -> list[int]:
        if not self._is_cased:
            letters = unicodedata.normalize("NFD", text.lower())
            text = "".join(letter for letter in letters if unicodedata.category(letter) != "Mn")
        inner = [piece for word in "".join(map(_spaced, text)).split() for piece in self._pieces(word)]
        return [self.ids[piece] for piece in ["[CLS]", *inner[: max(most - 2, 0)], "[SEP]"]][:most]

    def _pieces(self, word: str) -> list[str]:
        """Again and again, the longest start that the vocabulary has."""
        found: list[str] = []
        while 0 < len(word) <= _LONGEST_WORD:
            mark = "##" if found else ""
            size = next((size for size in range(len(word), 0, -1) if mark + word[:size] in self.ids), 0)
            if not size:
                break
            found, word = [*found, mark + word[:size]], word[size:]
        return ["[UNK]"] if word else found


def _spaced(letter: str) -> str:
    """Punctuation and ideographs are words by themselves, and what can't be seen is dropped."""
    category = unicodedata.category(letter)
    if category[0] == "C" or letter == "\ufffd":
        return " " if letter in "\t\n\r" else ""
    stands_alone = category[0] == "P" or (category[0] == "S" and letter.isascii()) or _IDEOGRAPH.match(letter)
    return f" {letter} " if stands_alone else letter


class Words:
    MARKS = "<START>", "<PAD>", "<UNKNOWN>"

    def __init__(self, ids: dict[str, int]):
        self.ids, self.padding = ids, ids["<PAD>"]

    def encode(self, text: str, most: int) -> list[int]:
        words = ["<START>", *re.findall(r"[\w']+", text.lower())]
        return [self.ids.get(word, self.ids["<UNKNOWN>"]) for word in words[:most]]


def vocabulary_for(parts: Parts) -> WordPieces | Words:
    """The caller's, or else one that is packed with the model."""
    if parts.tokenizer is None:
        found = next(filter(None, map(_parsed, parts.files.values())), None)
        if not found:
            raise ArgumentError("the model's file has no vocabulary: pass its vocab.txt as tokenizer=")
        return found
    given = parts.tokenizer
    found = _parsed(bytes(given) if isinstance(given, Bytes) else read_bytes(given))
    if not found:
        raise FileError(f"this is not a WordPiece vocabulary in UTF-8, with {', '.join(WordPieces.MARKS)}")
    _check_size(parts.model, max(found.ids.values()) + 1)
    return found


def _parsed(data: bytes) -> WordPieces | Words | None:
    """From a tokenizer.json, or from a piece on each line, which its id may follow."""
    ids: dict[str, int] = {}
    with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError):
        text = data.decode("utf-8-sig")
        if text.lstrip().startswith("{"):
            model = json.loads(text)["model"]
            ids = {} if "merges" in model else {piece: int(i) for piece, i in model["vocab"].items()}
        else:
            lines = (line.strip(" \t\r").partition(" ") for line in re.split("\r\n?|\n", text.rstrip()))
            ids = {piece: int(own or i) for i, (piece, _, own) in enumerate(lines)}
    if not all(0 <= i < 2**31 for i in ids.values()):
        return None
    return next((kind(ids) for kind in (WordPieces, Words) if ids.keys() >= {*kind.MARKS}), None)


def _check_size(model: Model, count: int) -> None:
    """The embeddings are the longest table that the model gathers from. An id beyond it would be clamped."""
    nodes = model.graph.nodes if model.program().is_whole else ()
    tables = [node.inputs[0] for node in nodes if node.op.name == "gather" and node.inputs[0].is_constant]
    rows = max((table.shape[0] for table in tables), default=0)
    if rows and not 0 <= rows - count <= _SPARE_ROWS:
        raise ShapeError(f"the vocabulary has {count:,} pieces, but the model has embeddings for {rows:,}")

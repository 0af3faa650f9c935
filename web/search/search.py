"""Ranks sentences by how near their vectors are to a query's."""

import re
import unicodedata
from typing import Any

import numpy as np

import litewebnn as lw
from runner import Array, Runner, Settings, read, stop, stoppable, timing

SPARE_ROWS = 127
"""Some models round their table of embeddings up to a multiple of 128."""

encoder: Runner | None = None
vocabulary: dict[str, int] = {}
vectors: dict[str, Array] = {}


def encoder_in(data: bytes) -> Runner:
    model = lw.load(data)
    if [info.dtype.kind for info in model.inputs] != ["i", "i"]:
        raise lw.ShapeError("a sentence model takes ids and their mask; try this one in the playground")
    return Runner(model)


def vocabulary_in(data: bytes) -> dict[str, int]:
    found = {piece: i for i, piece in enumerate(lw.parse_labels(data))}
    if missing := [piece for piece in ("[CLS]", "[SEP]", "[UNK]") if piece not in found]:
        raise lw.FileError(f"this is not a WordPiece vocabulary: it has no {missing[0]}")
    return found


async def load(model: Any, text: Any) -> str | None:
    """Take a model, its vocabulary or both. Gives what is still missing."""
    global encoder, vocabulary
    new = model and await read(model, encoder_in), text and await read(text, vocabulary_in)
    encoder, vocabulary = new[0] or encoder, new[1] or vocabulary
    stop()
    vectors.clear()
    return "Waiting for a model" if not encoder else None if vocabulary else "Waiting for its vocabulary"


def check_vocabulary(model: lw.Model) -> None:
    """The embeddings are the longest table that the model gathers from. An id beyond it would be clamped."""
    nodes = model.graph.nodes if model.program().is_whole else ()
    tables = [node.inputs[0] for node in nodes if node.op.name == "gather" and node.inputs[0].is_constant]
    rows, count = max((table.shape[0] for table in tables), default=0), max(vocabulary.values()) + 1
    if rows and not 0 <= rows - count <= SPARE_ROWS:
        raise lw.ShapeError(f"the vocabulary has {count:,} pieces, but the model has embeddings for {rows:,}")


def pieces(word: str) -> list[str]:
    """WordPiece: again and again, the longest start that the vocabulary has."""
    found: list[str] = []
    while word:
        mark = "##" if found else ""
        size = next(
            (size for size in range(min(len(word), 100), 0, -1) if mark + word[:size] in vocabulary), 0
        )
        if not size:
            return ["[UNK]"]
        found, word = [*found, mark + word[:size]], word[size:]
    return found


def tokens(sentence: str, length: int) -> list[int]:
    plain = "".join(c for c in unicodedata.normalize("NFD", sentence.lower()) if not unicodedata.combining(c))
    words = re.findall(r"[^\W_\u4e00-\u9fff]+|\S", plain)
    inner = [piece for word in words for piece in pieces(word)]
    return [vocabulary[piece] for piece in ["[CLS]", *inner[: length - 2], "[SEP]"]]


async def embed(encoder: Runner, sentence: str, settings: Settings) -> Array:
    length = encoder.model.inputs[0].shape[1]
    ids = tokens(sentence, length)
    rows = ([1] * len(ids) if "mask" in info.name else ids for info in encoder.model.inputs)
    vector, *_ = await encoder(settings, *([row + [0] * (length - len(ids))] for row in rows))
    return np.ravel(vector / np.linalg.norm(vector))


@stoppable
async def search(query: str, sentences: list[str], settings: Settings) -> dict[str, Any] | None:
    global vectors
    if not encoder or not vocabulary:
        return None
    check_vocabulary(encoder.model)
    vectors = {
        text: vectors[text] if text in vectors else await embed(encoder, text, settings) for text in sentences
    }
    encoder.runs.clear()  # the panel shows the time of one sentence
    wanted = await embed(encoder, query, settings)
    scores = [(text, vector @ wanted) for text, vector in vectors.items()]
    return {"best": sorted(scores, key=lambda pair: -pair[1])[:5], "timing": timing(encoder)}

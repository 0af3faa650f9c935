"""Ranks sentences by how near their vectors are to a query's."""

import re
import unicodedata
from typing import Any

import numpy as np

import litewebnn as lw
from runner import Array, Runner, contents, timing

encoder: Runner | None = None
vocabulary: dict[str, int] = {}
vectors: dict[str, Array] = {}


async def load(model: Array | str | None, text: Array | str | None) -> str | None:
    """Take a model, its vocabulary or both. Gives what is still missing."""
    global encoder, vocabulary
    vectors.clear()
    if model is not None:
        loaded = lw.load(await contents(model))
        if [info.dtype.kind for info in loaded.inputs] != ["i", "i"]:
            raise lw.ShapeError("a sentence model takes ids and their mask; try this one in the playground")
        encoder = Runner(loaded)
    if text is not None:
        vocabulary = {piece: i for i, piece in enumerate(lw.parse_labels(await contents(text)))}
    return (
        "Waiting for a model"
        if not encoder
        else None
        if "[CLS]" in vocabulary
        else "Waiting for its vocabulary"
    )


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


async def embed(encoder: Runner, sentence: str, backend: str) -> Array:
    length = encoder.model.inputs[0].shape[1]
    ids = tokens(sentence, length)
    rows = ([1] * len(ids) if "mask" in info.name else ids for info in encoder.model.inputs)
    vector, *_ = await encoder(backend, *([row + [0] * (length - len(ids))] for row in rows))
    return np.ravel(vector / np.linalg.norm(vector))


async def search(query: str, sentences: list[str], backend: str) -> dict[str, Any] | None:
    global vectors
    if not encoder or "[CLS]" not in vocabulary:
        return None
    vectors = {
        text: vectors[text] if text in vectors else await embed(encoder, text, backend) for text in sentences
    }
    encoder.runs.clear()  # the panel shows the time of one sentence
    wanted = await embed(encoder, query, backend)
    scores = [(text, vector @ wanted) for text, vector in vectors.items()]
    return {"best": sorted(scores, key=lambda pair: -pair[1])[:5], "timing": timing(encoder)}

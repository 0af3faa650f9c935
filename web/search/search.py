"""Ranks sentences by how near their vectors are to a query's."""

from typing import Any

import litewebnn as lw
from runner import Answerer, Array, Settings, check_kind, read, stop, stoppable, timing

model: lw.Model | None = None
vocabulary: bytes | None = None
encoder: Answerer | None = None
vectors: dict[str, Array] = {}


def model_in(data: bytes) -> lw.Model:
    check_kind("embedding", lw.tasks.kind_of(found := lw.load(data)))
    return found


async def load(model_file: Any, text: Any) -> str | None:
    """Take a model, its vocabulary or both, unless they don't go together. Gives what is still missing."""
    global model, vocabulary, encoder
    new_model = await read(model_file, model_in) if model_file else model
    new_vocabulary = await read(text, bytes) if text else vocabulary
    if new_model and new_vocabulary is not None:
        encoder = Answerer(lw.tasks.prepare(new_model, tokenizer=new_vocabulary))
    model, vocabulary = new_model, new_vocabulary
    stop()
    vectors.clear()
    return None if encoder else "Waiting for its vocabulary" if model else "Waiting for a model"


@stoppable
async def search(query: str, sentences: list[str], settings: Settings) -> dict[str, Any] | None:
    global vectors
    if not encoder:
        return None
    vectors = {
        text: vectors[text] if text in vectors else (await encoder(settings, [text]))[0] for text in sentences
    }
    encoder.runs.clear()  # the panel shows the time of one sentence
    (wanted,) = await encoder(settings, [query])
    scores = [(text, vector @ wanted) for text, vector in vectors.items()]
    return {"best": sorted(scores, key=lambda pair: -pair[1])[:5], "timing": timing(encoder)}

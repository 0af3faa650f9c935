"""Answers a chat with a language model, piece by piece."""

from typing import Any

import litewebnn as lw
from litewebnn.io.packed import SETTINGS, TOKENIZERS
from litewebnn.tasks.generation import Generator, Reply
from litewebnn.tasks.kinds import made
from litewebnn.tasks.parts import Parts, opened
from runner import Answerer, Settings, panel, read

REPETITION_PENALTY = 1.1
"""Without one, a small model often repeats itself until its context is full."""

answerer: Answerer | None = None
"""The runner that compiles `task` for the visitor's choice."""
task: Generator | None = None
parts: Parts | None = None
early: dict[str, bytes] = {}
"""A tokenizer's files that came before any model."""


async def load(model: Any, texts: list[Any], settings: Settings) -> str | None:
    """Take a model, its tokenizer's files or both. Gives what is still missing."""
    global answerer, task, parts, early
    known = [file for file in texts if file.name in (*TOKENIZERS, *SETTINGS)]  # a hub's folder has others too
    if texts and not known and model is None:
        raise lw.FileError(f"{texts[0].name} is not a tokenizer's file, such as tokenizer.json.")
    files = early | {file.name: await read(file, bytes) for file in known}
    if not (new := parts if model is None else await read(model, opened)):
        early = files
        return "Waiting for a model"
    new, early = new._replace(tokenizer={**(new.tokenizer or {}), **files}), {}
    generator = made("generation", new)
    assert isinstance(generator, Generator)
    await (ready := Answerer(generator)).switch(settings)
    if task:
        await task.close()
    answerer, task, parts = ready, generator, new
    return None if task.tokenizer else "Waiting for its tokenizer.json"


async def reply(messages: list[dict[str, str]], temperature: float, settings: Settings) -> dict[str, Any]:
    assert answerer and task and task.tokenizer
    # A model with no chat template continues the last text.
    prompt = messages if task.tokenizer.chats else messages[-1]["content"]
    answer = task.stream(
        prompt, temperature=temperature, repetition_penalty=REPETITION_PENALTY, truncate=True
    )
    await answerer.switch(settings)
    async for text in answer:
        lw.page.send("piece", {"text": text, **statistics(answer, task.context)})
    ms = 1000 / answer.tokens_per_second if answer.tokens_per_second else 0
    end = {"ended": answer.ended, "dropped": answer.dropped, "timing": panel(ms, task.report)}
    return statistics(answer, task.context) | end


def stop() -> None:
    if task and task.latest:
        task.latest.cancel()


def statistics(answer: Reply, context: int) -> dict[str, Any]:
    used = min(len(answer.prompt + answer.ids) / context, 1)
    return {"rate": answer.tokens_per_second, "used": used}

"""Answers a chat with a language model, piece by piece."""

from typing import Any

import litewebnn as lw
from litewebnn.tasks.generation import Generator, Reply
from litewebnn.tasks.parts import Parts, opened
from runner import Settings, panel, read, stoppable
from runner import stop as stop

task: Generator | None = None
name: str | None = None
parts: Parts | None = None
compiled_for: Settings = {}


async def load(model: Any, texts: list[Any], settings: Settings) -> dict[str, str | None]:
    """Take a model, its tokenizer's files or both. Gives the model's name, and what is still missing."""
    global task, name, parts, compiled_for
    new = await read(model, opened) if model else parts
    if not new:
        return {"name": None, "missing": "Waiting for a model" + ", with those files" * bool(texts)}
    new = new._replace(tokenizer={**(new.tokenizer or {}), **{f.name: await read(f, bytes) for f in texts}})
    task, parts, compiled_for = await Generator(new).compile(**settings), new, settings
    if model:
        name = "this site's own" if isinstance(model, str) else model.name
    return {"name": name, "missing": None if task.tokenizer else "Waiting for its tokenizer.json"}


async def reply(messages: list[dict[str, str]], temperature: float, settings: Settings) -> dict[str, Any]:
    global compiled_for
    assert task and task.tokenizer
    if settings != compiled_for:
        await task.compile(**settings)
        compiled_for = settings
    # A model with no chat template continues the last text.
    answer = task.stream(messages if task.tokenizer.chats else messages[-1]["content"], temperature=temperature)
    await send_pieces(answer, task.context)
    ms = 1000 / answer.tokens_per_second if answer.tokens_per_second else 0
    return figures(answer, task.context) | {"ended": answer.ended or "cancelled", "timing": panel(ms, task.report)}


@stoppable
async def send_pieces(answer: Reply, context: int) -> None:
    async for text in answer:
        lw.page.send("piece", {"text": text, **figures(answer, context)})


def figures(answer: Reply, context: int) -> dict[str, Any]:
    return {"rate": answer.tokens_per_second, "used": min(len(answer.prompt + answer.ids) / context, 1)}

"""The work of `chat`. With `--local` it is imported; otherwise it is sent to a page as text, anew for each call."""

import sys
import time
from typing import Any

from litewebnn import tasks
from litewebnn.errors import ArgumentError
from litewebnn.tasks.generation import Generator

_SECONDS = 0.1
_kept = vars(sys.modules["__main__"])


async def load(data: bytes, tokenizer: dict[str, bytes], settings: dict[str, Any]) -> bool:
    """Whether the model has a chat template."""
    task = await tasks.load(data, kind="generation", tokenizer=tokenizer, **settings)
    assert isinstance(task, Generator)
    if not task.tokenizer:
        raise ArgumentError("this model has no tokenizer in its file: name one with --tokenizer")
    _kept["_chat"] = task
    return task.tokenizer.chats


async def ask(prompt: Any, options: dict[str, Any]) -> None:
    _kept["_chat"].stream(prompt, truncate=True, **options)


async def listen() -> tuple[str, tuple[str, int, float, int] | None]:
    """What the model writes in a moment. At the end, also why it ended, its tokens, their rate, and `dropped`."""
    reply, text, until = _kept["_chat"].latest, "", time.monotonic() + _SECONDS
    async for piece in reply:
        text += piece
        if time.monotonic() > until:
            return text, None
    return text, (reply.ended, len(reply.ids), reply.tokens_per_second, reply.dropped)

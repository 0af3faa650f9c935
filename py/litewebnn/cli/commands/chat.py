"""Talk to a language model, which runs in a headless browser."""

import asyncio
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import AsyncIterator
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import Any

from litewebnn.cli import chat_jobs
from litewebnn.cli.commands.common import Worker, add_backend, add_threads, threads_of, worker
from litewebnn.errors import ArgumentError, LimitError, located
from litewebnn.files import read_bytes
from litewebnn.tasks.tokenization.files import files_of
from litewebnn.terminal import notice, say

_OPTIONS = {
    "max_tokens": (int, "the most in a reply (default: until the model stops, or its context is full)"),
    "temperature": (float, "default: 0, which is greedy"),
    "top_k": (int, "default: 50"),
    "top_p": (float, "default: 1"),
    "repetition_penalty": (float, "default: 1, which is none"),
    "seed": (int, "default: a new one each time"),
}
_ENDINGS = {"length": "; --max-tokens cut it short", "context": "; the context is full"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a .litertlm, a .task or a .tflite file")
    parser.add_argument("prompt", nargs="?", help="answer this and exit (default: answer each line of input)")
    parser.add_argument("--tokenizer", type=Path, metavar="PATH", help="a tokenizer.json, or its folder")
    parser.add_argument("--system", metavar="TEXT", help="the system's message")
    for name, (kind, what) in _OPTIONS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=what)
    add_backend(parser, default="auto")
    add_threads(parser)
    parser.add_argument(
        "--local", action="store_true", help="work in this process, on NumPy, with no browser"
    )


async def main(args: Namespace) -> None:
    data, tokenizer = read_bytes(args.model), files_of(args.tokenizer)
    options = {name: value for name in _OPTIONS if (value := getattr(args, name)) is not None}
    opening = [] if args.system is None else [{"role": "system", "content": args.system}]
    async with worker(args.local) as call:
        with located(str(args.model)):
            chats = await call(chat_jobs.load, data, tokenizer, threads_of(args) | {"backend": args.backend})
        if opening and not chats:
            raise ArgumentError("--system needs a model with a chat template")
        if not chats:
            notice("the model has no chat template, so it continues each text")
        turns: list[dict[str, str]] = []
        async for line in _lines(args.prompt):
            if line == "/new":
                turns = []
                continue
            asked = [*turns, {"role": "user", "content": line}]
            try:
                answer, dropped = await _answer(call, opening + asked if chats else line, options)
                if answer.strip():  # a model that has read a blank answer gives more of them
                    turns = [*asked[dropped:], {"role": "assistant", "content": answer}]
            except LimitError as error:
                if args.prompt is not None or not sys.stdin.isatty():
                    raise
                notice(str(error))


async def _answer(call: Worker, prompt: Any, options: dict[str, Any]) -> tuple[str, int]:
    """Print the answer as it comes. Gives it, and how many old messages were dropped to make room for it."""
    await call(chat_jobs.ask, prompt, options)
    answer, end = "", None
    while not end:
        text, end = await call(chat_jobs.listen)
        say(text, end="\n" if end else "")
        answer += text
    ending, count, rate, dropped = end
    notice(f"{count} tokens, {rate:.0f} a second{_ENDINGS.get(ending, '')}")
    if dropped:
        notice(f"to make room, the model has forgotten the {dropped} oldest messages")
    return answer, dropped


async def _lines(prompt: str | None) -> AsyncIterator[str]:
    if prompt is not None:
        yield prompt
        return
    if is_person := sys.stdin.isatty():
        notice("/new starts a new chat, and Ctrl-C ends it")
    while True:
        say("> " if is_person else "", end="")
        if not (line := await _next_line()):
            return
        if line.strip():
            yield line.strip()


async def _next_line() -> str:
    """The next line of input, read by a thread that nothing waits for, so that Ctrl-C ends the command at once."""
    line = Future[str]()
    line.set_running_or_notify_cancel()

    def read() -> None:
        try:
            line.set_result(sys.stdin.readline())
        except ValueError as error:
            line.set_exception(ArgumentError(f"can't read the input as text: {error}"))

    Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(line)

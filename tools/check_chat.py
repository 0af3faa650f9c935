"""Asks a language model questions in a browser, beside LiteRT: `python tools/check_chat.py MODEL [QUESTION…]`.

It also tells how much the task adds to the time that the model takes for a token. If `litert-lm-api` is
installed, LiteRT-LM answers too, from the same file.
"""

import asyncio
import sys
from importlib import import_module
from importlib.util import find_spec
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

import litewebnn as lw
from litewebnn.hosting.chromium import launch
from litewebnn.hosting.page import open_page
from litewebnn.tasks.generation import conventions
from litewebnn.tasks.generation.tokenizer import Tokenizer

QUESTIONS = [
    "What is the capital of France?",
    "What is 2 + 2?",
    "Who wrote Romeo and Juliet?",
    "What colour is a banana?",
    "How many days are in a week?",
    "Why is the sky blue?",
    "Say hello in Spanish.",
    "What is the largest planet?",
]
TOKENS = 32
IN_PAGE = """
import time
import litewebnn as lw

async def ask(data, questions, count):
    task, run, times, costs = await lw.tasks.load(data), lw.Session.run, [], {}
    answers = [(await task(each, max_tokens=count), task.latest.prompt, task.latest.ids) for each in questions]

    async def timed(*args):
        started = time.perf_counter()
        outputs = await run(*args)
        times.append(time.perf_counter() - started)
        return outputs

    lw.Session.run = timed
    warm = {"temperature": 0.8, "top_p": 0.9, "seed": 0}
    for name, options in {"greedy": {}, "top-k and top-p": warm, "top-p alone": warm | {"top_k": None}}.items():
        costs[name], started = [], None
        async for _ in task.stream("Tell a long story about a lighthouse.", max_tokens=2 * count, **options):
            if started:
                costs[name].append((sum(times), time.perf_counter() - started - sum(times)))
            times.clear()
            started = time.perf_counter()
    return answers, costs
"""


def written(data: bytes, prompt: list[int], stops: list[Any]) -> tuple[list[int], list[Any]]:
    """LiteRT's greedy ids with XNNPACK, and the logits of each, and of the stop token."""
    ids, rows = [*prompt], []
    logits = import_module("support.chat_files").litert_logits(data, ids)
    for row in islice(logits, len(prompt) - 1, len(prompt) + TOKENS - 1):
        rows.append(row)
        if row.argmax() in stops:
            break
        ids.append(int(row.argmax()))
    return ids[len(prompt) :], rows


def by_litert_lm(path: Path, question: str) -> str:
    with (
        import_module("litert_lm").Engine(str(path), cache_dir=":nocache") as engine,
        engine.create_conversation() as conversation,
    ):
        return str(conversation.send_message(question))


def verdict(ids: list[int], expected: list[int], rows: list[Any], stops: list[Any]) -> str:
    if ids == expected:
        return "the same"
    place = next(i for i, (ours, theirs) in enumerate(zip_longest(ids, expected)) if ours != theirs)
    chosen = ids[place : place + 1] or [stop for stop in stops if isinstance(stop, int)]
    lead = rows[place].max() - rows[place][chosen].max()
    return f"parts after {place} tokens, where LiteRT's choice leads by {lead:.2f}"


async def main(path: Path, questions: list[str]) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    async with launch() as browser, open_page(browser) as page:
        answers, costs = await page.call(IN_PAGE, "ask", path.read_bytes(), questions, TOKENS)
    for name, pairs in costs.items():
        for average in np.mean, np.median:
            running, added = 1000 * average(pairs, 0)
            print(
                f"{name}, {average.__name__}: the model takes {running:.2f} ms, and the task adds {added:.2f}"
            )
    model = lw.load(path)
    data, rules = model.to_bytes(), conventions.read(model.files)
    tokenizer = await Tokenizer.of(model.files, rules)
    assert tokenizer
    stops = [*map(tokenizer.stop, rules.stops)]
    for question, (text, prompt, ids) in zip(questions, answers):
        assert text == tokenizer.decode(ids)
        assert prompt == await tokenizer.prompt([{"role": "user", "content": question}])
        expected, rows = written(data, prompt, stops)
        print(f"\n{question}\n  ours: {text!r}\n  LiteRT's: {tokenizer.decode(expected)!r}")
        if find_spec("litert_lm"):
            print(f"  LiteRT-LM's: {by_litert_lm(path, question)[: len(text)]!r}")
        print(f"  {verdict(ids, expected, rows, stops)}", flush=True)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2:] or QUESTIONS))

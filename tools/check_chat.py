"""Asks a language model a question in a browser, beside LiteRT: `python tools/check_chat.py MODEL [QUESTION]`.

It also tells how much the task adds to the time that the model takes for a token.
"""

import asyncio
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

import litewebnn as lw
from litewebnn.hosting.chromium import launch
from litewebnn.hosting.page import open_page
from litewebnn.tasks.generation import conventions
from litewebnn.tasks.generation.tokenizer import Tokenizer

QUESTION, TOKENS = "What is the capital of France?", 32
IN_PAGE = """
import time
import litewebnn as lw

async def ask(data, question, count):
    task, run, times, costs = await lw.tasks.load(data), lw.Session.run, [], {}
    answer = await task(question, max_tokens=count), task.latest.prompt, task.latest.ids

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
    return answer, costs
"""


async def main(path: Path, question: str = QUESTION) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    oracle = import_module("support.chat_files")
    async with launch() as browser, open_page(browser) as page:
        (text, prompt, ids), costs = await page.call(IN_PAGE, "ask", path.read_bytes(), question, TOKENS)
    print(text, flush=True)
    for name, pairs in costs.items():
        for average in np.mean, np.median:
            running, added = 1000 * average(pairs, 0)
            print(
                f"{name}, {average.__name__}: the model takes {running:.2f} ms, and the task adds {added:.2f}"
            )
    model = lw.load(path)
    tokenizer = await Tokenizer.of(model.files, conventions.read(model.files))
    assert tokenizer and text == tokenizer.decode(ids)
    assert prompt == await tokenizer.prompt([{"role": "user", "content": question}])
    found = oracle.partings(model.file, prompt, ids)
    print(f"{len(ids) - len(found)} of {len(ids)} tokens are LiteRT's")
    for place, lead, doubt in found:
        print(f"at token {place} it prefers another by {lead:.3f}; its own kernels differ by {doubt:.3f}")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), *sys.argv[2:3]))

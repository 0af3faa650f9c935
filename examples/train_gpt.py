"""Trains a character-level GPT on a text file, and writes some text.

litewebnn exec --mount FOLDER examples/train_gpt.py FILE_IN_FOLDER
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

import litewebnn as lw
from litewebnn import nn
from litewebnn.optim import AdamW, AdamWConfig, WarmupCosine

CONTEXT, BATCH = 64, 12


async def validation_loss(gpt: nn.GPT, ids: Any) -> float:
    """Over all the whole batches that `ids` has, with no overlap."""
    count = (len(ids) - 1) // (BATCH * CONTEXT)
    x, y = (ids[start:][: count * BATCH * CONTEXT].reshape(count, BATCH, CONTEXT) for start in (0, 1))
    with gpt.evaluating():
        model = lw.trace(lambda x, y: nn.cross_entropy(gpt(x), y), x[0], y[0])
    async with await model.compile() as session:
        return float(np.mean([(await session.run(*batch))["output"] for batch in zip(x, y)]))


async def write(gpt: nn.GPT, start: Any, length: int) -> list[int]:
    ids = [*start]
    async with await lw.trace(lambda x: (gpt(x)[0, -1] / 0.8).softmax(), [start]).compile() as session:
        for _ in range(length):
            chances = (await session.run([ids[-CONTEXT:]]))["output"].astype(float)
            ids.append(lw.rng().choice(len(chances), p=chances / chances.sum()))
    return ids[CONTEXT:]


async def main(path: Path, steps: int, backend: Any) -> None:
    try:
        alphabet, ids = np.unique(list(path.read_text("utf-8-sig")), return_inverse=True)
    except (OSError, UnicodeDecodeError) as error:
        raise SystemExit(f"can't read {path} as UTF-8 text: {error}") from None
    training, validation = np.split(ids.astype(np.int32), [len(ids) * 9 // 10])
    if len(validation) <= BATCH * CONTEXT:
        raise SystemExit(f"{path} is too short: it needs {10 * BATCH * CONTEXT + 10} characters")

    lw.seed(0)
    gpt = nn.GPT(len(alphabet), CONTEXT, width=128, heads=4, layers=4)
    decays = [0.1 if p.ndim > 1 else 0 for p in gpt.parameters()]
    optimizer = AdamW(gpt.parameters(), AdamWConfig(beta2=0.99), decays)
    schedule = WarmupCosine(peak=3e-3, warmup=steps // 10, steps=steps)

    started = time.perf_counter()
    async with lw.compile_step(
        lambda x, y: nn.cross_entropy(gpt(x), y), optimizer, backend, max_norm=1, static=True
    ) as step:
        for i in range(steps):
            optimizer.set_learning_rate(schedule(i))
            rows = training[
                lw.rng().integers(len(training) - CONTEXT, size=(BATCH, 1)) + np.arange(CONTEXT + 1)
            ]
            loss = await step(rows[:, :-1], rows[:, 1:])
            if i == 0:
                print(step.report)
            if (i + 1) % 100 == 0:
                print(f"step {i + 1}: loss {loss:.3f}, {time.perf_counter() - started:.0f} s", flush=True)
    print(f"validation loss {await validation_loss(gpt, validation):.3f}\n")
    print("".join(alphabet[await write(gpt, validation[:CONTEXT], 300)]))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", type=Path)
parser.add_argument("--steps", type=int, default=1500)
parser.add_argument("--backend", choices=["auto", "webnn", "numpy"], default="auto")
args = parser.parse_args()
await main(args.text, args.steps, args.backend)  # type: ignore[top-level-await]

"""Trains a small GPT on characters, a few steps for each call, so that the page can pause it."""

import time
from pathlib import Path
from typing import Any

import numpy as np

import litewebnn as lw
from litewebnn import nn
from litewebnn.optim import AdamW, AdamWConfig, WarmupCosine
from runner import read

CONTEXT, BATCH = 48, 12
CHECKPOINT = "litewebnn GPT demo"
SCHEDULE = WarmupCosine(peak=4e-3, warmup=40, steps=3000)


class Training:
    def __init__(self, text: str):
        if len(text) <= 2 * CONTEXT:
            raise lw.ArgumentError(f"the text is too short: it needs over {2 * CONTEXT} characters")
        lw.seed(0)
        self.text, self.losses = text, list[float]()
        self.alphabet, self.ids = np.unique(list(text), return_inverse=True)
        self.gpt = nn.GPT(len(self.alphabet), CONTEXT, width=96, heads=4, layers=2)
        self.optimizer = AdamW(self.gpt.parameters(), AdamWConfig(beta2=0.99, weight_decay=0.01))
        self.steps = {
            name: lw.compile_step(self.loss, self.optimizer, name, max_norm=1) for name in ("auto", "numpy")
        }

    def loss(self, rows: lw.Tensor) -> lw.Tensor:
        return nn.cross_entropy(self.gpt(rows[:, :-1]), rows[:, 1:])

    async def step(self, backend: str) -> float:
        """Take one, and give its milliseconds."""
        started, starts = time.perf_counter(), lw.rng().integers(len(self.ids) - CONTEXT, size=(BATCH, 1))
        self.optimizer.set_learning_rate(SCHEDULE(self.optimizer.step_count))
        self.losses.append(await self.steps[backend](self.ids[starts + np.arange(CONTEXT + 1)]))
        return (time.perf_counter() - started) * 1000

    async def write(self, backend: Any, length: int) -> str:
        ids, random = self.ids[:CONTEXT].tolist(), np.random.default_rng()
        model = lw.trace(lambda ids: self.gpt(ids)[0, -1], [ids])
        async with await model.compile(backend) as session:
            for _ in range(length):
                logits = (await session.run([ids[-CONTEXT:]]))["output"]
                ids.append(int(np.argmax(logits / 0.8 + random.gumbel(size=logits.shape))))
        return "".join(self.alphabet[ids[CONTEXT:]])


checkpoint = await lw.Checkpoint.stored(CHECKPOINT)  # type: ignore[top-level-await]
training = Training(checkpoint.settings["text"] if checkpoint else Path("shakespeare.txt").read_text("utf-8"))
if checkpoint:
    checkpoint.restore(training.gpt, training.optimizer)
    training.losses = checkpoint.settings["losses"]


def training_on(data: bytes) -> Training:
    try:
        return Training("\n".join(data.decode("utf-8-sig").splitlines()))
    except UnicodeDecodeError:
        raise lw.FileError("this is not UTF-8 text, so the run is as it was") from None


async def restart(file: Any) -> None:
    global training
    training = await read(file, training_on) if file else training_on(Path("shakespeare.txt").read_bytes())


async def train(backend: str) -> dict[str, Any]:
    """A fifth of a second's steps."""
    times = [await training.step(backend)]
    while sum(times) < 200:
        times.append(await training.step(backend))
    timing = {"ms": np.median(times), "report": training.steps[backend].report.to_dict()}
    return {"losses": np.array(training.losses), "timing": timing}


async def keep_and_write(backend: str) -> str:
    await training.steps[backend].sync()
    settings = {"text": training.text, "losses": training.losses}
    await lw.Checkpoint.of(training.gpt, training.optimizer, settings).store(CHECKPOINT)
    return await training.write(backend, 240)

"""Trains a small GPT on characters, a few steps for each call, so that the page can pause it."""

import time
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

import litewebnn as lw
from litewebnn import nn
from litewebnn.optim import AdamW, AdamWConfig, WarmupCosine
from runner import Settings, panel, read

CONTEXT, BATCH = 48, 12
CHECKPOINT = "litewebnn GPT demo"
SHAKESPEARE = Path("shakespeare.txt").read_text("utf-8")
SCHEDULE = WarmupCosine(peak=4e-3, warmup=40, steps=3000)


class Training:
    def __init__(self, text: str = SHAKESPEARE, name: str = "Shakespeare"):
        if len(text) <= 2 * CONTEXT:
            raise lw.ArgumentError(f"the text is too short: it needs over {2 * CONTEXT} characters")
        lw.seed(0)
        self.text, self.name, self.losses = text, name, list[float]()
        self.alphabet, self.ids = np.unique(list(text), return_inverse=True)
        self.gpt = nn.GPT(len(self.alphabet), CONTEXT, width=96, heads=4, layers=2)
        self.optimizer = AdamW(self.gpt.parameters(), AdamWConfig(beta2=0.99, weight_decay=0.01))
        self.use({})

    def use(self, settings: Settings) -> None:
        """A new step takes the weights from wherever the last one left them."""
        self.settings = settings
        self.compiled = lw.compile_step(self.loss, self.optimizer, max_norm=1, static=True, **settings)

    def loss(self, rows: lw.Tensor) -> lw.Tensor:
        return nn.cross_entropy(self.gpt(rows[:, :-1]), rows[:, 1:])

    async def step(self) -> float:
        """Take one, and give its milliseconds."""
        started, starts = time.perf_counter(), lw.rng().integers(len(self.ids) - CONTEXT, size=(BATCH, 1))
        self.optimizer.set_learning_rate(SCHEDULE(self.optimizer.step_count))
        self.losses.append(await self.compiled(self.ids[starts + np.arange(CONTEXT + 1)]))
        return (time.perf_counter() - started) * 1000

    async def write(self, settings: Settings, length: int) -> str:
        await self.compiled.sync()
        ids, random = self.ids[:CONTEXT].tolist(), np.random.default_rng()
        model = lw.trace(lambda ids: self.gpt(ids)[0, -1], [ids])
        async with await model.compile(**settings) as session:
            for _ in range(length):
                logits = (await session.run([ids[-CONTEXT:]]))["output"]
                ids.append(int(np.argmax(logits / 0.8 + random.gumbel(size=logits.shape))))
        return "".join(self.alphabet[ids[CONTEXT:]])

    async def keep(self, key: str) -> None:
        await self.compiled.sync()
        run = {"text": self.text, "name": self.name, "losses": self.losses}
        await lw.Checkpoint.of(self.gpt, self.optimizer, run).store(key)


async def resumed(key: str) -> Training | None:
    if not (checkpoint := await lw.Checkpoint.stored(key)):
        return None
    text = checkpoint.settings["text"]
    found = (
        Training() if text == SHAKESPEARE else Training(text, checkpoint.settings.get("name", "your text"))
    )
    checkpoint.restore(found.gpt, found.optimizer)
    found.losses = checkpoint.settings["losses"]
    return found


unsaved = ""
"""Why the run isn't saved, if it isn't."""
try:
    training, may_save = await resumed(CHECKPOINT) or Training(), True  # type: ignore[top-level-await]
except lw.Error as error:
    training, may_save = Training(), False
    unsaved = f"the saved run can't be read, and stays until you start over ({error})"


def restart() -> None:
    global training, may_save
    training, may_save = Training(training.text, training.name), True


def training_on(name: str, data: bytes) -> Training:
    try:
        return Training("\n".join(data.decode("utf-8-sig").splitlines()), name)
    except UnicodeDecodeError:
        raise lw.FileError("this is not UTF-8 text, so the run is as it was") from None


def key_for(text: str) -> str:
    return f"{CHECKPOINT} {sha256(text.encode()).hexdigest()}"


async def choose(file: Any, may_drop: bool) -> bool:
    """Put this run aside, and go on with the one for a visitor's text, or for Shakespeare. Say whether it could."""
    global training
    try:
        await training.keep(key_for(training.text))
    except lw.FileError:
        if not may_drop:
            return False
    fresh = await read(file, partial(training_on, file.name)) if file else Training()
    kept = None
    with suppress(lw.FileError):  # there is no storage to resume from
        kept = await resumed(key_for(fresh.text))
    training = kept or fresh
    training.name = fresh.name  # the same text may come under a new name
    return True


async def train(settings: Settings) -> dict[str, Any]:
    """Half a second's steps. They are saved before they are shown, so a reload loses none that was seen."""
    global unsaved
    if settings != training.settings:
        training.use(settings)
    times = [await training.step()]
    while sum(times) < 500:
        times.append(await training.step())
    if may_save:
        try:
            await training.keep(CHECKPOINT)
            unsaved = ""
        except lw.FileError as error:
            unsaved = str(error)
    return progress() | {"timing": panel(float(np.median(times)), training.compiled.report)}


def progress() -> dict[str, Any]:
    text = {"name": training.name, "isOwn": training.text != SHAKESPEARE}
    return {"losses": np.array(training.losses), "unsaved": unsaved, **text}


async def write(settings: Settings) -> str:
    return await training.write(settings, 240)

"""Trains one layer on what a frozen MobileNet sees in the visitor's pictures, and saves the two as one model."""

from typing import Any

import numpy as np

import litewebnn as lw
from litewebnn import nn
from litewebnn.optim import SGD
from runner import Array, Runner, Settings, timing

SIDE, MARGIN = 300, 60
STEPS, BATCH, RATE = 200, 32, 0.002
EXAMPLE = np.zeros((1, SIDE, SIDE, 3))

mobilenet = nn.Pretrained(lw.load("features.tflite"))
body = nn.Sequential(mobilenet, lambda h: h.mean((1, 2)))
describer = Runner(lw.trace(body, EXAMPLE).with_pixel_input())


class Head(nn.Module):
    """A classifier that reads how a picture's features differ from the usual ones."""

    def __init__(self, classes: list[Array]):
        self.mean = np.mean([rows.mean(0) for rows in classes], 0)
        self.spread = float(np.sqrt(np.mean([np.square(rows - self.mean).mean() for rows in classes]))) + 1e-3
        self.linear = nn.Linear(len(self.mean), len(classes))
        self.linear.load_state_dict({name: 0 * x for name, x in self.linear.state_dict().items()})

    def forward(self, features: lw.Tensor) -> Any:
        return self.linear((features - self.mean) / self.spread)


head: Head | None = None


async def describe(picture: Any, settings: Settings) -> Array:
    """The features of the picture and of two of its corners, so that a few pictures teach more."""
    larger = lw.page.pixels(picture, SIDE + MARGIN, SIDE + MARGIN)
    views = lw.page.pixels(picture, SIDE, SIDE), larger[:SIDE, :SIDE], larger[MARGIN:, MARGIN:]
    rows = [(await describer(settings, view))[0] for view in views]
    describer.runs.clear()
    return np.concatenate(rows)


async def train(examples: list[list[Array]], settings: Settings) -> None:
    """Train the head. Each class is drawn as often as any other, however many pictures it has."""
    global head
    lw.seed(0)
    classes = [np.concatenate(pictures) for pictures in examples]
    new = Head(classes)
    optimizer = SGD(new.parameters(), RATE)
    async with lw.compile_step(
        lambda x, y: nn.cross_entropy(new(x), y), optimizer, static=True, **settings
    ) as step:
        for _ in range(STEPS):
            drawn = lw.rng().integers(len(classes), size=BATCH)
            await step(np.stack([classes[i][lw.rng().integers(len(classes[i]))] for i in drawn]), drawn)
    head = new


async def answer(picture: Any, settings: Settings) -> dict[str, Any]:
    (features,) = await describer(settings, picture)
    return {"scores": head(features)[0].softmax() if head else None, "timing": timing(describer)}


def file(labels: list[str]) -> bytes:
    assert head
    classifier = nn.Sequential(body, head, lambda logits: logits.softmax())
    return lw.trace(lambda image: {"scores": classifier(image)}, EXAMPLE).to_bytes(
        weights="int8", labels=labels
    )

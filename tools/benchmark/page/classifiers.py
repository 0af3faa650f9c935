"""Networks that are written once, for our `nn` and for PyTorch's, each with the shape of its batches."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import litewebnn as lw
from litewebnn.graph import Array


def cnn(nn: Any) -> Any:
    """Three convolutions, each with BatchNorm, ReLU and a max pool, for pictures of 32 by 32."""
    layers: list[Any] = []
    for inputs, outputs in (3, 32), (32, 64), (64, 128):
        layers += (
            nn.Conv2d(inputs, outputs, 3, padding=1),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 4 * 4, 10))


def lstm(nn: Any) -> Any:
    """It gives a class for each item of a sequence."""

    class Tagger(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.lstm, self.head = nn.LSTM(64, 128, batch_first=True), nn.Linear(128, 10)

        def forward(self, x: Any) -> Any:
            return self.head(self.lstm(x)[0]).reshape(-1, 10)

    return Tagger()


class Classifier(NamedTuple):
    make: Callable[[Any], Any]
    shape: tuple[int, ...]
    targets: int

    def with_batch(self) -> tuple[Any, list[Array]]:
        lw.seed(0)
        batch: list[Array] = [
            lw.rng().random(self.shape, np.float32),
            lw.rng().integers(10, size=self.targets),
        ]
        return self.make(lw.nn), batch


CLASSIFIERS = {"CNN": Classifier(cnn, (32, 3, 32, 32), 32), "LSTM": Classifier(lstm, (32, 32, 64), 32 * 32)}

"""A schedule for the learning rate."""

import math
from dataclasses import dataclass

from litewebnn.errors import AutogradError
from litewebnn.optim.base import checked


@dataclass(frozen=True)
class WarmupCosine:
    """A learning rate that climbs to `peak` over `warmup` steps, and falls along a cosine until step `steps`.

    From there on it is `peak * floor`. Call it with a step's number, from 0.
    """

    peak: float
    warmup: int
    steps: int
    floor: float = 0.1

    def __post_init__(self) -> None:
        checked("peak", self.peak, "above 0")
        checked("floor", self.floor, "from 0 to 1")
        if checked("warmup", self.warmup, "0 or more") > checked("steps", self.steps, "above 0"):
            raise AutogradError(f"a warm-up of {self.warmup} doesn't fit in {self.steps} steps")

    def __call__(self, step: int) -> float:
        if checked("step", step, "0 or more") < self.warmup:
            return self.peak * (step + 1) / self.warmup
        done = 1 if step >= self.steps else (step - self.warmup) / (self.steps - self.warmup)
        share = self.floor + (1 - self.floor) * (1 + math.cos(math.pi * done)) / 2
        return self.peak * max(share, 1e-12)  # a learning rate is never 0

"""Optimizers, and a schedule for their learning rate."""

from typing import TYPE_CHECKING

from litewebnn.autograd import habits
from litewebnn.optim.adamw import Adam, AdamCheckpoint, AdamW, AdamWCheckpoint, AdamWConfig
from litewebnn.optim.base import Optimizer
from litewebnn.optim.schedule import WarmupCosine
from litewebnn.optim.sgd import SGD, SGDCheckpoint, sgd_step

__all__ = [
    "SGD",
    "Adam",
    "AdamCheckpoint",
    "AdamW",
    "AdamWCheckpoint",
    "AdamWConfig",
    "Optimizer",
    "SGDCheckpoint",
    "WarmupCosine",
    "sgd_step",
]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise habits.missing("module 'litewebnn.optim'", name, habits.OF_OPTIM)

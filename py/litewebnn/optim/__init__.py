"""Optimizers, and a schedule for their learning rate."""

from litewebnn.optim.adamw import AdamW, AdamWCheckpoint, AdamWConfig
from litewebnn.optim.base import Optimizer
from litewebnn.optim.schedule import WarmupCosine
from litewebnn.optim.sgd import SGD, SGDCheckpoint, sgd_step

__all__ = [
    "SGD",
    "AdamW",
    "AdamWCheckpoint",
    "AdamWConfig",
    "Optimizer",
    "SGDCheckpoint",
    "WarmupCosine",
    "sgd_step",
]

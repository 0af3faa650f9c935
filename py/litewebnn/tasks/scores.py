"""Turns logits into chances."""

import numpy as np

from litewebnn.graph import Array

_SLACK = 0.01


def sigmoid(logits: Array) -> Array:
    result: Array = 1 / (1 + np.exp(-np.clip(logits, -80, 80)))
    return result


def chances(scores: Array) -> Array:
    """Scores from 0 to 1 as they are. Any others are logits, of the classes along the last axis."""
    if -_SLACK <= scores.min() <= scores.max() <= 1 + _SLACK:
        return scores.clip(0, 1)
    if scores.shape[-1] == 1:
        return sigmoid(scores)
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    result: Array = powers / powers.sum(axis=-1, keepdims=True)
    return result

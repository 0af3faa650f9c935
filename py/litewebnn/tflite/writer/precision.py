"""Estimates how far narrow weights would move a layer's results."""

import numpy as np

from litewebnn.graph import Array
from litewebnn.tflite.writer.channels import CHANCE, Channels, ratio
from litewebnn.tflite.writer.layers import Layer

_ROUNDING_NOISE = (1 / 255) ** 2 / 12
"""The variance that rounding an input to 8 bits adds to it, over the square of its range."""
_RANGE = 4
"""The range of a channel, in standard deviations."""


def relative_error(layer: Layer, restored: Array, channels: Channels, rounds_input: bool) -> float:
    """The error of a layer's results over their spread, if its weights were `restored` from fewer bits."""
    weights = layer.weights.evaluate()
    errors = restored - weights
    return max(
        _by_channels(layer, weights, errors, channels, rounds_input),
        _by_differences(layer, weights, errors),
        _by_sums(layer, weights, errors) if channels.is_unknown(layer.input) else 0,
    )


def _by_channels(
    layer: Layer, weights: Array, errors: Array, channels: Channels, rounds_input: bool
) -> float:
    """A layer's estimated error.

    Each unit's error counts as much as later layers rest on it, and grows with any mean that is cancelled.
    """
    squares, noise = layer.squares(weights), layer.squares(errors)
    variances = channels.input_variances(layer, squares)
    spread_error = (noise * variances).sum(2)
    mean_error = ratio(noise.sum(2), squares.sum(2))
    if rounds_input:  # the input's range has to hold both its largest channel and its mean
        spread_error += squares.sum(2) * variances.max() * _RANGE**2 * _ROUNDING_NOISE
        mean_error += _ROUNDING_NOISE
    by_unit = ratio(spread_error, (squares * variances).sum(2)).ravel()
    by_unit += mean_error.ravel() * channels.offsets(layer) ** 2
    shares = channels.shares(layer.node.output)
    return float(np.sqrt(by_unit @ shares if shares.size == by_unit.size else by_unit.mean()))


def _by_differences(layer: Layer, weights: Array, errors: Array) -> float:
    """A norm or a softmax removes what all units or all inputs share, so the rest has to survive by itself."""

    def energies(values: Array) -> tuple[float, Array]:
        arranged, total = layer.arranged(values), layer.squares(values).sum()
        shared = [np.square(arranged.sum(axis, np.float64)).sum() / arranged.shape[axis] for axis in (1, 3)]
        return total, np.abs(total - np.array(shared))

    (total, signal), (_, noise) = energies(weights), energies(errors)
    return float(np.sqrt(ratio(noise, signal + 1e-12 * total).max()))  # the sums themselves are no more exact


def _by_sums(layer: Layer, weights: Array, errors: Array) -> float:
    """Units whose weights sum to nearly zero may be cancelling a large mean that all the model's inputs share."""
    sums, noise = (layer.arranged(x).sum((2, 3), np.float64) for x in (weights, errors))
    signal, usual = np.linalg.norm(sums), np.sqrt(layer.squares(weights).sum())
    if signal >= usual * CHANCE ** (1 / sums.size):
        return 0
    return float(np.linalg.norm(noise) / (signal + 1e-6 * usual))  # float32 itself is no more exact

"""How pixels become the real values that a model wants, and the usual ways."""

from typing import NamedTuple, Self

import numpy as np

from litewebnn.graph import Array


class Normalization(NamedTuple):
    """An input wants (pixel - mean) / std, for pixels from 0 to 255. Each is one value, or one for each channel."""

    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def between(cls, black: float, white: float) -> Self:
        """The normalization that gives these real values to black and white."""
        std = 255 / (white - black)
        return cls((0 - black * std,), (std,))


def is_usable(normalization: Normalization) -> bool:
    mean, std = normalization
    counts_fit = len({len(mean), len(std)} - {1}) <= 1 and all(len(part) in (1, 3, 4) for part in (mean, std))
    return counts_fit and bool(np.isfinite([*mean, *std]).all()) and all(std)


def ends_of(normalization: Normalization) -> Array:
    """The least and the greatest real value that a picture can have."""
    real = (np.array([[0], [255]]) - normalization.mean) / normalization.std
    return np.array([real.min(), real.max()])


UNIT = Normalization.between(0, 1)
SIGNED = Normalization.between(-1, 1)
BYTES = Normalization.between(0, 255)
IMAGENET = Normalization((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))

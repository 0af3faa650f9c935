"""Scales a segmenter's output up to a mask of the picture's size."""

import numpy as np

from litewebnn.graph import Array
from litewebnn.tasks.pictures import mixed, neighbours

_FINEST = 1024
"""The longest side at which classes are decided. A larger mask repeats them."""


def best_classes(scores: Array, width: int, height: int) -> Array:
    """The best class at each pixel, chosen after `scores` are scaled up, so that edges are smooth.

    Only the classes that win somewhere in `scores` contend. A single channel is the probability of class 1.
    """
    is_single = scores.shape[2] == 1
    present = np.flatnonzero(np.bincount(scores.argmax(axis=2).ravel()))
    planes = np.ascontiguousarray(scores.transpose(2, 0, 1)[present], np.float32)
    zoom = min(_FINEST / max(width, height), 1)
    for axis, side in (2, width), (1, height):
        count, own = max(round(side * zoom), 1), planes.shape[axis]
        first, second, weight = neighbours((np.arange(count) + 0.5) * own / count, own)
        planes = mixed(
            planes.take(first, axis), planes.take(second, axis), weight if axis == 2 else weight[:, None]
        )
    classes: Array = planes[0] > 0.5 if is_single else present[planes.argmax(axis=0)]
    return classes


def resized(classes: Array, width: int, height: int) -> Array:
    """A map of class numbers at another size, in which each pixel has the class of its nearest."""
    for axis, side in (1, width), (0, height):
        classes = classes.take((2 * np.arange(side) + 1) * classes.shape[axis] // (2 * side), axis)
    return classes

"""A colour for each class, the same wherever it is drawn."""

import colorsys

import numpy as np

from litewebnn.graph import Array


def color(number: int) -> str:
    """A light colour for each class, far from those of its neighbours. The background's is grey."""
    rgb = colorsys.hsv_to_rgb(number * 0.618 % 1, 0.65, 1) if number else (0.8, 0.8, 0.8)
    return "#" + bytes(round(255 * part) for part in rgb).hex()


def colored(classes: Array) -> Array:
    """A map of class numbers as uint8 RGB."""
    numbers = np.unique(classes)
    colors = np.array([[*bytes.fromhex(color(number)[1:])] for number in numbers.tolist()], np.uint8)
    return colors[np.searchsorted(numbers, classes)]

"""Resampling to or from a picture's own size, in NumPy: a crop for a model, and a mask of a model's scores.

A page and an export use `kernels/resampler.c` instead, which gives the same bits.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from litewebnn.graph import Array

Sampling = Literal["area", "centre", "corner"]
"""A crop's pixel averages its area, or is read at its centre (OpenCV) or at its top left corner (MediaPipe)."""

_SUBPIXELS = 32
"""The parts of a pixel to which MediaPipe rounds. A pose's points can move by tens of pixels if we don't."""
_LARGEST_BLOCK = 256
"""The most pixels along an axis that are averaged. A column's sum then has 16 bits."""


class Map(NamedTuple):
    """How to read a segmenter's output: `channels` scores for each of its cells, or with none a class's number."""

    width: int
    height: int
    channels: int
    classes: int
    threshold: float = 0
    """With one channel, a score above this is class 1."""


def flattened(pixels: Array) -> Array:
    """Grey, RGB or RGBA pixels as they show on a white page."""
    if pixels.shape[2] < 4 or pixels.view("<u4").min() >> 24 == 255:
        return pixels
    color, alpha = pixels[..., :3], pixels[..., 3:].astype(np.uint16)
    return np.asarray(255 - ((255 - color) * alpha + 127) // 255, np.uint8)


@np.errstate(all="ignore")
def crop(
    pixels: Array, region: Sequence[float], width: int, height: int, outside: int | None, sampling: Sampling
) -> Array:
    """A region of opaque pixels as RGBA of that size. Beyond the picture is the grey `outside`, or with None its edge.

    The region is the x and y of its centre, its width, its height and its clockwise angle. A rotated one is never
    averaged. A face's box moves by a twentieth of its size from one `sampling` to another.
    """
    x, y, across, down, angle = region
    cos, sin, x_step, y_step = np.cos(angle), np.sin(angle), across / width, down / height
    in_crop = 0 if sampling == "corner" else 0.5
    right, below = (
        (in_crop - width / 2) * x_step,
        (np.arange(height)[:, None] + in_crop - height / 2) * y_step,
    )
    steps = np.arange(width, dtype=np.float32)
    xs = np.float32(x + (0.5 - in_crop) + right * cos - below * sin) + steps * np.float32(x_step * cos)
    ys = np.float32(y + (0.5 - in_crop) + right * sin + below * cos) + steps * np.float32(x_step * sin)
    if sampling == "corner":
        xs, ys = (np.rint(places * _SUBPIXELS) / _SUBPIXELS for places in (xs, ys))
    sides, block = pixels.shape[1::-1], [1, 1]
    if sampling == "area" and angle == 0:
        spacing = np.array([x_step, y_step], np.float32)
        block = _confined(spacing, 1, np.minimum(sides, _LARGEST_BLOCK)).astype(int).tolist()
    planes = _sampled(_means(pixels, *block), xs / block[0], ys / block[1])
    if outside is not None:
        inside = _coverage(xs, sides[0], sampling) * _coverage(ys, sides[1], sampling)
        planes = np.where(inside == 1, planes, _mixed(outside, planes, inside))
    rgba = np.full((height, width, 4), 255, np.uint8)
    for channel in range(3):  # a half rounds up, as in OpenCV
        rgba[..., channel] = np.rint(planes[channel % len(planes)] + 2**-12)
    return rgba


@np.errstate(all="ignore")
def paint(scores: Array, map: Map, width: int, height: int) -> tuple[Array, Array]:
    """The best class at each pixel of a mask of that size, and the number of pixels that each class has.

    Scores are scaled up before a class is chosen, so that edges are smooth. That matters only where the four cells
    around a pixel disagree.
    """
    cells = scores.reshape(map.height, map.width, -1).astype(np.float32, copy=False)
    classes = _best_classes(cells, map).astype(np.min_scalar_type(map.classes - 1))
    (left, right, across), (top, bottom, down) = (
        _neighbours(width, map.width),
        _neighbours(height, map.height),
    )
    if map.channels:
        padded, mask = np.pad(classes, (0, 1), "edge"), classes[top][:, left]
        is_disputed = (
            (classes != padded[1:, 1:]) | (classes != padded[1:, :-1]) | (classes != padded[:-1, 1:])
        )
        for y in np.flatnonzero(is_disputed.any(1)[top]):
            x = np.flatnonzero(is_disputed[top[y], left])
            upper, lower = (
                _mixed(row[left[x]], row[right[x]], across[x, None]) for row in cells[[top[y], bottom[y]]]
            )
            mask[y, x] = _best_classes(_mixed(upper, lower, down[y]), map)
    else:
        mask = classes[np.where(down < 0.5, top, bottom)][:, np.where(across < 0.5, left, right)]
    return np.ascontiguousarray(mask), np.bincount(mask.ravel("K"), minlength=map.classes).astype(np.int32)


def _confined(values: Array, low: float, high: float | Array) -> Array:
    """The values within those bounds. A NaN becomes `low`."""
    confined: Array = np.fmin(np.fmax(values, low), high)
    return confined


def _mixed(first: Array | int, second: Array, weight: Array) -> Array:
    mixed: Array = first + (second - first) * weight
    return mixed


def _means(pixels: Array, across: int, down: int) -> Array:
    """The mean of each block of that many pixels, lest detail alias. The last blocks may be smaller."""
    if across == down == 1:
        return pixels
    rows, row_counts = _sums(pixels, down, np.uint16)
    sums, column_counts = _sums(rows.swapaxes(0, 1), across, np.float32)
    shares = 1 / np.outer(row_counts, column_counts).astype(np.float32)
    return np.asarray(np.rint(sums.swapaxes(0, 1) * shares[..., None] + 2**-10), np.uint8, order="C")


def _sums(rows: Array, step: int, dtype: type[np.generic]) -> tuple[Array, Array]:
    """The sum of each `step` rows, and how many rows each sum has."""
    total: Array = rows[::step].astype(dtype)
    for part in (rows[i::step] for i in range(1, step)):
        total[: len(part)] += part
    return total, np.minimum(len(rows) - step * np.arange(len(total)), step)


def _sampled(pixels: Array, xs: Array, ys: Array) -> Array:
    """A plane for each colour, read linearly at these places. NumPy is slow along an axis as short as the channels."""
    height, width, channels = pixels.shape
    xs, ys = _confined(xs - 0.5, 0, width - 1), _confined(ys - 0.5, 0, height - 1)
    across, down = xs - np.floor(xs), ys - np.floor(ys)
    firsts = ys.astype(np.intp) * width + xs.astype(np.intp)

    def read(places: Array) -> Array:
        found: Array = pixels.reshape(-1, channels).take(places, 0)
        return found.transpose(2, 0, 1)[:3].astype(np.float32, order="C")

    upper, lower = (
        _mixed(read(row), read(row + (across > 0)), across) for row in (firsts, firsts + width * (down > 0))
    )
    return _mixed(upper, lower, down)


def _coverage(places: Array, side: int, sampling: Sampling) -> Array:
    """The picture's share at these places along an axis. MediaPipe mixes in the pixels beyond it like any others."""
    if sampling == "corner":
        return _confined(side / 2 + 0.5 - abs(places - side / 2), 0, 1)
    return np.asarray((places >= 0) & (places <= side), np.float32)


def _best_classes(scores: Array, map: Map) -> Array:
    """The class of each row of scores. A NaN never wins."""
    if not map.channels:
        return _confined(scores[..., 0], 0, map.classes - 1)
    best: Array = (
        scores[..., 0] > map.threshold if map.channels == 1 else np.fmax(scores, -math.inf).argmax(-1)
    )
    return best


def _neighbours(pixels: int, cells: int) -> tuple[Array, Array, Array]:
    """The cells on each side of each pixel's centre along an axis, and the weight of the second."""
    places = ((np.arange(pixels) + 0.5) * cells / pixels - 0.5).clip(0)
    first = places.astype(np.intp)
    return first, np.minimum(first + 1, cells - 1), (places - first).astype(np.float32)

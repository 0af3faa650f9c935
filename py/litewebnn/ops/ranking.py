"""Operators that put things in order. The first of equals comes first."""

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Operand, Results, TensorType, primitive, shapes
from litewebnn.graph.dtypes import FLOATS, NUMBERS
from litewebnn.graph.primitive import common_dtype

_PLACES = np.dtype(np.int32)


@primitive(NUMBERS, webnn=False, public=False)
def top_k(input: Operand, k: int) -> Results:
    """The `k` largest values along the last axis, from the largest down, and their places. A NaN is above all."""
    if not input.rank or not 0 <= k <= input.shape[-1]:
        raise ShapeError(f"k is {k}, which the last axis of {list(input.shape)} doesn't have")
    return Results.of([TensorType((*input.shape[:-1], k), dtype) for dtype in (input.dtype, _PLACES)])


@top_k.kernel
def _top_k(x: Array, k: int) -> list[Array]:
    # A stable sort of the reversed row, read backward, puts the first of equal values first.
    places = x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1][..., :k]
    return [np.take_along_axis(x, places, -1), places]


@primitive(FLOATS, webnn=False, public=False)
def suppress(
    boxes: Operand, scores: Operand, overlap: Operand, least: Operand, sigma: Operand, most: int
) -> Results:
    """For each row of `scores`, up to `most` of the best boxes above `least`: their places, scores and count.

    A box is two corners: y, x, y, x. Each one taken removes those whose intersection over union with it reaches
    `overlap`. If `sigma` is positive, it lowers the other scores by a Gaussian of that. Unused slots are zeros.
    """
    dtype = common_dtype(boxes=boxes, scores=scores, overlap=overlap, least=least, sigma=sigma)
    if not scores.rank or most < 0 or {overlap.size, least.size, sigma.size} != {1}:
        raise ShapeError("it takes rows of scores, one number for each setting, and a count of 0 or more")
    *rows, size = scores.shape
    shapes.check_equal("boxes", boxes.shape, (size, 4))
    slots = (*rows, most)
    return Results.of([TensorType(slots, _PLACES), TensorType(slots, dtype), TensorType((*rows,), _PLACES)])


@suppress.kernel
def _suppress(
    boxes: Array, scores: Array, overlap: Array, least: Array, sigma: Array, most: int
) -> list[Array]:
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas, rows = (high - low).prod(axis=1), scores.shape[:-1]
    overlap, least, sigma = (x.reshape(()) for x in (overlap, least, sigma))
    places, kept, counts = np.zeros((*rows, most), int), np.zeros((*rows, most)), np.zeros(rows, int)
    for row in np.ndindex(rows):
        left = np.flatnonzero(scores[row] > least)
        current = scores[row][left]
        while left.size and counts[row] < most:
            best = left[current.argmax()]
            places[row][counts[row]], kept[row][counts[row]] = best, current.max()
            counts[row] += 1
            sides = np.minimum(high[left], high[best]) - np.maximum(low[left], low[best])
            shared = sides.clip(0).prod(axis=1)
            iou = np.where(shared > 0, shared / (areas[left] + areas[best] - shared), 0)
            weights = (iou < overlap) * (np.exp(-0.5 / sigma * iou * iou) if sigma > 0 else np.float32(1))
            current = current * weights
            stays = (left != best) & (weights > 0) & (current > least)
            left, current = left[stays], current[stays]
    return [places, kept, counts]

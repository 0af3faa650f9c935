"""Moves landmarks to where a model's finer outputs put them, as MediaPipe does."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand

_HEATMAP_SIDE = 64
_WINDOW = [*product(range(-3, 4), repeat=2)]
"""The cells of a heatmap that bear on a point, from its own."""
_EYELIDS = 16
"""How many of an eye's first points are its outline."""
_LEAST_PEAK = 0.5

# fmt: off
_MESH_INDICES = {
    "lips": [
        61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291, 185, 40, 39, 37, 0, 267, 269, 270, 409,
        78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308, 191, 80, 81, 82, 13, 312, 311, 310, 415,
        76, 77, 90, 180, 85, 16, 315, 404, 320, 307, 306, 184, 74, 73, 72, 11, 302, 303, 304, 408,
        62, 96, 89, 179, 86, 15, 316, 403, 319, 325, 292, 183, 42, 41, 38, 12, 268, 271, 272, 407,
    ],
    "left_eye": [
        33, 7, 163, 144, 145, 153, 154, 155, 133, 246, 161, 160, 159, 158, 157, 173,
        130, 25, 110, 24, 23, 22, 26, 112, 243, 247, 30, 29, 27, 28, 56, 190,
        226, 31, 228, 229, 230, 231, 232, 233, 244, 113, 225, 224, 223, 222, 221, 189,
        35, 124, 46, 53, 52, 65, 143, 111, 117, 118, 119, 120, 121, 128, 245, 156, 70, 63, 105, 66, 107, 55, 193,
    ],
    "right_eye": [
        263, 249, 390, 373, 374, 380, 381, 382, 362, 466, 388, 387, 386, 385, 384, 398,
        359, 255, 339, 254, 253, 252, 256, 341, 463, 467, 260, 259, 257, 258, 286, 414,
        446, 261, 448, 449, 450, 451, 452, 453, 464, 342, 445, 444, 443, 442, 441, 413,
        265, 353, 276, 283, 282, 295, 372, 340, 346, 347, 348, 349, 350, 357, 465, 383, 300, 293, 334, 296, 336, 285,
        417,
    ],
}
"""The points of the mesh that each finer output of the face model with attention replaces."""
# fmt: on


def by_attention(xy: Operand, z: Operand, outputs: Mapping[str, Operand]) -> tuple[Operand, Operand]:
    """A face's points with the finer lips and eyes among `outputs` in their places, and the irises after them.

    An iris has the mean depth of its eye's outline.
    """
    parts, depths, rows = [xy], [z], np.arange(xy.shape[0])
    for role in ("left_iris", "right_iris", *_MESH_INDICES):
        if role not in outputs:
            continue
        own = sum(part.shape[0] for part in parts) + np.arange(outputs[role].size // 2)
        parts.append(outputs[role].reshape([len(own), 2]))
        if role in _MESH_INDICES:
            rows[_MESH_INDICES[role]] = own
        else:
            outline = _MESH_INDICES[role.replace("iris", "eye")][:_EYELIDS]
            depths.append(z.gather(outline).reduce_mean().expand([len(own), 1]))
            rows = np.concatenate([rows, own])
    return (ops.concat(parts, 0).gather(rows), ops.concat(depths, 0)) if parts[1:] else (xy, z)


def by_heatmap(xy: Operand, logits: Operand) -> Operand:
    """Each x and y, from 0 to 1, moved to the centre of mass of its heatmap nearby, if that has a peak there.

    `logits` has the axes height and width, and the points' axis before or after them.
    """
    count, side = xy.shape[0], _HEATMAP_SIDE
    is_planar = next(size for size in logits.shape if size > 1) == count
    across, down, between = (1, side, side * side) if is_planar else (count, count * side, 1)
    own = (xy * side).clamp(min_value=-1, max_value=side).cast("int32").cast("float32")
    cells = own.reshape([count, 1, 2]) + _WINDOW
    near = cells.clamp(min_value=0, max_value=side - 1)
    is_inside = cells.equal(near).cast("float32").reduce_min(axes=[2])
    places = (near * [across, down]).reduce_sum(axes=[2]) + np.arange(count)[:, None] * between
    weights = logits.reshape([logits.size]).gather(places.cast("int32")).sigmoid() * is_inside
    peaks = weights.reduce_max(axes=[1], keep_dimensions=True) * ops.cut(is_inside, 1, len(_WINDOW) // 2, 1)
    centres = own + weights @ _WINDOW / weights.reduce_sum(axes=[1], keep_dimensions=True)
    return ops.where(peaks.greater_or_equal(peaks.like(_LEAST_PEAK)), centres / side, xy)

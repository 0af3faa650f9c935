"""Moves landmarks to where a model's finer outputs put them, as MediaPipe does."""

import numpy as np

from litewebnn.graph import Array
from litewebnn.tasks.scores import sigmoid

_WINDOW = np.arange(-3, 4)
"""The cells of a heatmap, along each axis from a point's own, that bear on it."""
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


def by_attention(mesh: Array, outputs: dict[str, Array]) -> Array:
    """A face's x and y with the finer lips and eyes among `outputs` in their places, and the irises after them."""
    irises = [outputs[role].reshape(-1, 2) for role in ("left_iris", "right_iris") if role in outputs]
    points = np.concatenate([mesh, *irises])
    for role in _MESH_INDICES.keys() & outputs.keys():
        points[_MESH_INDICES[role]] = outputs[role].reshape(-1, 2)
    return points


def by_heatmap(points: Array, logits: Array) -> Array:
    """Each x and y, from 0 to 1, moved to the centre of mass of its heatmap nearby, if that has a peak there.

    `logits` is [height, width, points].
    """
    size = np.array(logits.shape[1::-1])
    cells = np.nan_to_num(points * size, nan=-1).clip(-1, size).astype(np.intp)
    x, y = cells[:, 0, None, None] + _WINDOW, cells[:, 1, None, None] + _WINDOW[:, None]
    near_x, near_y = x.clip(0, size[0] - 1), y.clip(0, size[1] - 1)
    weights = sigmoid(logits[near_y, near_x, np.arange(len(points))[:, None, None]])
    weights *= (x == near_x) & (y == near_y)
    is_inside = ((cells >= 0) & (cells < size)).all(axis=1)
    moved = is_inside & (weights.max(axis=(1, 2)) >= _LEAST_PEAK)
    moments = np.stack([(weights * along).sum(axis=(1, 2)) for along in (x, y)], axis=1)
    refined = points.copy()
    refined[moved] = moments[moved] / weights[moved].sum(axis=(1, 2))[:, None] / size
    return refined

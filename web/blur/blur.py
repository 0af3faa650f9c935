"""Blurs all but the people in a picture, by a mask from MediaPipe's selfie segmentation."""

from functools import lru_cache
from typing import Any

import numpy as np

import litewebnn as lw
from runner import Answerer, Array, Runner, Settings, timing

SMALL = 128
"""The side at which the picture is blurred."""
REACH = 1 / 16
"""How far the strongest blur spreads a pixel, as a share of the picture's longer side."""

segmenter = Answerer(lw.tasks.prepare("selfie_segmentation.tflite", range=(0, 1)))


def spread(radius: float) -> Array:
    """The matrix that blurs columns by `radius` pixels."""
    distances = np.subtract.outer(np.arange(SMALL), np.arange(SMALL)) / max(radius, 1)
    return np.asarray((1 - distances**2).clip(0) ** 2, np.float32)


@lru_cache(maxsize=1)
def blender(width: int, height: int, mask_shape: tuple[int, ...]) -> Runner:
    b = lw.GraphBuilder()

    def resized(x: lw.Operand, *sizes: int) -> lw.Operand:
        return b.resample2d(x, mode="linear", sizes=sizes, axes=[1, 2])

    def blurred(x: lw.Operand) -> lw.Operand:
        for matrix in down, across:
            x = (matrix @ x.reshape([SMALL, x.shape[3] * SMALL])).reshape(x.shape)
            x = x.transpose(permutation=[0, 2, 1, 3])
        return x

    sharp = b.cast(b.input("sharp", [1, height, width, 4], "uint8"), "float32")
    small = b.cast(b.input("small", [1, SMALL, SMALL, 4], "uint8"), "float32")
    background = b.input("background", [1, *mask_shape])
    across, down = (b.input(name, [SMALL, SMALL]) for name in ("across", "down"))
    weights = resized(background, SMALL, SMALL) + 0.001  # so that the person leaves no halo
    soft = resized(blurred(small * weights) / blurred(weights), height, width)
    mixed = sharp + (soft - sharp) * resized(background, height, width)
    return Runner(b.build({"rgba": b.cast(mixed + 0.5, "uint8")}))


async def blur(picture: Any, strength: float, settings: Settings) -> dict[str, Any]:
    person = (await segmenter(settings, picture)).scores[..., -1:]
    background = 1 - person if strength else np.zeros_like(person)
    size = lw.page.size(picture)
    blend = blender(*size, person.shape)
    sharp, small = lw.page.pixels(picture), lw.page.pixels(picture, SMALL, SMALL)
    spreads = (spread(strength * REACH * SMALL * max(size) / side) for side in size)
    (rgba,) = await blend(settings, sharp[None], small[None], background[None], *spreads)
    return {"frame": lw.page.frame(rgba[0]), "timing": timing(segmenter, blend)}

"""Blurs all but the people in a picture, by a mask from MediaPipe's selfie segmentation."""

from functools import lru_cache
from typing import Any

import litewebnn as lw
from runner import Runner, Settings, timing

SMALL = 64

segmenter = Runner(lw.load("selfie_segmentation.tflite").with_pixel_input(range=(0, 1)))


@lru_cache(maxsize=1)
def blender(width: int, height: int) -> Runner:
    b = lw.GraphBuilder()

    def resized(x: lw.Operand, *sizes: int) -> lw.Operand:
        return b.resample2d(x, mode="linear", sizes=sizes, axes=[1, 2])

    def blurred(x: lw.Operand) -> lw.Operand:
        for _ in range(2):
            x = b.average_pool2d(x, window_dimensions=[3, 3], padding=[1] * 4, layout="nhwc")
        return x

    sharp = b.cast(b.input("sharp", [1, height, width, 4], "uint8"), "float32")
    small = b.cast(b.input("small", [1, SMALL, SMALL, 4], "uint8"), "float32")
    person, strength = b.input("person", segmenter.model.outputs[0].shape), b.input("strength", [])
    weights = 1.001 - resized(person, SMALL, SMALL)  # so that the person leaves no halo
    soft = resized(blurred(small * weights) / blurred(weights), height, width)
    mixed = sharp + (soft - sharp) * resized((1 - person) * strength, height, width)
    return Runner(b.build({"rgba": b.cast(mixed + 0.5, "uint8")}))


async def blur(picture: Any, strength: float, settings: Settings) -> dict[str, Any]:
    (person,) = await segmenter(settings, picture)
    blend = blender(*lw.page.size(picture))
    sharp, small = lw.page.pixels(picture), lw.page.pixels(picture, SMALL, SMALL)
    (rgba,) = await blend(settings, sharp[None], small[None], person, strength)
    return {"frame": lw.page.frame(rgba[0]), "timing": timing(segmenter, blend)}

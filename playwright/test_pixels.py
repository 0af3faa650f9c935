"""Pictures go from the browser to a model, with the scaling in its graph."""

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.cli.pictures import read_picture
from litewebnn.display import Image
from support.oracle import FLOAT_MODEL, LiteRt, assert_close, photo
from support.shared import shared


async def classify(data, rgba, kind, backend):
    import js
    from pyodide.ffi import to_js

    height, width, _ = rgba.shape
    picture = js.ImageData.new(js.Uint8ClampedArray.new(to_js(rgba.ravel())), width, height)
    canvas = js.OffscreenCanvas.new(width, height)
    canvas.getContext("2d").putImageData(picture, 0, 0)
    sources = {
        "array": rgba,
        "data": picture,
        "canvas": canvas,
        "frame": js.VideoFrame.new(canvas, timestamp=0),
    }
    session = await lw.load(data).with_pixel_input().compile(backend)
    return list((await session.run(sources[kind])).values())


def with_alpha(rgb):
    return np.pad(rgb[0], [(0, 0), (0, 0), (0, 1)], constant_values=255)


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
@pytest.mark.parametrize("kind", ["array", "data", "canvas", "frame"])
async def test_a_picture_gives_what_normalized_pixels_give(python, kind, backend):
    data, rgb = shared("models/mobilenet_v1_025_224_f32.tflite").read_bytes(), photo("chelsea", 224, 224)
    expected = LiteRt(data).run([rgb.astype(np.float32) / 127.5 - 1])
    assert_close(await python(classify, data, with_alpha(rgb), kind, backend), expected, FLOAT_MODEL)


@pytest.mark.parametrize("kind", ["data", "frame"])
async def test_a_picture_of_another_size_is_scaled(python, kind):
    path = shared("models/mobilenet_v2_int8.tflite")
    (scores,) = await python(
        classify, path.read_bytes(), with_alpha(photo("chelsea", 300, 451)), kind, "webnn"
    )
    assert "cat" in lw.load(path).labels[scores.argmax()]


async def test_resizing_and_layout_are_in_the_graph(python):
    async def run():
        b = lw.GraphBuilder()
        model = b.build({"y": -b.input("x", [1, 3, 1, 2])}).with_pixel_input(4, 2, range=(0, 510))
        rgba = np.full((2, 4, 4), (0, 0, 0, 255), np.uint8)
        rgba[0, :2], rgba[:, 2:] = (10, 20, 30, 255), (1, 2, 3, 255)
        return (await (await model.compile("webnn")).run(rgba))["y"].tolist()

    assert await python(run) == [[[[-10, -2]], [[-20, -4]], [[-30, -6]]]]


async def test_transparency_shows_white_at_every_entrance(python):
    async def entrances(png, rgba):
        from litewebnn.display import read_image

        b = lw.GraphBuilder()
        model = b.build({"y": b.relu(b.input("x", [1, 2, 2, 3]))})
        session = await model.with_pixel_input(range=(0, 255)).compile("webnn")
        return [
            (await session.run(rgba))["y"],
            model.inputs[0].from_picture(rgba, (0, 255)),
            await read_image(png),
        ]

    ink = np.zeros((2, 2, 4), np.uint8)
    ink[..., 3] = [[0, 255], [55, 0]]
    png = Image(ink).png()
    info = lw.TensorInfo("x", (1, 2, 2, 3), np.dtype(np.float32), (1, 2, 2, 3))
    for found in read_picture(png, info, (0, 255)), *await python(entrances, png, ink):
        np.testing.assert_allclose(found.ravel(), np.repeat([255, 0, 200, 255], 3), atol=1e-3)

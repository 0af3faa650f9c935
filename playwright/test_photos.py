"""Photos come out upright and smooth, whatever the browser does by itself."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

import litewebnn as lw
from litewebnn.hosting import site
from support.picture_files import IGNORING_QUALITY, grainy_cat, saved
from support.shared import shared
from support.visiting import demo_site, drop, settled, shows, visit


async def read_all(files, *size):
    from litewebnn.display import read_image

    return [await read_image(file, *size) for file in files]


@pytest.mark.parametrize("format", ["WEBP", "PNG", "JPEG"])
async def test_every_orientation(python, format):
    cat = Image.open(shared("inputs/chelsea.png")).convert("RGB").resize((47, 32))
    files = [saved(cat, format, orientation, quality=100, subsampling=0) for orientation in range(9)]
    for file, found in zip(files, await python(read_all, files), strict=True):
        np.testing.assert_allclose(
            found, np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))), int), atol=2
        )


async def test_damaged_exif_costs_only_the_turn(python):
    file = saved(Image.new("RGB", (3, 2)), "WEBP", exif=b"II*\0\xff\xff\xff\xff")
    assert (await python(read_all, [file]))[0].shape == (2, 3, 3)
    damaged = [
        saved(Image.new("RGB", (3, 2)), format, exif=b"Exif\0\0" + exif[:end])
        for format in ("WEBP", "PNG")
        for exif in [b"MM\0*\0\0\0\x08\xff\xff\x01\x12\0\x04\0\0\0\x01\xff\xff\xff\xff"]
        for end in range(len(exif) + 1)
    ]
    assert {found.shape for found in await python(read_all, damaged)} == {(2, 3, 3)}


async def shrink(file, script):
    import js

    from litewebnn.display import read_image

    js.eval(
        script
        + """
        const { prototype } = OffscreenCanvasRenderingContext2D, { drawImage } = prototype;
        prototype.drawImage = function (...args) { globalThis.draws++; drawImage.apply(this, args) };
        """
    )
    await read_image(file, 224, 224)
    js.draws = 0
    return await read_image(file, 224, 224), js.draws


@pytest.mark.parametrize(("script", "draws"), [("", 1), (IGNORING_QUALITY, 4)], ids=["heeding", "ignoring"])
async def test_a_large_photo_shrinks_in_steps_only_where_it_would_alias(browser, fresh_python, script, draws):
    cat = grainy_cat()
    async with fresh_python(browser) as python:
        found, count = await python(shrink, saved(cat, "BMP"), script)
    assert np.abs(found - np.asarray(cat.resize((224, 224), Image.Resampling.BILINEAR), int)).mean() < 3
    assert count == draws


async def test_an_image_reaches_the_worker_without_a_frame_of_it(browser):
    """WebKit's `VideoFrame` can't be trusted with one."""
    files = site.runtime() | {
        "index.html": b"<!doctype html>",
        "app.py": b"import litewebnn as lw\nsize = lw.page.size",
        "turned.jpg": saved(Image.new("RGB", (30, 20)), "JPEG", 6),
    }
    script = """async () => {
        globalThis.VideoFrame = new Proxy(VideoFrame, {
          construct(real, args) {
            if (args[0] instanceof HTMLImageElement) throw new Error("the tab crashes");
            return new real(...args);
          },
        });
        const python = await (await import("./webnn_bridge/client.js")).PythonWorker.start("app.py");
        const image = Object.assign(new Image(5, 5), { src: "turned.jpg" });
        const early = python.call("size", image).catch((error) => error.message);
        await image.decode();
        return [await early, await python.call("size", image)];
    }"""
    async with visit(browser, files) as page:
        assert await page.evaluate(script) == ["the image hasn't loaded: await its decode()", [20, 30]]


async def test_a_large_turned_photo_in_any_browser_scores_as_an_upright_one_does_in_cpython(
    browser, tmp_path
):
    cat, photo = grainy_cat(), tmp_path / "turned.webp"
    photo.write_bytes(
        saved(cat.transpose(Image.Transpose.ROTATE_90), "WEBP", 6, lossless=True, quality=0, method=0)
    )
    model = shared("models/mobilenet_v1_025_224_f32.tflite")
    expected, *_ = await (await lw.tasks.load(model))(cat)
    files, best = demo_site(), ".ranking li"
    files = files | {"webnn_bridge/worker.js": files["webnn_bridge/worker.js"] + IGNORING_QUALITY.encode()}
    for name in "classify", "playground":
        async with visit(browser, files, f"{name}/") as page:
            await page.evaluate(f"() => {{ {IGNORING_QUALITY} }}")
            await settled(page, "waiting")
            await drop(page, model)
            await page.wait_for_selector(f"{best}, #outputs li")
            await page.set_input_files("#file, #inputs input", photo)
            await shows(page, "#caption, #inputs", photo.name)
            await settled(page)
            await shows(page, best, "Egyptian cat")
            assert float(await page.inner_text(f"{best} b")) == pytest.approx(expected.score, abs=0.04)


async def contrasts(sizes):
    """Of bars that are four pixels of the result thick, by each way from a browser's picture to a model's input."""
    import js

    from litewebnn.tasks.pictures import Picture

    found = []
    for width, height in sizes:
        rows = np.uint8(np.arange(height) * 64 // height // 4 % 2 * 255)
        for bars in np.tile(rows[:, None], width), np.tile(rows, (width, 1)):
            bitmap = await js.createImageBitmap(frame := lw.page.frame(bars))
            for picture in frame, bitmap:
                found += [lw.page.pixels(picture, 64, 64)[..., 0].std(), Picture(picture).shown(64, 64).std()]
                picture.close()
    return found


async def test_a_wide_or_tall_picture_stays_sharp_along_its_other_axis(python):
    np.testing.assert_allclose(
        await python(contrasts, [(128, 64), (255, 64), (1281, 64), (1024, 128)]), 127.5, atol=1
    )


async def kept_by_answers(file):
    import js

    from litewebnn.tasks.pictures import Picture
    from litewebnn.tasks.results import Detections

    picture = await Picture.of(file)
    bitmap, answer = picture._source, Detections([], picture)
    del picture
    frame = lw.page.frame(np.zeros((720, 1280), np.uint8))
    prototype = js.OffscreenCanvasRenderingContext2D.prototype
    draw, prototype.drawImage = prototype.drawImage, None
    try:
        Detections([], Picture(frame))
    finally:
        prototype.drawImage = draw
        frame.close()
    return bitmap.width, answer.scene().backdrop(0.01)


async def test_an_answer_frees_the_photo_that_it_decoded_and_draws_nothing_for_a_frame(python):
    width, shown = await python(kept_by_answers, saved(Image.new("RGB", (1500, 1000), "teal"), "PNG"))
    assert width == 0 and shown.shape == (10, 15, 3) and (shown == (0, 128, 128)).all()

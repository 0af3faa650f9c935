"""The demos give real results, in browsers with and without WebNN."""

import base64
import io
from contextlib import asynccontextmanager

import numpy as np
import pytest
from PIL import Image

from litewebnn.hosting import chromium
from support.shared import ROOT, shared
from support.tiny_files import endless
from support.visiting import demo_site, drop, refuses, settled, shows, visit

# Where the face is in the sample photo, as x, y, width and height, model-labelled.
FACE = [175, 75, 100, 100]
# Where hand.svg ends its fingers, from the thumb on.
FINGERTIPS = [(120, 278), (188, 104), (258, 74), (322, 100), (384, 166)]
ASTRONAUT = ROOT / "web/common/astronaut.jpg"


@asynccontextmanager
async def demo(visitor, name, *folders):
    """A demo that has shown its first result, and all that every demo must show beside it."""
    browser, backend = visitor
    async with visit(browser, demo_site(*folders), f"{name}/") as page:
        await settled(page)
        is_passed_over = backend == "WebNN" and name in (
            "classify",
            "search",
        )  # their models are dynamic-range
        assert await page.inner_text("#backend") == ("NumPy" if is_passed_over else backend)
        assert ("dynamic-range" in await page.text_content("#reason")) == is_passed_over
        assert float((await page.inner_text("#time")).removesuffix(" ms")) > 0
        assert await page.is_visible("text=chrome://flags") == (backend == "NumPy")
        assert int(await page.get_attribute("#progress", "data-loaded")) > 10e6
        assert (ROOT / f"web/{name}/{name}.py").read_text("utf-8") in await page.text_content("#python")
        threads = await page.evaluate("Math.min(navigator.hardwareConcurrency, 8)")
        assert len(page.workers) == (threads if is_passed_over or backend == "NumPy" else 1)
        yield page


async def marks(page, tag, *names):
    script = "(marks, names) => marks.map(mark => names.map(name => mark[name].baseVal.value))"
    return await page.eval_on_selector_all(f"#marks {tag}", script, names)


async def boxes(page):
    return sorted(await marks(page, "rect", "x", "y", "width", "height"))


async def picture(page):
    url = await page.evaluate("photo.toDataURL()")
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")


async def test_the_gallery_leads_to_each_by_keyboard_and_fits_a_phone(browser):
    async with visit(browser, demo_site(), viewport={"width": 340, "height": 700}) as page:
        links = await page.eval_on_selector_all(".gallery a", "links => links.map(link => link.href)")
        await page.focus("nav a:last-child")
        await page.keyboard.press("Tab")
        await page.keyboard.press("Enter")
        await page.wait_for_url("**/some/where/faces/")
        for link in links:
            assert (await page.goto(link)).ok
            assert await page.evaluate("document.documentElement.scrollWidth") <= 340
        assert len(links) == 9


async def test_faces(visitor, tmp_path):
    head = Image.open(ASTRONAUT).crop((100, 0, 350, 300))
    pair, turned = Image.fromarray(np.hstack([head, head])), Image.Exif()
    turned[0x0112] = 6
    pair.transpose(Image.Transpose.ROTATE_90).save(path := tmp_path / "<b>two.jpg", exif=turned, quality=95)
    (junk := tmp_path / "notes.png").write_text("no picture")
    expected = [[FACE[0] - 100 + left, *FACE[1:]] for left in (0, 250)]

    async with demo(visitor, "faces") as page:
        np.testing.assert_allclose(await boxes(page), [FACE], atol=15)
        await refuses(page, page.set_input_files("#file", junk), "notes.png is not a picture")
        await refuses(
            page, drop(page, shared("inputs/coco_labels.txt")), "coco_labels.txt is not a kind of file"
        )
        Image.new("RGBA", (8, 8)).save(tmp_path / "clear.png")
        await drop(page, tmp_path / "clear.png")
        await shows(page, "#caption", "clear.png")
        assert (await picture(page)).getpixel((4, 4)) == (255, 255, 255)
        await drop(page, path)
        await shows(page, "#caption", "<b>two.jpg")
        np.testing.assert_allclose(found := await boxes(page), expected, atol=15)

        await page.focus("[value=auto]")
        await page.keyboard.press("ArrowDown")
        await page.wait_for_selector("#fallback[hidden]", state="attached")
        await shows(page, "#backend", "NumPy")
        np.testing.assert_allclose(await boxes(page), found, atol=0.01)


async def test_faces_where_webnn_refuses(browser_that_refuses):
    async with demo((browser_that_refuses, "NumPy"), "faces") as page:
        np.testing.assert_allclose(await boxes(page), [FACE], atol=15)
        assert "refused a WebNN context" in await page.inner_text("#fallback")


async def test_hands(visitor, tmp_path):
    async with demo(visitor, "hands") as page:
        np.testing.assert_allclose((await marks(page, "circle", "cx", "cy"))[4::4], FINGERTIPS, atol=12)
        (await picture(page)).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png")
        await page.set_input_files("#file", tmp_path / "turned.png")
        await shows(page, "#caption", "turned.png")
        turned = [(y, 512 - x) for x, y in FINGERTIPS]
        np.testing.assert_allclose((await marks(page, "circle", "cx", "cy"))[4::4], turned, atol=12)


def sharpness(image, box):
    return np.square(np.diff(np.asarray(image.crop(box).convert("L"), float))).mean()


async def test_blur(visitor):
    face, flag, original = (195, 90, 255, 150), (10, 10, 90, 200), Image.open(ASTRONAUT)
    async with demo(visitor, "blur") as page:
        blurred = await picture(page)
    np.testing.assert_allclose(np.asarray(blurred.crop(face), int), np.asarray(original.crop(face)), atol=4)
    assert sharpness(blurred, flag) < 0.4 * sharpness(original, flag)


@pytest.mark.parametrize("backend", ["WebNN", "NumPy"])
async def test_the_camera(webnn_executable, tmp_path, backend):
    """Chromium's fake camera plays a film in which the face jumps between two places."""
    film, frames = tmp_path / "film.mjpeg", []
    for left in [0] * 20 + [128] * 20:
        frame = Image.new("RGB", (640, 480))
        frame.paste(Image.open(ASTRONAUT), (left, 0))
        frame.save(jpeg := io.BytesIO(), "JPEG")
        frames.append(jpeg.getvalue())
    film.write_bytes(b"".join(frames))
    flags = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={film}",
    ]
    flags += chromium.WEBNN_FLAGS if backend == "WebNN" else chromium.NO_WEBNN_FLAGS
    async with chromium.launch(webnn_executable, flags) as browser:
        async with demo((browser, backend), "faces") as page:
            await page.click("#camera")
            await shows(page, "#caption", "The camera")
            await drop(page, shared("inputs/coco_labels.txt"))
            for x in FACE[0] + 128, FACE[0], FACE[0] + 128:
                near = "x => Math.abs(document.querySelector('#marks rect')?.x.baseVal.value - x) < 15"
                await page.wait_for_function(near, arg=x)
            assert "not a kind of file" in await page.inner_text("#status"), "later frames hid a refusal"
            await page.click("text=Stop the camera")
            await page.wait_for_selector("body[data-state=done]")
            await shows(page, "#caption", "NASA")
        async with demo((browser, backend), "blur") as page:
            await page.click("#camera")
            await shows(page, "#caption", "The camera")
            assert (await picture(page)).size == (640, 480)


async def test_classify(visitor):
    async with demo(visitor, "classify", shared("models"), shared("inputs")) as page:
        assert "cat" in await page.inner_text("#ranking li")
        await page.set_input_files("#file", shared("inputs/coffee.png"))
        await shows(page, "#ranking li", "espresso")


async def test_a_dropped_classifier(browser, tmp_path):
    (tmp_path / "m.task").write_bytes(b"PK\x03\x04")
    (tmp_path / "wide.txt").write_text("cat", "utf-16")
    async with visit(browser, demo_site(), "classify/") as page:
        await settled(page, "waiting")
        assert "litewebnn models" in await page.inner_text("#missing")
        await refuses(
            page, drop(page, shared("models/face_detection_short_range.tflite")), "one input and one output"
        )
        await drop(
            page, shared("models/mobilenet_v1_025_224_f32.tflite"), shared("inputs/imagenet_labels.txt")
        )
        await shows(page, "#ranking li", "cat")
        assert await page.is_hidden("#note")
        await refuses(page, drop(page, tmp_path / "m.task"), "m.task: this is not a .tflite model")
        await refuses(page, drop(page, tmp_path / "wide.txt"), "UTF-8")
        await drop(page, shared("models/mnist_conv_f32.tflite"), shared("inputs/coco_labels.txt"))
        await page.wait_for_selector("#question")
        await page.select_option("#range", "unit")
        await shows(page, "#note", "10 classes, but there are 90 labels")


async def test_a_classifier_that_does_not_tell_its_range(browser):
    async with demo((browser, "WebNN"), "classify", shared("models"), shared("inputs")) as page:
        assert await page.input_value("#range") == "imagenet"
        await drop(page, shared("models/tiny_resnet8_f32.tflite"))
        await page.wait_for_selector("#question")
        assert not await page.inner_text("#ranking") and "choose" in await page.inner_text("#range :checked")
        await page.select_option("#range", "bytes")
        await shows(page, "#ranking li", "class 3")  # CIFAR's cat
        assert await page.is_hidden("#question")


async def test_search(visitor, tmp_path):
    async with demo(visitor, "search", shared("models"), shared("inputs")) as page:
        assert "kitten" in await page.inner_text("#ranking li")
        await page.fill("#query", "Outer SPACE, explorée")
        await shows(page, "#ranking li", "Saturn")
        await page.fill("#sentences", "<img src=x> astronauts in orbit\n\nsoup")
        await shows(page, "#ranking li", "<img src=x> astronauts")

        await refuses(page, drop(page, shared("inputs/coco_labels.txt")), "it has no [CLS]")
        pieces = shared("inputs/minilm_vocab.txt").read_bytes().splitlines()
        for wrong in pieces[:2000], [b"more", *pieces]:
            (tmp_path / "v.txt").write_bytes(b"\n".join(wrong))
            words = f"has {len(wrong):,} pieces, but the model has embeddings for 30,522"
            await refuses(page, drop(page, tmp_path / "v.txt"), words)
            assert not await page.inner_text("#ranking")
        await drop(page, shared("inputs/minilm_vocab.txt"))
        await shows(page, "#ranking li", "astronauts")


@pytest.mark.parametrize(
    ("name", "inputs", "model", "text", "first"),
    [
        ("classify", [np.zeros((1, 8, 8, 3), "B")], "mobilenet_v1_025_224_f32", "imagenet_labels", "cat"),
        ("search", [np.zeros((1, 16), "i")] * 2, "minilm_dynrange", "minilm_vocab", "kitten"),
    ],
    ids=["classify", "search"],
)
async def test_a_new_model_stops_an_endless_one(browser, tmp_path, name, inputs, model, text, first):
    (tmp_path / "loop.tflite").write_bytes(endless(*inputs).bytes())
    async with visit(browser, demo_site(), f"{name}/") as page:
        await settled(page, "waiting")
        await drop(page, tmp_path / "loop.tflite", shared(f"inputs/{text}.txt"))
        await page.wait_for_selector("#missing", state="hidden")
        await page.wait_for_timeout(500)
        assert await page.get_attribute("body", "data-state") == "busy"
        await page.set_input_files("#model", shared(f"models/{model}.tflite"))
        await shows(page, "#ranking li", first)


async def test_gpt(visitor, tmp_path):
    async def steps_reach(count):
        await page.wait_for_function("count => Number(steps.textContent) >= count", arg=count)

    async with demo(visitor, "gpt") as page:
        first = float(await page.inner_text("#loss"))
        await steps_reach(80)
        await page.click("#pause")
        await shows(page, "#status", "Paused")
        steps, loss = int(await page.inner_text("#steps")), float(await page.inner_text("#loss"))
        assert loss < 2.9 < 3.3 < first and f"after {steps} steps" in await page.inner_text("#written")
        assert len(await page.text_content("#sample")) == 240
        assert len((await page.get_attribute("#curve", "points")).split()) == steps
        await page.wait_for_timeout(500)
        assert int(await page.inner_text("#steps")) == steps

        await page.check("[value=numpy]")
        await page.click("text=Resume")
        await steps_reach(steps + 1)
        assert await page.inner_text("#backend") == "NumPy"
        await page.reload()
        await settled(page)
        assert int(await page.inner_text("#steps")) > steps and float(await page.inner_text("#loss")) < 2.9

        await refuses(page, page.set_input_files("#text", ASTRONAUT), "not UTF-8 text")
        (tmp_path / "own.txt").write_bytes(("\ufeff" + "é b\r\n" * 99).encode())
        await page.set_input_files("#text", tmp_path / "own.txt")
        await shows(page, "#sample", "é")
        assert set(await page.text_content("#sample")) <= set("é b\n")

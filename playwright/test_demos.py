"""The demos give real results, in browsers with and without WebNN."""

import asyncio
import base64
import io
from contextlib import asynccontextmanager

import numpy as np
from PIL import Image

import litewebnn as lw
from litewebnn.hosting.server import serve
from support.oracle import LiteRt
from support.shared import ROOT, shared
from support.tiny_files import endless
from support.visiting import PHONE, demo_site, drop, refuses, settled, shows, shows_all, visit

# Where the face is in the sample photo, as x, y, width and height, model-labelled.
FACE = [175, 75, 100, 100]
# Where hand.svg ends its fingers, from the thumb on.
FINGERTIPS = [(120, 278), (188, 104), (258, 74), (322, 100), (384, 166)]
# Where the cup is in the photo of an espresso, model-labelled.
CUP = [170, 17, 242, 285]
ASTRONAUT = ROOT / "web/common/astronaut.jpg"
FACES = "face_detection_full_range.tflite"
CAMERA = """() => {
    const { mediaDevices } = navigator, ask = mediaDevices.getUserMedia.bind(mediaDevices);
    mediaDevices.getUserMedia = async (wish) => {
        if (globalThis.isForbidden) throw new DOMException("Permission denied", "NotAllowedError");
        return (globalThis.stream = await ask(wish));
    };
}"""


@asynccontextmanager
async def demo(visitor, name, model, *folders):
    """A demo that has shown its first result, on a phone."""
    async with visit(visitor[0], demo_site(*folders), f"{name}/", viewport=PHONE) as page:
        await shows_all(page, name, model, visitor[1])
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
    options = {"viewport": {"width": 340, "height": 700}, "java_script_enabled": False}
    with serve(demo_site(), prefix="/some/where/") as url:
        async with await browser.new_page(**options) as page:
            await page.goto(url)
            links = await page.eval_on_selector_all(".gallery a", "links => links.map(link => link.href)")
            await page.focus("nav a:last-child")
            await page.keyboard.press("Tab")
            await page.keyboard.press("Enter")
            await page.wait_for_url("**/some/where/faces/")
            for link in links:
                assert (await page.goto(link)).ok
                assert await page.evaluate("document.documentElement.scrollWidth") <= 340
            assert {link.split("/")[-2] for link in links} == {
                x.parent.name for x in ROOT.glob("web/*/index.html")
            }


async def check_the_camera(page, photo):
    await page.evaluate(CAMERA)
    await page.click("#camera")
    await shows(page, "#caption", "The camera")
    await drop(page, shared("inputs/coco_labels.txt"))
    for x in FACE[0] + 128, FACE[0], FACE[0] + 128:
        near = "x => Math.abs(document.querySelector('#marks rect')?.x.baseVal.value - x) < 15"
        await page.wait_for_function(near, arg=x)
    assert "not a kind of file" in await page.inner_text("#status"), "later frames hid a refusal"
    await page.click("text=Stop the camera")
    await page.wait_for_selector("body[data-state=done]")
    await shows(page, "#caption", photo)

    await page.click("#camera")
    await shows(page, "#caption", "The camera")
    unplug = "stream.getTracks().forEach((track) => (track.stop(), track.dispatchEvent(new Event('ended'))))"
    await refuses(page, page.evaluate(unplug), "The camera has stopped")
    await shows(page, "#caption", photo)
    await page.evaluate("isForbidden = true")
    await refuses(page, page.click("text=Use the camera"), "Allow it in this site's settings")


async def test_faces(visitor, tmp_path):
    head = Image.open(ASTRONAUT).crop((100, 0, 350, 300))
    pair, turned = Image.fromarray(np.hstack([head, head])), Image.Exif()
    turned[0x0112] = 6
    pair.transpose(Image.Transpose.ROTATE_90).save(path := tmp_path / "<b>two.jpg", exif=turned, quality=95)
    (junk := tmp_path / "notes.png").write_text("no picture")
    group = Image.new("RGB", (620, 420), "grey")
    corners = [(10 + 95 * i, 30 + 180 * (i % 2)) for i in range(6)]
    for corner in corners:
        group.paste(head.reduce(2), corner)
    group.save(tmp_path / "group.png")
    expected = [[FACE[0] - 100 + left, *FACE[1:]] for left in (0, 250)]

    async with demo(visitor, "faces", FACES) as page:
        np.testing.assert_allclose(await boxes(page), [FACE], atol=15)
        await refuses(page, page.set_input_files("#file", junk), "notes.png is not a picture")
        await refuses(
            page, drop(page, shared("inputs/coco_labels.txt")), "coco_labels.txt is not a kind of file"
        )
        Image.new("RGBA", (8, 8)).save(tmp_path / "clear.png")
        await drop(page, tmp_path / "clear.png")
        await shows(page, "#caption", "clear.png")
        assert (await picture(page)).getpixel((4, 4)) == (255, 255, 255)
        await drop(page, tmp_path / "group.png")
        await shows(page, "#caption", "group.png")
        six = [np.add(np.divide(expected[0], 2), (*corner, 0, 0)) for corner in corners]
        np.testing.assert_allclose(await boxes(page), six, atol=10)
        await drop(page, path)
        await shows(page, "#caption", "<b>two.jpg")
        np.testing.assert_allclose(found := await boxes(page), expected, atol=15)

        await check_the_camera(page, "two.jpg")

        await page.focus("[value=auto]")
        await page.keyboard.press("ArrowDown")
        await page.wait_for_selector("#fallback[hidden]", state="attached")
        await shows(page, "#backend", "NumPy")
        np.testing.assert_allclose(await boxes(page), found, atol=0.01)


async def test_faces_where_webnn_refuses(browser_that_refuses):
    async with demo((browser_that_refuses, "NumPy"), "faces", FACES) as page:
        np.testing.assert_allclose(await boxes(page), [FACE], atol=15)
        assert "refused a WebNN context" in await page.inner_text("#fallback")


async def test_hands(visitor, tmp_path):
    async with demo(visitor, "hands", "hand_landmark_full.tflite") as page:
        np.testing.assert_allclose((await marks(page, "circle", "cx", "cy"))[4::4], FINGERTIPS, atol=12)
        (await picture(page)).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png")
        await page.set_input_files("#file", tmp_path / "turned.png")
        await shows(page, "#caption", "turned.png")
        turned = [(y, 512 - x) for x, y in FINGERTIPS]
        np.testing.assert_allclose((await marks(page, "circle", "cx", "cy"))[4::4], turned, atol=12)

        (tmp_path / "torn.svg").write_text("<svg")
        await refuses(page, drop(page, tmp_path / "torn.svg"), "torn.svg is not a picture")
        await drop(page, ROOT / "web/hands/hand.svg")
        await shows(page, "#caption", "hand.svg")
        tips = np.multiply((await marks(page, "circle", "cx", "cy"))[4::4], 512 / 960)
        np.testing.assert_allclose(tips, FINGERTIPS, atol=12)


def sharpness(image, box, order=1):
    return np.square(np.diff(np.asarray(image.crop(box).convert("L"), float), order)).mean()


async def test_blur(visitor):
    face, flag, original = (195, 90, 255, 150), (10, 10, 90, 200), Image.open(ASTRONAUT)

    async def at(strength):
        await page.evaluate("delete document.body.dataset.state")
        await page.fill("#strength", strength)
        await settled(page)
        return await picture(page)

    async with demo(visitor, "blur", "selfie_segmentation.tflite") as page:
        full, half, none = await picture(page), await at("0.5"), await at("0")
        await page.click("#camera")
        await shows(page, "#caption", "The camera")
        assert (await picture(page)).size == (640, 480)
    np.testing.assert_allclose(np.asarray(full.crop(face), int), np.asarray(original.crop(face)), atol=4)
    np.testing.assert_allclose(np.asarray(none, int), np.asarray(original), atol=4)
    assert sharpness(full, flag) < sharpness(half, flag) < 0.4 * sharpness(original, flag)
    # Half of the sharp picture, mixed in, would leave a quarter of this.
    assert sharpness(half, flag, 2) < 0.1 * sharpness(original, flag, 2)


async def test_objects(visitor):
    async with demo(visitor, "objects", "object_detection_ssd_mobilenetv2_oidv4_fp16.tflite") as page:
        assert "Coffee cup" in await page.inner_text("#ranking")
        assert "Coffee cup" in await page.text_content("#marks")
        assert any(np.allclose(box, CUP, atol=30) for box in await boxes(page)), await boxes(page)
        await drop(page, shared("inputs/mnist_sample0.png"))
        await shows(page, "#note", "finds nothing")
        await drop(page, shared("inputs/chelsea.png"))
        await shows(page, "#ranking li", "Cat")
        await refuses(page, drop(page, shared("models/tiny_resnet8_f32.tflite")), "not for detection")
        await drop(page, shared("models/ssd_mobilenet_v1_uint8.tflite"), shared("inputs/coco_labels.txt"))
        await shows(page, "#ranking li", "cat")
        assert await page.inner_text("#using") == "ssd_mobilenet_v1_uint8.tflite"
        await refuses(page, page.select_option("#range", "imagenet"), "would saturate")
        assert not await page.inner_text("#ranking") and not await boxes(page)
        await refuses(page, page.click("#camera"), "would saturate")
        assert "It is off" in await page.inner_text("#caption") and await page.is_visible(
            "text=Use the camera"
        )


async def test_the_sites_model_does_not_replace_one_that_was_dropped_meanwhile(browser, tmp_path):
    for name, source in {
        "tflite": "models/ssd_mobilenet_v1_uint8.tflite",
        "txt": "inputs/coco_labels.txt",
    }.items():
        (tmp_path / f"detector_ssd.{name}").write_bytes(shared(source).read_bytes())
    (tmp_path / "mine.tflite").write_bytes(demo_site()[f"models/{FACES}"])
    async with visit(browser, demo_site(tmp_path)) as page:
        held = asyncio.Queue()
        await page.route("**/models/index.json", held.put)
        await page.click("nav >> text=Objects")
        route = await held.get()
        await page.evaluate("""() => {
            globalThis.names = [];
            new MutationObserver(() => names.push(using.textContent)).observe(using, { childList: true });
        }""")
        await drop(page, tmp_path / "mine.tflite", ASTRONAUT)
        await route.continue_()
        await shows(page, "#ranking", "face")
        assert await page.evaluate("names") == ["detector_ssd.tflite", "mine.tflite"]
        assert await page.inner_text("#range :checked") == "as its family does"
        assert "23 kinds" not in await page.inner_text("main")


async def test_classify(browser, tmp_path):
    aside = Image.new("RGB", (900, 300), "white")
    aside.paste(Image.open(shared("inputs/chelsea.png")).resize((300, 300), box=(90, 0, 390, 300)))
    aside.save(tmp_path / "aside.png")
    folders = shared("models"), shared("inputs")
    async with demo((browser, "WebNN"), "classify", "resnet18_dynrange.tflite", *folders) as page:
        assert "cat" in await page.inner_text("#ranking li")
        assert await page.input_value("#range") == "imagenet"
        for name in "face_detection_short_range", "deeplabv3_dm05_uint8", "hello_world_f32":
            await refuses(page, drop(page, shared(f"models/{name}.tflite")), "not for classification")
        await page.set_input_files("#file", shared("inputs/coffee.png"))
        await shows(page, "#ranking li", "espresso")
        assert await page.inner_text("#using") == "resnet18_dynrange.tflite"
        await drop(page, tmp_path / "aside.png")
        await shows(page, "#caption", "aside.png")
        assert "cat" in await page.inner_text("#ranking li")

        await drop(page, ROOT / "web/classify/cat.jpg", shared("models/tiny_resnet8_f32.tflite"))
        await page.wait_for_selector("#question")
        assert not await page.inner_text("#ranking") and "choose" in await page.inner_text("#range :checked")
        await page.select_option("#range", "bytes")
        await shows(page, "#ranking li", "class 3")  # CIFAR's cat
        assert await page.is_hidden("#question")


def crops(name, count, random):
    photo = Image.open(shared(f"inputs/{name}.png")).convert("L")  # so that colour doesn't tell
    for _ in range(count):
        side = int(min(photo.size) * random.uniform(0.5, 0.9))
        left, top = (random.integers(size - side) for size in photo.size)
        yield photo.crop((left, top, left + side, top + side)).rotate(random.uniform(-20, 20)).convert("RGB")


async def test_teach(browser, tmp_path):
    random, labels = np.random.default_rng(0), {"chelsea": "<b>猫", "coffee": "a cup"}
    (tmp_path / "notes.png").write_text("no picture")
    async with demo((browser, "WebNN"), "teach", "features.tflite") as page:
        await page.click("#another")
        *cards, third = await page.locator("#classes > li").all()
        for card, (name, label) in zip(cards, labels.items()):
            assert await page.is_disabled("#train")
            await card.locator("[type=text]").fill(f" {label} ")
            for i, crop in enumerate(crops(name, 3, random)):
                crop.save(tmp_path / f"{name}{i}.jpg")
            files = [tmp_path / "notes.png", *tmp_path.glob(f"{name}*")]
            await refuses(
                page, card.locator("[type=file]").set_input_files(files), "notes.png is not a picture"
            )
            await card.locator(".examples > :nth-child(3)").wait_for()
        await shows(page, "#next", "Class 3")
        await page.click("#camera")
        await shows(page, "#caption", "The camera")
        await third.locator(".capture").click()
        await page.click("#train")
        await shows(page, "#ranking li:nth-child(3)", "Class 3")
        assert float(await page.inner_text("#ranking li:nth-child(3) b")) > 0.8
        await page.click("#camera")

        await third.locator(".forget").click()
        assert await page.is_disabled("#download") and not await page.inner_text("#ranking")
        await drop(page, shared("inputs/coffee.png"))
        await shows(page, "#caption", "coffee.png")
        await page.click("#train")
        await shows(page, "#ranking li", "<b>猫")
        shown = [float(score) for score in await page.locator("#ranking b").all_inner_texts()]
        async with page.expect_download() as download:
            await page.click("#download")
        data = (await (await download.value).path()).read_bytes()

    model, litert = lw.load(data), LiteRt(data, "xnnpack")
    assert (model.labels, model.normalization) == (tuple(labels.values()), ((127.5,), (127.5,)))
    assert len(data) < 2e6

    def scores(picture):
        return litert.run([np.float32(picture.resize((300, 300)))[None] / 127.5 - 1])[0][0]

    np.testing.assert_allclose(
        scores(Image.open(shared("inputs/coffee.png")).convert("RGB")), shown, atol=0.05
    )
    for i, name in enumerate(labels):
        assert all(scores(crop)[i] > 0.8 for crop in crops(name, 8, random))


async def stays_busy(page, model, text, tmp_path):
    """Give a page that has no model one that never ends."""
    await settled(page, "waiting")
    assert "litewebnn models" in await page.inner_text("#missing")
    (tmp_path / "loop.tflite").write_bytes(model.bytes())
    await drop(page, tmp_path / "loop.tflite", text)
    await page.wait_for_selector("#missing", state="hidden")
    await page.wait_for_timeout(300)
    assert await page.get_attribute("body", "data-state") == "busy"


async def test_a_dropped_classifier_stops_an_endless_one(browser_without_webnn, tmp_path):
    (tmp_path / "m.task").write_bytes(b"PK\x03\x04")
    (tmp_path / "wide.txt").write_text("cat", "utf-16")
    (fitting := tmp_path / "loop.txt").write_text("a\n" * 7 * 7 * 3)
    model, labels = shared("models/mobilenet_v1_025_224_f32.tflite"), shared("inputs/imagenet_labels.txt")
    async with visit(browser_without_webnn, demo_site(), "classify/", viewport=PHONE) as page:
        await stays_busy(page, endless(np.zeros((1, 7, 7, 3), "B"), as_row=True), fitting, tmp_path)
        await page.set_input_files("#model", [model, labels])
        await shows(page, "#ranking li", "cat")
        await shows_all(page, "classify", model.name, "NumPy")
        assert await page.is_hidden("#note")
        await refuses(page, drop(page, tmp_path / "m.task"), "m.task: ")
        await refuses(page, drop(page, tmp_path / "wide.txt"), "UTF-8")
        digits = shared("models/mnist_conv_f32.tflite")
        wrong = drop(page, digits, shared("inputs/coco_labels.txt"))
        await refuses(page, wrong, "coco_labels.txt: there are 90 labels, but the model has 10 classes")
        assert await page.inner_text("#using") == model.name
        (tmp_path / "data.yaml").write_text(f"names: {[f'digit {i}' for i in range(10)]}")
        await drop(page, digits, tmp_path / "data.yaml")
        await page.wait_for_selector("#question")
        await page.select_option("#range", "unit")
        await shows(page, "#ranking li", "digit")
        await drop(page, shared("models/tiny_resnet8_f32.tflite"))  # it has ten other classes
        await shows(page, "#using", "tiny_resnet8")
        await page.wait_for_selector("#question")
        await page.select_option("#range", "bytes")
        await shows(page, "#ranking li", "class")


async def test_search(browser, tmp_path):
    folders = shared("models"), shared("inputs")
    async with demo((browser, "WebNN"), "search", "minilm_dynrange.tflite", *folders) as page:
        assert "kitten" in await page.inner_text("#ranking li")
        await page.fill("#query", " ")
        await settled(page, "waiting")
        assert not await page.inner_text("#ranking")
        await page.fill("#query", "Outer SPACE, explorée")
        await shows(page, "#ranking li", "Saturn")

        await refuses(page, drop(page, shared("inputs/coco_labels.txt")), "not a WordPiece vocabulary")
        pieces = shared("inputs/minilm_vocab.txt").read_bytes().splitlines()
        for wrong in pieces[:2000], [b"more", *pieces]:
            (tmp_path / "v.txt").write_bytes(b"\n".join(wrong))
            words = f"has {len(wrong):,} pieces, but the model has embeddings for 30,522"
            await refuses(page, drop(page, tmp_path / "v.txt"), words)
        await page.fill("#sentences", "<img src=x> astronauts in orbit\n\nsoup")
        await shows(page, "#ranking li", "<img src=x> astronauts")


async def test_a_dropped_sentence_model_stops_an_endless_one(browser_without_webnn, tmp_path):
    loop, model = endless(*[np.zeros((1, 64), "i")] * 2, as_row=True), shared("models/minilm_dynrange.tflite")
    async with visit(browser_without_webnn, demo_site(), "search/", viewport=PHONE) as page:
        await settled(page, "waiting")
        for query in "", "a sleepy pet":
            await page.fill("#query", query)
            assert await page.inner_text("#status") == "Waiting for a model"
        await stays_busy(page, loop, shared("inputs/minilm_vocab.txt"), tmp_path)
        await page.set_input_files("#model", model)
        await shows(page, "#ranking li", "kitten")
        await shows_all(page, "search", model.name, "NumPy")


async def test_a_download_that_fails_is_told_and_can_be_tried_again(browser):
    async def is_told(words):
        await page.wait_for_selector("#retry")
        await page.wait_for_selector("#progress", state="hidden")  # Python may still be on its way
        assert words in await page.inner_text("#status")
        assert await page.get_attribute("body", "data-state") == "failed"

    files = dict(demo_site())
    model = files.pop(f"models/{FACES}")
    del files["models/objects.tflite"], files["hands/hands.js"]
    async with visit(browser, files, "faces/") as page:
        await is_told(FACES)
        files[f"models/{FACES}"] = model
        del files["common/astronaut.jpg"]
        async with page.expect_navigation():
            await page.click("#retry")
        await is_told("The sample picture didn't arrive")
        await drop(page, ASTRONAUT)
        await page.wait_for_selector("body[data-state=done] #marks rect")
        assert await page.is_hidden("#retry")
        await page.click("nav >> text=Objects")
        await is_told("objects.tflite")
        for name, lost, words in [
            ("Hands", None, "A script of this page"),
            ("Search", "models/index.json", "list of models didn't arrive: status 404"),
            ("Blur", "webnn_bridge/client.js", "client.js"),
        ]:
            files.pop(lost, None)
            async with page.expect_navigation():
                await page.click(f"nav >> text={name}")
            await is_told(words)

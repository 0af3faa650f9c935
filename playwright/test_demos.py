"""The demos give real results, in browsers with and without WebNN."""

import asyncio
import base64
import io
import json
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
# MediaPipe's detector scores the person in this part of the sample at 0.45, and from afar at 0.56.
CLOSE_UP = (0, 60, 512, 300)
ASTRONAUT = ROOT / "web/common/astronaut.jpg"
FACES = "face_detection_full_range.tflite"
CAMERA = """() => {
    const { mediaDevices } = navigator, ask = mediaDevices.getUserMedia.bind(mediaDevices);
    mediaDevices.getUserMedia = async (wish) => {
        if (globalThis.isForbidden) throw new DOMException("Permission denied", "NotAllowedError");
        const { deviceId, ...rest } = wish.video;
        globalThis.asked = { deviceId, isBusy: Boolean(globalThis.stream?.active) };
        return (globalThis.stream = await ask({ video: rest }));
    };
    const list = mediaDevices.enumerateDevices.bind(mediaDevices);
    const rear = { kind: "videoinput", deviceId: "rear", label: "Back camera" };
    mediaDevices.enumerateDevices = async () => [...(await list()), rear];
}"""

FILM = """async (src) => {
    const image = Object.assign(new Image(), { src });
    await image.decode();
    const canvas = Object.assign(document.createElement("canvas"), { width: 512, height: 512 });
    setInterval(() => canvas.getContext("2d").drawImage(image, globalThis.shift ?? 0, 0), 50);
    navigator.mediaDevices.getUserMedia = async () => canvas.captureStream();
}"""
TIMERS = """{
    const { setTimeout: set, clearTimeout: clear } = globalThis, long = new Map();
    globalThis.setTimeout = (then, ms) => {
        const id = set(then, ms);
        if (ms > 10_000) long.set(id, then);
        return id;
    };
    globalThis.clearTimeout = (id) => (long.delete(id), clear(id));
    globalThis.endLongTimers = () => long.forEach((then, id) => (clearTimeout(id), then()));
}"""


@asynccontextmanager
async def demo(visitor, name, model, *folders, first=None):
    """A demo that has shown Python's first result, on a phone. `first` checks the export's, which comes before it."""
    files = demo_site(*folders, exported=(name,) if first else ())
    if first:  # Python must take its models from the export's download
        shared_models = json.loads(files[f"{name}/export/models.json"])
        files = {
            path: data for path, data in files.items() if path.removeprefix("models/") not in shared_models
        }
    async with visit(visitor[0], files, viewport=PHONE) as page:
        held = asyncio.Queue()
        await page.context.route("**/worker.js", held.put, times=1)
        await page.goto(f"{page.url}{name}/")
        start_of_python = await held.get()
        if first:
            assert await page.is_visible("#first")
            await first(page)
        await start_of_python.continue_()
        await shows_all(page, name, model, visitor[1])
        assert await page.is_hidden("#first")
        yield page


async def example_logs(page):
    """What the page's lines of JavaScript give to `console.log`."""
    script = """async () => {
        const logs = (globalThis.logs = []), url = new URL("export/model.js", location.href);
        const code = example.textContent.replace("./export/model.js", url).replace("console.log", "globalThis.log");
        globalThis.log = (...values) => logs.push(values.filter((value) => !ArrayBuffer.isView(value)));
        await import(URL.createObjectURL(new Blob([`${code}\\ntask.abort()`], { type: "text/javascript" })));
        return logs;
    }"""
    return await page.evaluate(script)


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
    await page.select_option("#cameras", label="Back camera")
    assert await page.evaluate("asked") == {"deviceId": {"exact": "rear"}, "isBusy": False}
    await page.click("text=Stop the camera")
    await page.wait_for_selector("body[data-state=done]")
    await shows(page, "#caption", photo)
    assert await page.is_hidden("#cameras") and not await page.evaluate("stream.active")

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

    async def has_the_face(page):
        np.testing.assert_allclose(await boxes(page), [FACE], atol=15)

    async with demo(visitor, "faces", FACES, first=has_the_face) as page:
        await has_the_face(page)
        assert len(await example_logs(page)) == 1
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
    async def has_the_fingertips(page):
        np.testing.assert_allclose((await marks(page, "circle", "cx", "cy"))[4::4], FINGERTIPS, atol=12)

    async with demo(visitor, "hands", "hand_landmark_full.tflite", first=has_the_fingertips) as page:
        await has_the_fingertips(page)
        np.testing.assert_allclose((await example_logs(page))[0][0][:2], FINGERTIPS[1], atol=12)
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

        await page.evaluate(FILM, "hand.svg")
        await page.click("#camera")
        await shows(page, "#caption", "The camera")
        await page.evaluate("shift = 40")
        moved = "x => Math.abs(document.querySelectorAll('#marks circle')[8]?.cx.baseVal.value - x) < 12"
        await page.wait_for_function(moved, arg=FINGERTIPS[1][0] + 40)


def sharpness(image, box, order=1):
    return np.square(np.diff(np.asarray(image.crop(box).convert("L"), float), order)).mean()


async def test_blur(visitor):
    face, flag, original = (195, 90, 255, 150), (10, 10, 90, 200), Image.open(ASTRONAUT)

    async def at(strength):
        await page.evaluate("delete document.body.dataset.state")
        await page.fill("#strength", strength)
        await settled(page)
        return await picture(page)

    async def is_blurred(page):
        shown = await picture(page)
        np.testing.assert_allclose(np.asarray(shown.crop(face), int), np.asarray(original.crop(face)), atol=4)
        assert sharpness(shown, flag) < 0.4 * sharpness(original, flag)

    async with demo(visitor, "blur", "selfie_segmentation.tflite", first=is_blurred) as page:
        assert await example_logs(page) == [[[512, 512]]]
        async with page.expect_download() as download:
            await page.click("#save")
        full = Image.open(await (await download.value).path()).convert("RGB")
        half, none = await at("0.5"), await at("0")
        await page.click("#camera")
        await shows(page, "#caption", "The camera")
        assert (await picture(page)).size == (640, 480)
    np.testing.assert_allclose(np.asarray(full.crop(face), int), np.asarray(original.crop(face)), atol=4)
    np.testing.assert_allclose(np.asarray(none, int), np.asarray(original), atol=4)
    assert sharpness(full, flag) < sharpness(half, flag) < 0.4 * sharpness(original, flag)
    # Half of the sharp picture, mixed in, would leave a quarter of this.
    assert sharpness(half, flag, 2) < 0.1 * sharpness(original, flag, 2)


async def check_the_labels(page):
    """They lie inside the picture and apart, and the best thing has one."""
    script = (
        "(marks) => marks.map((mark) => mark.getBBox()).map((b) => [b.x, b.y, b.x + b.width, b.y + b.height])"
    )
    areas = np.array(await page.eval_on_selector_all("#marks path", script))
    assert areas.min() >= 0 and (areas[:, 2:] < np.add((await picture(page)).size, 0.01)).all()
    shared_sides = np.minimum(areas[:, None, 2:], areas[:, 2:]) - np.maximum(areas[:, None, :2], areas[:, :2])
    assert len(areas) == (shared_sides > 0.01).all(axis=2).sum() > 3
    best = await page.locator("#ranking li:first-child > *").all_inner_texts()
    assert await page.text_content("#marks text") == " ".join(best)


async def test_objects(visitor, tmp_path):
    Image.open(ASTRONAUT).crop(CLOSE_UP).save(tmp_path / "close.png")

    async def has_the_cup(page):
        assert "Coffee cup" in await page.inner_text("#ranking")
        assert "Coffee cup" in await page.text_content("#marks")
        assert any(np.allclose(box, CUP, atol=30) for box in await boxes(page)), await boxes(page)

    model = "object_detection_ssd_mobilenetv2_oidv4_fp16.tflite"
    async with demo(visitor, "objects", model, first=has_the_cup) as page:
        await has_the_cup(page)
        assert (await example_logs(page))[0][0] == "Coffee cup"
        await page.fill("#threshold", "0.5")
        await drop(page, tmp_path / "close.png")
        await shows(page, "#caption", "close.png")
        assert "Person" in await page.inner_text("#ranking")
        ((left, _, width, height),) = await boxes(page)
        assert left < FACE[0] and FACE[0] + FACE[2] < left + width < 400 and height > 220
        await page.fill("#threshold", "0.05")
        await page.wait_for_selector("#ranking li:nth-child(6)")
        assert await page.locator("#ranking li").count() == len(await boxes(page))
        await check_the_labels(page)
        await page.fill("#threshold", "0.3")
        await drop(page, shared("inputs/mnist_sample0.png"))
        await shows(page, "#note", "finds nothing")
        await drop(page, shared("inputs/chelsea.png"))
        await shows(page, "#ranking li", "Cat")
        await page.set_viewport_size({"width": 1100, "height": 900})
        await drop(page, ASTRONAUT)  # of other proportions, so the picture's place changes its size
        await shows(page, "#marks", "Person")
        on_screen = "(text) => text.getAttribute('font-size') * text.getScreenCTM().a"
        assert abs(await page.locator("#marks text").first.evaluate(on_screen) - 13) < 0.1
        await page.set_viewport_size(PHONE)
        await drop(page, shared("inputs/chelsea.png"))
        await shows(page, "#ranking li", "Cat")
        await refuses(page, drop(page, shared("models/tiny_resnet8_f32.tflite")), "not for detection")
        await drop(page, shared("models/ssd_mobilenet_v1_uint8.tflite"), shared("inputs/coco_labels.txt"))
        await shows(page, "#ranking li", "cat")
        assert await page.inner_text("#using") == "ssd_mobilenet_v1_uint8.tflite"
        assert await page.inner_text("#least") == "0.35"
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
        assert await page.inner_text("#least") == "0.50"
        assert "23 kinds" not in await page.inner_text("main")


async def test_classify(browser, tmp_path):
    aside = Image.new("RGB", (900, 300), "white")
    aside.paste(Image.open(shared("inputs/chelsea.png")).resize((300, 300), box=(90, 0, 390, 300)))
    aside.save(tmp_path / "aside.png")
    folders = shared("models"), shared("inputs")

    async def has_the_cat(page):
        assert "cat" in await page.inner_text("#ranking li")

    async with demo(
        (browser, "WebNN"), "classify", "resnet18_dynrange.tflite", *folders, first=has_the_cat
    ) as page:
        await has_the_cat(page)
        assert "cat" in (await example_logs(page))[0][0]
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
        left, top = (int(random.integers(size - side)) for size in photo.size)
        yield photo.crop((left, top, left + side, top + side)).rotate(random.uniform(-20, 20)).convert("RGB")


async def has_lesson(page, expected):
    """Wait until Teach shows classes of these names, with these counts of pictures."""
    script = """(expected) => JSON.stringify(expected) === JSON.stringify([...classes.children].map(
        (card) => [card.querySelector("input").value, card.querySelectorAll("img").length]))"""
    await page.wait_for_function(script, arg=expected)


def without_python(files):
    """A site whose Python never gets ready."""
    return files | {"webnn_bridge/worker.js": b""}


async def test_teach_keeps_its_pictures_in_every_tab_and_undoes_removals(browser):
    async def capture(tab, place):
        await tab.locator(".capture").nth(place).click()

    async def reloaded(tab, expected):
        await tab.wait_for_selector("#keeping[data-storage=kept]", state="attached")
        await tab.reload()
        await has_lesson(tab, expected)

    async with visit(browser, without_python(demo_site()), "teach/", viewport=PHONE) as page:
        await (other := await page.context.new_page()).goto(page.url)
        await page.fill("#classes input", "<b>one")
        await page.click("#another")
        await capture(page, 0)
        await has_lesson(other, [["<b>one", 1], ["", 0], ["", 0]])
        await asyncio.gather(capture(page, 0), capture(other, 0))
        await capture(other, 2)
        await has_lesson(other, whole := [["<b>one", 3], ["", 0], ["", 1]])
        await has_lesson(page, whole)
        await other.wait_for_selector("#keeping[data-storage=kept]")
        await reloaded(page, whole)

        await page.click(".examples button")
        await page.click(".forget")
        assert await page.inner_text("#removed") == "Removed “<b>one” with 2 pictures."
        await page.click("#clear")
        await page.wait_for_selector("#keeping[data-storage=kept]", state="attached")
        await reloaded(other, [["", 0], ["", 0]])
        for _ in range(3):
            await page.click("#undo")
        assert await page.is_hidden("#undo")
        await reloaded(page, whole)

        # Storage that is full, and then has room again.
        await page.evaluate("""() => {
            globalThis.put = IDBObjectStore.prototype.put;
            IDBObjectStore.prototype.put = () => { throw new DOMException("", "QuotaExceededError") };
        }""")
        await capture(page, 1)
        await shows(page, "#unkept", "is full")
        await page.evaluate("() => { IDBObjectStore.prototype.put = put }")
        await page.click(".examples button")
        await reloaded(page, [["<b>one", 2], ["", 1], ["", 1]])

        await other.add_init_script("indexedDB.open = () => { throw new DOMException('', 'SecurityError') }")
        await other.reload()
        await shows(other, "#unkept", "doesn't let this site store")
        await capture(other, 0)
        await has_lesson(other, [["", 1], ["", 0]])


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
        await page.wait_for_selector("#keeping[data-storage=kept]")
        await page.reload()
        await has_lesson(page, [[f" {label} ", 3] for label in labels.values()])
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

    async def has_the_kitten(page):
        assert "kitten" in await page.inner_text("#ranking li")

    async with demo(
        (browser, "WebNN"), "search", "minilm_dynrange.tflite", *folders, first=has_the_kitten
    ) as page:
        await has_the_kitten(page)
        assert (await example_logs(page))[0][0] > 0.3
        await page.fill("#query", " ")
        await settled(page, "waiting")
        assert not await page.inner_text("#ranking")
        await page.fill("#query", "Outer SPACE, explorée")
        await shows(page, "#ranking li", "Saturn")
        await settled(page)
        while_searching = """() => {
            query.dispatchEvent(new Event("input"));
            return [document.body.dataset.state, getComputedStyle(ranking).opacity < 1];
        }"""
        assert await page.evaluate(while_searching) == ["busy", True]
        await settled(page)
        assert await page.get_attribute("#ranking", "aria-busy") == "false"
        for name in "empty.tflite", "empty.txt":
            (tmp_path / name).touch()
            await refuses(page, drop(page, tmp_path / name), f"{name} is empty")
        assert await page.inner_text("#using") == "minilm_dynrange.tflite"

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
        await page.wait_for_selector("#retry:not([hidden])")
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
        await page.add_init_script(TIMERS)
        held = asyncio.Queue()
        await page.context.route("**/models/objects.tflite", held.put)
        await page.click("nav >> text=Objects")
        route = await held.get()
        await page.wait_for_function("(endLongTimers(), !stalled.hidden)")
        assert await page.is_visible("#retry")
        await route.continue_()
        await is_told("objects.tflite")
        await page.evaluate("endLongTimers()")
        assert await page.is_hidden("#stalled")
        for name, lost, words in [
            ("Hands", None, "A script of this page"),
            ("Search", "models/index.json", "list of models didn't arrive: status 404"),
            ("Blur", "webnn_bridge/client.js", "client.js"),
        ]:
            files.pop(lost, None)
            async with page.expect_navigation():
                await page.click(f"nav >> text={name}")
            await is_told(words)

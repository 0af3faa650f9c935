import json
import re
import wave

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

import litewebnn as lw
from litewebnn.io.arrays import sample_inputs
from support import yolos
from support.chat_files import END, START, byte_tokenizer, greedy, litertlm, tiny
from support.oracle import LiteRt
from support.shared import ROOT, shared
from support.text_models import folder_of
from support.tiny_files import counting_to_five
from support.visiting import PHONE, demo_site, drop, drop_too_much, refuses, settled, shows, visit

FACES = "face_detection_full_range.tflite"
"""Its file tells no range."""
DRAWN = "(circles) => circles.map(({ cx, cy }) => [cx.baseVal.value, cy.baseVal.value])"


async def test_the_playground(visitor, tmp_path):
    browser, backend = visitor
    async with visit(browser, demo_site(), "playground/") as page:
        await settled(page, "waiting")
        sent = []
        page.context.on(
            "request", lambda request: sent.append((request.method, request.url.rpartition("/")[2]))
        )
        await refuses(page, drop(page, shared("inputs/digits.csv.gz")), "csv.gz: this is not a .tflite model")

        await page.set_input_files("#photo", shared("inputs/coffee.png"))
        await shows(page, "#kept", "coffee.png")
        await drop(page, mobilenet := shared("models/mobilenet_v2_uint8.tflite"))
        await shows(page, "#answer .ranking li", "espresso")
        assert await page.is_hidden("#kept")
        await shows(page, "#inputs", "uint8[1, 224, 224, 3]")
        await drop(page, shared("inputs/chelsea.png"))
        await shows(page, "#answer .ranking li", "cat")
        assert await page.inner_text("#backend") == backend

        cup = np.asarray(Image.open(shared("inputs/coffee.png")).convert("RGB").resize((224, 224)), np.int64)
        np.save(tmp_path / "cup.npy", cup[None])
        await drop(page, tmp_path / "cup.npy")
        await shows(page, "#answer .ranking li", "espresso")
        async with page.expect_download() as download:
            await page.click("#outputs button")
        scores = np.load(await (await download.value).path())
        (stored,) = LiteRt(mobilenet.read_bytes()).run([cup[None].astype(np.uint8)])
        expected = lw.load(mobilenet).outputs[0].dequantize(stored)
        assert scores.dtype == np.float32 and scores.argmax() == expected.argmax()
        np.testing.assert_allclose(scores, expected, atol=0.05 * expected.max())
        await page.click("#outputs summary")
        await shows(page, "#outputs pre", "[0, 995]")
        text = await page.inner_text("#outputs pre")
        await page.fill("#outputs [type=number]", "2")
        await shows(page, "#outputs pre", "[0, 1000]")
        text += "\n" + await page.inner_text("#outputs pre")
        assert np.array_equal(np.float32(re.sub(r"\[.*]", "", text).split()), scores[0])

        np.save(tmp_path / "cup.npy", np.full((1, 224, 224, 3), 256))
        await refuses(page, drop(page, tmp_path / "cup.npy"), "cup.npy: 256 doesn't fit uint8")
        (tmp_path / "m.onnx").write_bytes(b"\x08\x07")
        await refuses(
            page,
            drop(page, tmp_path / "m.onnx"),
            "m.onnx: this is not a whole ONNX model",
        )
        await refuses(page, drop_too_much(page), "huge.tflite: there isn't enough memory")
        await page.click("#inputs button")
        await shows(page, "#answer", "are made up")
        assert await page.locator(".ranking").count() == 0 and await page.inner_text("#outputs samp")

        (tmp_path / "loop.tflite").write_bytes(counting_to_five().bytes())
        np.save(tmp_path / "endless.npy", np.float32([-np.inf]))
        await drop(page, tmp_path / "loop.tflite", tmp_path / "endless.npy")
        await shows(page, "#inputs", "endless.npy")
        await shows(page, "#graph", "WHILE")
        assert await page.locator("#graph g").count() == 3
        await page.click("#compare")
        await page.wait_for_timeout(200)
        await settled(page, "busy")

        await page.set_input_files("#model", sine := shared("models/hello_world_f32.tflite"))
        await shows(page, "#inputs", "float32[-1, 1]")
        np.save(tmp_path / "wide.npy", np.ones((1, 2), np.float32))
        await refuses(page, page.set_input_files("#inputs input", tmp_path / "wide.npy"), "not [1, 2]")
        np.save(tmp_path / "x.npy", (x := np.float32([[1.0]])).astype(">f8"))
        await page.set_input_files("#inputs input", tmp_path / "x.npy")
        await shows(page, "#outputs samp", f"{LiteRt(sine.read_bytes()).run([x])[0].item():.6f}"[:6])

        await page.click("#compare")
        await shows(
            page, "#comparison", "WebNN and NumPy agree" if backend == "WebNN" else "nothing to compare"
        )
        assert f"{backend}: " in await page.inner_text("#comparison")
        if backend == "WebNN":
            await page.check("[name=backend][value=numpy]")
        else:
            await drop(page, tmp_path / "x.npy")
        await page.wait_for_selector("#comparison:empty", state="attached")

        np.save(tmp_path / "seven.npy", np.float32([7]))
        await drop(page, two := shared("format/multi_signatures.tflite"), tmp_path / "seven.npy")
        await shows(page, "#inputs", "seven.npy")
        await page.select_option("#signature", "sub")
        await shows(page, "#graph", "SUB")
        session = await lw.load(two).compile(signature="sub")
        (difference,) = (await session.run(np.float32([7]))).values()
        await shows(page, "#outputs samp", str(difference))
        assert set(sent) <= {("GET", "layout.js"), ("GET", "dagre.esm.js")}


async def test_the_range_is_asked_for_and_does_not_outlast_its_model(browser, tmp_path):
    async def is_on_the_first_screen(selector):
        box, state = [await page.locator(x).first.bounding_box() for x in (selector, ".state")]
        return 0 < box["y"] < state["y"] - box["height"]

    async with visit(browser, demo_site(), "playground/", viewport=PHONE) as page:
        await settled(page, "waiting")
        await page.click("#example")
        await shows(page, "#answer .ranking li", "face")
        await drop(page, shared("models/mnist_conv_f32.tflite"), shared("inputs/mnist_sample8.png"))
        await page.wait_for_selector("#question")
        assert not await page.inner_text("#outputs") and "choose" in await page.inner_text("#range :checked")
        assert await is_on_the_first_screen("#range")
        await page.select_option("#range", "unit")
        await shows(page, "#answer .ranking li", "class 8")
        assert await page.is_hidden("#question") and await is_on_the_first_screen("#answer li")
        await drop(page, shared("inputs/coco_labels.txt"))
        await shows(page, "#answer .notice", "90 labels, but the model has 10 classes")
        assert await page.inner_text("#outputs")

        await drop(page, shared("models/mobilenet_v2_uint8.tflite"), shared("inputs/coffee.png"))
        await shows(page, "#answer .ranking li", "espresso")
        assert await page.inner_text("#range :checked") == "as its file says"
        before = await page.inner_text("#outputs")
        await refuses(page, page.select_option("#range", "imagenet"), "would saturate")
        await page.select_option("#range", "bytes")
        await settled(page)
        assert await page.inner_text("#outputs") == before

        await page.set_input_files("#inputs input", ROOT / "web/hands/hand.svg")
        await shows(page, "#inputs", "hand.svg")
        (tmp_path / FACES).write_bytes(demo_site()[f"models/{FACES}"])
        await drop(page, tmp_path / FACES, shared("inputs/astronaut.png"))
        await shows(page, "#answer .ranking li", "face")
        assert await page.inner_text("#range :checked") == "as its family does"
        await drop(page, shared("field/models/face_landmarker.task"))
        await shows(page, "#bundle", "It has 3 models")
        await shows(page, "#answer .ranking li", "face")
        assert await page.locator("#answer circle").count() >= 468
        files = []
        for button in "Download .npy", "Download the answer":
            async with page.expect_download() as download:
                await page.click(f"#answer >> text={button}")
            files.append(await (await download.value).path())
        points, (face,) = np.load(files[0]), json.loads(files[1].read_text())["found"]
        drawn = await page.eval_on_selector_all("#answer circle", DRAWN)
        np.testing.assert_allclose(points[0], drawn, atol=0.1)
        assert np.array_equal(points, np.float32([face["points"]])) and await page.is_visible("#raw")
        assert await page.inner_text("#timed") == "Answer" and "ms" in await page.inner_text("#alone")


async def test_state_sound_and_text(browser, tmp_path):
    async def say(text):
        await page.fill("#text", text)
        await page.press("#text", "Enter")

    async def gives(expected):
        await settled(page)
        shown = (await page.inner_text("#outputs samp")).strip("[]").split()
        np.testing.assert_allclose(np.float32(shown), expected.ravel(), atol=1e-4)

    path = shared("format/lstm.tflite")
    (first,) = LiteRt(path.read_bytes()).run(sample_inputs(lw.load(path).inputs))
    with wave.open(str(tone := tmp_path / "tone.wav"), "wb") as sound:
        sound.setparams((1, 2, 22050, 0, "NONE", ""))
        sound.writeframes((np.sin(np.arange(20_000) * 2 * np.pi * 440 / 22050) * 2**14).astype("<i2"))
    b = lw.GraphBuilder()
    b.build({"y": b.slice(b.input("x", [4000]), [1001], [3])}).save(tmp_path / "ear.tflite")
    (tmp_path / "tiny.litertlm").write_bytes(litertlm(tiny()))

    async with visit(browser, demo_site(), "playground/") as page:
        await page.set_input_files("#model", path)
        await gives(first)
        await page.click("#compare")
        await shows(page, "#comparison", "WebNN and NumPy agree")
        await gives(first)  # each run starts from the model's first state
        await refuses(page, drop(page, tone), "doesn't take the samples of a sound")

        await drop(page, shared("models/yamnet.tflite"), tone)
        await shows(page, "#answer .ranking li", "Sine wave")
        await drop(page, tmp_path / "ear.tflite")
        await shows(page, "#answer", "at which rate it hears")
        assert "ms" not in await page.inner_text("#time") and "tone.wav" in await page.inner_text("#inputs")
        await page.select_option("#rate", "8000")
        await gives(np.sin(np.arange(1001, 1004) * 2 * np.pi * 440 / 8000) / 2)

        await drop(page, shared("models/text_avg_word_classifier_f32.tflite"))
        await shows(page, "#answer", "Give a text")
        for text, label in (
            ("great wonderful excellent " * 9, "Positive"),
            ("The worst waste of time. Awful, boring, terrible, bad. " * 3, "Negative"),
        ):
            await say(text)
            await shows(page, "#answer .ranking li", label)
        await drop(page, tmp_path / "tiny.litertlm")
        await shows(page, "#inputs", "kv_cache")
        await say(question := "<b>é</b>" + " so" * 33)
        prompt = [START, *f"u:{question}".encode(), END, *b"a:"]
        await shows(
            page,
            "#answer .written",
            byte_tokenizer().decode(greedy(tiny(), prompt, 129 - len(prompt), [END])),
        )

        await drop(page, tmp_path / "ear.tflite", shared("inputs/minilm_vocab.txt"))
        await shows(page, "#kept", "minilm_vocab.txt")
        await drop(page, shared("models/minilm_dynrange.tflite"))
        await shows(page, "#answer", "An embedding of 384 numbers")
        await page.click("#kept button")
        await shows(page, "#answer", "Drop its vocab.txt")
        (tmp_path / "old.txt").write_text(
            "stale"
        )  # it would fit the reranker, whose config has its own label
        await drop(page, tmp_path / "old.txt")

        for kind in "tagger", "reranker":
            case = json.loads((folder_of(kind) / "expected.json").read_text())[0]
            await drop(page, *(file for file in folder_of(kind).iterdir() if file.name != "expected.json"))
            await shows(page, "#kept", "The vocabulary from tokenizer.json")
            await say(case.get("query", case["text"]))
            if kind == "reranker":
                await page.fill("#pair", case["text"])
                await page.press("#pair", "Enter")
                await shows(page, "#answer .ranking li", f"LABEL_0{case['answer']['LABEL_0']:.2f}")
            else:
                label, start, end, _ = case["answer"][0]
                await shows(page, "#answer mark", f"{case['text'][start:end]} {label}")


async def test_what_is_given_waits_for_its_model_and_a_refusal_stops_nothing_else(browser, tmp_path):
    def saved(name, size):
        b = lw.GraphBuilder()
        b.build({"y": b.softmax(b.input("x", [1, size]), 1)}).save(tmp_path / name)
        np.save(tmp_path / f"{size}.npy", np.arange(size, dtype=np.float32)[None])
        return tmp_path / name, tmp_path / f"{size}.npy"

    (labels := tmp_path / "abc.txt").write_text("ant\nbee\ncow")
    (empty := tmp_path / "empty.png").touch()
    (broken := tmp_path / "broken.jpg").write_text("no picture")
    b = lw.GraphBuilder()
    b.build({"y": b.relu(b.input("x", [1]))}).save(free := tmp_path / "free.tflite", free_batch=True)

    async with visit(browser, demo_site(), "playground/", viewport={"width": 1100, "height": 400}) as page:
        await settled(page, "waiting")
        await refuses(
            page, drop(page, empty, broken, *saved("two.tflite", 2)), "empty.png is empty.\nbroken.jpg is not"
        )
        await shows(page, "#answer li", "class 1")
        await drop(page, labels)
        await shows(page, "#answer .notice", "3 labels")
        await drop(page, *saved("three.tflite", 3))
        await shows(page, "#answer li", "cow")
        await drop(page, *saved("four.tflite", 4))
        await shows(page, "#answer li", "class 3")
        await shows(page, "#kept", "3 labels from abc.txt, kept for another model")
        await drop(page, *saved("three.tflite", 3))
        await shows(page, "#answer li", "cow")
        await page.click("#kept button")
        await shows(page, "#answer li", "class 2")
        assert await page.inner_text("#timed") == "Run" and await page.is_hidden("#alone")

        await drop(page, free)
        await shows(page, "#inputs", "float32[-1]")
        await shows(page, "#answer", "Give an .npy file")
        assert await page.is_hidden("#rate")
        await drop(page, ROOT / "tests/stored/sounds/tone.flac")
        await page.select_option("#rate", "8000")
        await shows(page, "#outputs", "float32[")
        await page.click("#inputs button")
        await shows(page, "#answer", "Give an .npy file")
        assert await page.is_hidden("#rate")

        await page.evaluate("scrollTo(0, document.body.scrollHeight)")
        await drop(page, empty)
        await page.wait_for_selector("body[data-state=failed]")
        assert 0 < (await page.locator("#status").bounding_box())["y"] < 400


async def test_a_detector_has_boxes_and_a_graph_coloured_by_backend(browser, tmp_path):
    async with visit(browser, demo_site(), "playground/") as page:
        await page.set_input_files("#model", ssd := shared("models/ssd_mobilenet_v1_uint8.tflite"))
        await page.wait_for_selector("#graph .numpy")
        oracle = Interpreter(str(ssd))
        ends = [oracle.get_input_details(), oracle.get_output_details()]
        names = await page.locator("#graph g > :nth-child(2)").all_text_contents()
        kinds = [operator["op_name"] for operator in oracle._get_ops_details()]
        assert len(names) == len(ends[0]) + len(kinds) + len(ends[1])
        assert names[1:-5] == kinds[:-1] and names[0].endswith(ends[0][0]["name"][-11:])
        await page.locator("#graph g").last.click()
        await shows(page, "#node", f"output {ends[1][-1]['name']}, float32[1]")
        await page.click("#fit")
        view, whole = [await page.locator(selector).bounding_box() for selector in ("#graph", "#graph svg")]
        assert 0.95 * view["height"] < whole["height"] <= view["height"] and whole["width"] <= view["width"]

        await drop(page, shared("inputs/chelsea.png"))
        await shows(page, "#answer .ranking li", "cat")
        await page.click("#answer summary")
        await shows(page, "#answer details", "family: ssd")
        (tmp_path / "labels.txt").write_text(
            shared("inputs/coco_labels.txt").read_text().replace("cat", "<b>")
        )
        await page.set_input_files("#labels", tmp_path / "labels.txt")
        await shows(page, "#answer .ranking li", "<b>")
        await shows(page, "#answer svg text", "<b> 0.")
        photo, box = [await page.locator(f"#answer {x}").first.bounding_box() for x in ("image", "[stroke]")]
        assert 0.5 < box["width"] * box["height"] / (photo["width"] * photo["height"]) < 1.05

        await page.select_option("#level", "compiled")
        await page.wait_for_selector("#graph g")
        counts = [await page.locator(f"#graph .{name}").count() for name in ("webnn", "numpy")]
        assert (
            await page.inner_text("#status") == f"{counts[0]} nodes on WebNN, 1 on NumPy" and counts[1] == 1
        )
        await page.click("#graph .numpy")
        await shows(page, "#node", "on NumPy, from TFLite_Detection_PostProcess")


async def test_a_mask_is_shown_as_a_picture(browser, tmp_path):
    async with visit(browser, demo_site(), "playground/") as page:
        await page.set_input_files("#model", shared("models/selfie_segmentation.tflite"))
        await page.set_input_files("#inputs input", shared("inputs/astronaut.png"))
        await page.wait_for_selector("#inputs canvas")
        white_face_on_black = """() => {
            const context = document.querySelector("#outputs canvas")?.getContext("2d");
            const grey = (x, y) => context.getImageData(x, y, 1, 1).data[0];
            return context && document.body.dataset.state === "done" && grey(112, 62) > 240 && grey(20, 20) < 15;
        }"""
        await page.wait_for_function(white_face_on_black)

        labels = shared("inputs/pascal_voc_segmentation_labels.txt")
        await drop(page, shared("models/deeplabv3_dm05_uint8.tflite"), labels)
        await shows(page, "#answer .legend", "person")
        assert "astronaut.png" in await page.inner_text("#inputs") and await page.is_visible("#answer image")

        yolos.built("yolov8", extras=51).save(tmp_path / "poses.tflite")
        await drop(page, tmp_path / "poses.tflite")
        await shows(page, "#inputs", "float32[1, 96, 96, 3]")
        await page.select_option("#range", "unit")
        await shows(page, "#answer", "this is a model of several poses")
        for name, words in ("pose", "person"), ("segment", "dog"), ("depth", "nearer is smaller"):
            (tmp_path / f"{name}.tflite").write_bytes(yolos.OF_OTHER_KINDS[name]())
            await drop(page, tmp_path / f"{name}.tflite")
            await shows(page, "#answer", words)
            assert await page.is_visible("#answer image")

        Image.new("RGBA", (4, 4)).save(tmp_path / "clear.png")
        for channels, values in (3, "[255 255 255]"), (4, "[0 0 0 0]"):
            b = lw.GraphBuilder()
            b.build({"y": b.reshape(b.input("x", [1, 1, 1, channels], "uint8"), [channels])}).save(
                tmp_path / "m.tflite"
            )
            await drop(page, tmp_path / "m.tflite", tmp_path / "clear.png")
            await shows(page, "#inputs", f"uint8[1, 1, 1, {channels}]")
            await shows(page, "#inputs", "clear.png")
            await shows(page, "#outputs", values)
        await shows(page, "#kept", "labels.txt, kept for another model")


async def test_thousands_of_nodes_with_markup_for_names(browser, tmp_path):
    b, name = lw.GraphBuilder(), '<img src=x onerror="throw 1">'
    x = b.input(name, [1, 4])
    for i in range(1200):
        x = b.add(b.tanh(x), b.sigmoid(x), label=f"{name} {i}")
    b.build({name: x}).save(tmp_path / "<b>.tflite")
    async with visit(browser, demo_site(), "playground/") as page:
        await settled(page, "waiting")
        await drop(page, tmp_path / "<b>.tflite")
        await shows(page, "#node", "3602 nodes. Choose")
        await page.fill("#find", '"> 333')
        await page.keyboard.press("Enter")
        await shows(page, "#node", f"{name} 333")
        view, chosen = [await page.locator(selector).bounding_box() for selector in ("#graph", ".chosen")]
        assert view["y"] < chosen["y"] < view["y"] + view["height"] and chosen["height"] > 30
        places = await page.eval_on_selector_all(
            "#graph g", "nodes => nodes.map(node => node.getAttribute('transform'))"
        )
        assert len(set(places)) == 3602
        assert (await page.get_attribute("#graph path", "d")).count("M") == 4 * 1200 + 1
        await page.press("#graph", "ArrowRight")
        await shows(page, "#node", "Node 1003")
        assert await page.locator("img").count() == 0 and name in await page.inner_text("#outputs")

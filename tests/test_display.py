import base64
import io
import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image as Pillow

import litewebnn as lw
from litewebnn import display
from litewebnn.tasks.figures import Figure
from litewebnn.tasks.results import Detection

MARKUP = "<script>&\"'\x1b</script>"


@pytest.mark.parametrize("shape", [(3, 5), (3, 5, 3), (3, 5, 4)])
def test_pillow_reads_an_image(shape):
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    for given in pixels, pixels / 255:
        assert np.array_equal(Pillow.open(io.BytesIO(display.Image(given).png())), pixels)


@pytest.mark.parametrize(
    ("pixels", "words"),
    [(np.full((2, 2), -1.0), "from 0 to 1, not -1"), ([[256]], "0 to 255"), (np.zeros((3, 8, 8)), "shape")],
)
def test_an_image_is_not_wrapped_or_guessed_at(pixels, words):
    with pytest.raises(lw.Error, match=words):
        display.Image(pixels)


def embedded(image):
    drawing = ElementTree.fromstring(image._repr_svg_())
    data = base64.b64decode(drawing.find(".//{*}image").get("href").partition(",")[2])
    return drawing, np.asarray(Pillow.open(io.BytesIO(data)))


@pytest.mark.parametrize("dtype", [np.int64, np.uint8])
def test_a_class_map_has_colours_and_a_legend(dtype):
    classes = np.array([[[0, 0, 0, 1, 2], [0, 2, 2, 0, 20]]], dtype)
    drawing, shown = embedded(display.Image(classes, classes=["background", "cat", MARKUP]))
    assert np.array_equal(shown, display.Image(classes).pixels)
    colors = [np.unique(shown[classes[0] == number], axis=0) for number in (0, 2, 1, 20)]
    assert all(np.abs(a.astype(int) - b).max() > 40 for a, b in combinations(colors, 2))
    keys = [rect.get("fill") for rect in drawing.findall("{*}rect")[1:]]
    assert keys == [f"#{color.tobytes().hex()}" for color in colors]
    names = [text.text[:10] for text in drawing.findall("{*}text")]
    assert names == ["background", MARKUP[:10], "cat", "class 20"]
    assert np.array_equal(display.Image(classes, classes=False).pixels[..., 0], classes[0])
    with pytest.raises(lw.DTypeError, match="argmax"):
        display.Image(classes / 20, classes=True)


def test_a_large_class_map_is_shown_in_its_classes_own_colours():
    image = display.Image(np.random.default_rng(0).integers(3, size=(700, 1200)))
    shown = embedded(image)[1]
    assert shown.shape[1] == 512
    assert {*map(bytes, shown.reshape(-1, 3))} == {*map(bytes, image.pixels[0])}


def test_wide_integers_that_reach_white_stay_grey():
    assert display.Image([[0, 128, 255]]).pixels.tolist() == [[[0], [128], [255]]]


def test_a_batch_stands_side_by_side():
    batch = np.random.default_rng(0).integers(256, size=(2, 6, 5, 3), dtype=np.uint8)
    assert np.array_equal(display.Image(batch).pixels, np.hstack([batch[0], batch[1]]))
    assert np.array_equal(display.Image(batch[:1, ..., 0]).pixels, batch[0, ..., :1])


def test_a_large_photo_is_embedded_at_the_size_that_is_shown():
    photo = np.random.default_rng(0).integers(128, size=(1500, 2000, 3), dtype=np.uint8)
    photo[750:, 1500:] += 128
    image = display.Image(photo, boxes=[[1500, 750, 2000, 1500]])
    drawing, shown = embedded(image)
    assert len(image._repr_svg_()) < 1e6 and image.pixels.shape == photo.shape
    expected = np.asarray(Pillow.fromarray(photo).resize((512, 384), Pillow.Resampling.BOX), int)
    assert np.abs(shown - expected).mean() < 8 and shown[192:, 384:].min() >= 128 > shown[:192].max()
    assert drawing.find(".//{*}image").get("width") == "2000"  # so the box is on the same pixels


def test_a_curve_falls_and_skips_what_is_not_finite():
    drawing = ElementTree.fromstring(
        display.Curve([3, np.nan, 2, 1], **{MARKUP: [2, 2]}, none=[])._repr_svg_()
    )
    falling, level = (
        [float(p.split(",")[1]) for p in line.get("points").split()]
        for line in drawing.findall("{*}polyline")
    )
    assert falling[0] < falling[1] == level[0] == level[1] < falling[2]


def test_progress_outside_a_notebook(capsys):
    losses = []
    for i in display.progress(range(3), losses):
        losses.append(1 / (i + 1))
    assert capsys.readouterr().err.splitlines()[-1] == "3 of 3, 0 s; loss 0.333"
    assert [*display.progress(i for i in "ab")] == ["a", "b"] and "2 of ?" in capsys.readouterr().err


def test_progress_shows_where_a_loop_broke_off(capsys):
    losses = []
    for i in display.progress(range(100), losses):
        losses.append(i)
        if i == 4:
            break
    assert re.fullmatch(r"5 of 100, \d+ s; loss 4", capsys.readouterr().err.splitlines()[-1])


def test_the_marks_may_be_a_tasks_answer():
    pixels, points = np.zeros((200, 200, 3), np.uint8), ((1, 2), (3, 4))
    found = [Detection(MARKUP, 0.5, (10, 20, 30, 60), points=points)]
    found += [Figure("hand", 1, (0, 0, 9, 9), np.array([[5, 6], [7, 8]]), hidden=(0,))]
    drawing = ElementTree.fromstring(display.Image(pixels, boxes=found, points=found)._repr_svg_())
    assert [x.get("height") for x in drawing.findall("{*}g/{*}rect")] == ["40.0", "9.0"]
    assert [x.get("cx") for x in drawing.findall(".//{*}circle")] == ["1.0", "3.0", "7.0"]
    assert ["<script>&" in x.text for x in drawing.findall("{*}text")] == [True, False]
    for wrong in {"boxes": [[1, 2, 3]]}, {"boxes": [1, 2, 3, 4]}, {"points": [["a", "b"]]}:
        with pytest.raises(lw.ShapeError, match="is the numbers"):
            display.Image(pixels, **wrong)


async def test_names_stay_text():
    b = lw.GraphBuilder()
    model = b.build({MARKUP: b.relu(b.input(MARKUP, [2]), label=MARKUP)})
    session, module = await model.compile(), lw.nn.Module()
    module.weights = {MARKUP: lw.Tensor.parameter([np.nan, 1])}
    for thing in model, model.graph, session.report, await session.profile([1, 2]), module:
        html = thing._repr_html_()
        drawings = [base64.b64decode(data) for data in re.findall('base64,(.*?)"', html)]
        trees = [*map(ElementTree.fromstring, [html, *drawings])]
        assert any("<script>&" in "".join(tree.itertext()) for tree in trees)
        assert not any(tree.findall(".//{*}script") for tree in trees)
    assert ">nan<" in module.weights[MARKUP]._repr_html_()

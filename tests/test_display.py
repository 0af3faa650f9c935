import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image as Pillow

import litewebnn as lw
from litewebnn import display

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

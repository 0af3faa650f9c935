"""The labels of a drawn answer can all be read, and a weaker thing never hides a stronger one."""

import io
from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageColor

from litewebnn.cli.answers import png_of
from litewebnn.tasks.drawing import Mark, Scene
from litewebnn.tasks.pictures import Picture

BLACK = Picture(np.zeros((256, 512, 3), np.uint8))


def plates(scene):
    """The text of each label in the scene's SVG, with the corners of the rectangle that it stands on."""
    parts = [*ElementTree.fromstring(scene.svg())]
    found = {}
    for plate, text in pairwise(parts):
        if text.tag.endswith("text"):
            x, y, width, height = (float(plate.get(name)) for name in ("x", "y", "width", "height"))
            assert x <= float(text.get("x")) <= x + width - float(text.get("textLength"))
            found[text.text] = np.array([x, y, x + width, y + height])
    return found


def test_the_strongest_of_two_at_one_place_is_on_top():
    box = 100, 100, 300, 200
    scene = Scene(BLACK, [Mark("#ff0000", "dog 0.90", box), Mark("#0000ff", "cat 0.40", box)])
    assert plates(scene)["dog 0.90"][[0, 3]].tolist() == [100, 100] and "cat 0.40" in plates(scene)
    outlines = [x.get("stroke") for x in ElementTree.fromstring(scene.svg()) if x.get("stroke")]
    assert outlines == ["#0000ff", "#ff0000"]
    painted = Image.open(io.BytesIO(png_of(scene)))
    assert painted.getpixel((101, 84)) == painted.getpixel((100, 180)) == ImageColor.getrgb("#ff0000")


@pytest.mark.parametrize("seed", range(3))
def test_labels_stay_inside_the_picture_and_apart(seed):
    corners = (
        np.sort(np.random.default_rng(seed).uniform(-0.2, 1.2, (80, 2, 2)).clip(0, 1), axis=1) * BLACK.size
    )
    marks = [Mark("#ff0000", f"thing {i}", box.ravel().tolist()) for i, box in enumerate(corners)]
    found = plates(Scene(BLACK, marks))
    assert {f"thing {i}" for i in range(5)} <= found.keys()
    assert all((box >= 0).all() and (box[2:] <= np.add(BLACK.size, 1e-6)).all() for box in found.values())
    for a, b in combinations(found.values(), 2):
        assert (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).min() < 0.1


def test_a_long_label_keeps_its_score_and_a_long_legend_ends_with_the_picture():
    (text,) = plates(Scene(BLACK, [Mark("#ff0000", f"{'very ' * 99}long 0.75", (400, 0, 512, 256))]))
    assert text.startswith("very") and "…" in text and text.endswith("long 0.75")
    legend = plates(Scene(BLACK, [Mark("#ff0000", f"class {i}") for i in range(30)]))
    assert [box[:2].tolist() for box in legend.values()] == [[0, 18 * i] for i in range(14)]


def test_a_label_hides_no_small_neighbour():
    scene = Scene(
        BLACK, [Mark("#ff0000", "near", (100, 100, 120, 120)), Mark("#ff0000", "far", (105, 80, 125, 100))]
    )
    assert plates(scene)["near"][1] == 120 and plates(scene)["far"][3] == 80

"""A large photo is searched in tiles, and any other picture has one pass."""

import numpy as np
import pytest
from PIL import Image

import litewebnn as lw
from litewebnn.tasks.pictures import Picture
from support.task_checks import model, photo


class Counting(Picture):
    passes = 0

    def crop(self, *args, **settings):
        self.passes += 1
        return super().crop(*args, **settings)


def bright_things(most=1024):
    """A detector of one box, around the white pixels of its 32 by 32.

    It is unsure of a box of under 16 pixels, and misses one of over `most`.
    """
    b = lw.GraphBuilder()
    is_white = b.input("x", [1, 32, 32, 3]).reduce_min(axes=[0, 3]).greater(b.constant(np.float32(0.5)))
    lines = [is_white.cast("float32").reduce_max(axes=[axis]) for axis in (0, 1)]
    places = np.arange(1, 33, dtype=np.float32) / 32
    corners = [1 - (x * places[::-1].copy()).reduce_max() for x in lines] + [
        (x * places).reduce_max() for x in lines
    ]
    area = is_white.cast("float32").reduce_sum()
    score = (area / 16).clamp(max_value=0.9) * (most + 1 - area).clamp(min_value=0, max_value=1)
    return b.build({"y": b.concat([x.reshape([1, 1, 1]) for x in (*corners, score, score * 0)], 2)})


@pytest.fixture(scope="module")
async def faces():
    return await lw.tasks.load(model("face_detection_short_range"))


async def test_each_face_of_a_group_is_found_once(faces):
    head, group = (
        Image.fromarray(photo("astronaut")).crop((130, 20, 322, 212)),
        Image.new("RGB", (1800, 400), "grey"),
    )
    corners = [(130 * i + 7, 20 + 97 * (i % 4)) for i in range(14)]
    for corner in corners:
        group.paste(head.resize((80, 80)), corner)
    assert not await faces(group, tiles=1)
    found = await faces(group)
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    noses = sorted(each.points[2] for each in found)
    np.testing.assert_allclose(noses, np.add(corners, (39, 43)), atol=6)


async def test_tiles_leave_what_the_whole_picture_is_sure_of(faces):
    assert await faces(photo("astronaut"), tiles=3) == await faces(photo("astronaut"))


@pytest.mark.parametrize("left", [10, 92, 120, 190, 236])
async def test_a_thing_on_the_edge_of_a_tile_is_found_whole(left):
    task = await lw.tasks.load(bright_things(), family="end_to_end", boxes="fractions")
    pixels = np.zeros((128, 256, 3), np.uint8)
    pixels[60:80, left : left + 20] = 255
    assert not await task(pixels, threshold=0.7)
    (found,) = await task(pixels, threshold=0.7, tiles=4)
    np.testing.assert_allclose(found.box, (left, 60, left + 20, 80), atol=2)


async def test_a_thing_that_fills_the_picture_is_found_from_afar():
    task = await lw.tasks.load(
        bright_things(most=200), family="end_to_end", boxes="fractions", labels=["a", "b"]
    )
    pixels = np.zeros((160, 240, 3), np.uint8)
    pixels[25:150, 15:210] = 255
    assert not await task(pixels) and not await task(pixels, afar={"b": True})
    for options in {"afar": np.True_}, {"afar": {"a": True}}:
        (found,) = await task(pixels, **options)
        np.testing.assert_allclose(found.box, (15, 25, 210, 150), atol=19)  # the model's pixels are that wide
    pixels[60:] = 0  # both views find it now
    assert await task(pixels, afar=True, overlap=0.3) == await task(pixels) != []
    with pytest.raises(lw.ArgumentError, match="afar must be true or false, not 2"):
        await task(pixels, afar=2)


async def test_looking_from_afar_leaves_the_other_classes_as_they_are():
    b = lw.GraphBuilder()
    rows = [
        [
            [0.1, 0.1, 0.9, bottom, score, number]
            for number in (0, 1)
            for bottom, score in ((0.9, 0.9), (0.8, 0.8))
        ]
    ]
    model = b.build({"y": b.input("x", [1, 32, 32, 3]).reduce_max() * 0 + np.float32(rows)})
    task = await lw.tasks.load(model, family="end_to_end", boxes="fractions", labels=["a", "b"])
    pixels = np.zeros((64, 64, 3), np.uint8)
    plain, afar = await task(pixels), await task(pixels, afar={"a": True})
    assert [x for x in afar if x.label == "b"] == [x for x in plain if x.label == "b"]
    assert [[x.label for x in each].count("a") for each in (plain, afar)] == [2, 1] and len(plain) == 4


async def test_frames_have_one_pass(faces):
    async def passes(ask, width, height, **options):
        await ask(picture := Counting(np.zeros((height, width, 3), np.uint8)), **options)
        return picture.passes

    assert [await passes(faces, *size) for size in ((1280, 960), (1920, 1080), (1080, 1920))] == [1, 1, 1]
    assert await passes(faces.tracker(), 2000, 200) == 1
    assert await passes(faces, 2000, 200) == 11 + 5 + 3 + 1
    assert await passes(faces, 400, 300, tiles=2) == 3 * 2 + 1
    assert await passes(faces, 400, 300, tiles=2, afar=True) == 3 * 2 + 2
    with pytest.raises(lw.ArgumentError, match="tiles must be an integer from 1 to 32"):
        await passes(faces, 8, 8, tiles=0)

"""Pillow's pictures are taken upright, and an answer keeps only enough of its picture to draw itself."""

import io
import pickle

import numpy as np
import pytest
from PIL import Image

import litewebnn as lw
from litewebnn import display
from litewebnn.io.resampling import Map
from litewebnn.tasks.figures import Landmarks
from litewebnn.tasks.masks import Segmentation
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.results import Detections
from support.picture_files import saved

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def copying(shape, dtype):
    b = lw.GraphBuilder()
    return b.build({"y": b.identity(b.input("x", shape, dtype))})


async def test_pillows_picture_is_upright_wherever_it_is_taken():
    photo = Image.open(io.BytesIO(saved(Image.fromarray(np.rot90(PIXELS)), "PNG", 6)))
    async with await copying(PIXELS.shape, "uint8").compile() as session:
        for found in (
            Picture(photo).shown(8, 6),
            session.inputs[0].from_picture(photo),
            (await session.run(photo))["y"],
            display.Image(photo).pixels,
        ):
            np.testing.assert_equal(found, PIXELS)
    assert photo.size == (6, 8)


def test_an_input_gets_a_palettes_colours():
    photo = Image.fromarray(PIXELS).convert("P")
    found = copying(PIXELS.shape, "uint8").inputs[0].from_picture(photo)
    np.testing.assert_equal(found, np.asarray(photo.convert("RGB")))


def quarters():
    return np.uint8(
        np.kron([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [9, 9, 9]]], np.ones((600, 800, 1), "u1"))
    )


@pytest.mark.parametrize("form", [np.asarray, Image.fromarray, lambda x: saved(Image.fromarray(x), "BMP")])
async def test_an_answer_keeps_little_of_a_photo_and_still_draws_it(form):
    picture = await Picture.of(form(photo := quarters()))
    mask = Segmentation(np.zeros((2, 2), np.int32), Map(2, 2, 0, 1), None, ["background"], picture)
    for answer in Detections([], picture), Landmarks([], picture), mask:
        assert len(pickle.dumps(answer)) < photo.nbytes / 8
        np.testing.assert_equal(answer.scene().backdrop(0.01)[2::7, 2::11], photo[250::700, 250::1100])
        assert (answer.to_dict()["width"], answer.to_dict()["height"]) == (1600, 1200)


async def test_a_ranking_keeps_no_photo():
    b = lw.GraphBuilder()
    model = b.build({"y": b.softmax(b.reduce_mean(b.input("x", [1, 16, 16, 3]), axes=[1, 2]), 1)})
    ranking = await (await lw.tasks.load(model, range=(0, 1)))(quarters())
    assert len(pickle.dumps(ranking)) < 1000

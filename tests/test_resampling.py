"""Crops and masks in NumPy are those of Pillow. `playwright/test_resampler.py` holds the kernels to them."""

import numpy as np
import pytest
from PIL import Image

from litewebnn.io.resampling import Map, crop, paint

RANDOM = np.random.default_rng(0)


def test_the_edge_can_be_repeated():
    pixels = RANDOM.integers(0, 256, (24, 32, 3), np.uint8)
    found = crop(pixels, (16, 12, 64, 64, 0), 64, 64, None, "corner")
    np.testing.assert_array_equal(found[..., :3], np.pad(pixels, [(20, 20), (16, 16), (0, 0)], "edge"))


@pytest.mark.parametrize("size", [(90, 41), (13, 9), (200, 300)])
def test_a_mask_has_the_best_of_the_enlarged_scores(size):
    scores = RANDOM.normal(size=(3, 4, 5)).repeat(3, 0).repeat(3, 1)[:, :11] + RANDOM.normal(
        0, 0.2, (9, 11, 5)
    )
    planes = [Image.fromarray(np.float32(plane)) for plane in scores.transpose(2, 0, 1)]
    enlarged = np.dstack([plane.resize(size, Image.Resampling.BILINEAR) for plane in planes])
    mask, counts = paint(scores, Map(11, 9, 5, 5), *size)
    np.testing.assert_array_equal(mask, enlarged.argmax(2))
    assert counts.tolist() == [np.sum(mask == i) for i in range(5)]
    np.testing.assert_array_equal(
        paint(scores[..., 0], Map(11, 9, 1, 2, 0.5), *size)[0], enlarged[..., 0] > 0.5
    )

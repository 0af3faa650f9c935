"""Tasks obey the metadata that MediaPipe obeys: calibration, thresholds, display names and activations."""

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.errors import LiteRtError
from support import scored_models
from support.scenes import mediapipes
from support.shared import shared


async def test_a_classifiers_names_and_scores_are_mediapipes():
    for name, (data, pixels) in scored_models.classifiers().items():
        found = await (await lw.tasks.load(data))(pixels)
        assert {x.label: x.score for x in found} == pytest.approx(mediapipes("classes", name), abs=1e-5)


async def test_a_segmenters_scores_are_mediapipes():
    for name, (data, pixels) in scored_models.segmenters().items():
        found = await (await lw.tasks.load(data))(pixels)
        np.testing.assert_allclose(found.scores[::3, ::3], mediapipes("masks", name), atol=1e-4)


async def test_a_detectors_scores_are_mediapipes():
    data, pixels = scored_models.detector(shared())
    task = await lw.tasks.load(data)
    assert task.spec.threshold == 0.5
    theirs = [thing for thing in mediapipes("objects", "calibrated") if thing[1] >= 0.3]
    for ours, (label, score, corners) in zip(await task(pixels, threshold=0.3), theirs, strict=True):
        assert (ours.label, ours.score) == (label, pytest.approx(score, abs=0.03))
        np.testing.assert_allclose(ours.box, np.ravel(corners), atol=3)


@pytest.mark.parametrize(
    ("sigmoids", "cause"),
    [
        ("1,1,0\n1,1\n\n", "line 2 of 'sigmoids.csv'"),
        ("-1,1,0\n\n\n", "a scale of 0 or more"),
        ("1,nan,0\n\n\n", "line 1"),
        ("1,1,0", "calibrates 1 classes, but the model has 4"),
        ("\n\n\n\n1,1,0", "calibrates 5 classes"),
    ],
)
def test_a_damaged_calibration_is_an_error(sigmoids, cause):
    with pytest.raises(LiteRtError, match=cause):
        lw.tasks.prepare(scored_models.classifier(sigmoids=sigmoids))

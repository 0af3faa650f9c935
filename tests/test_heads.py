"""A YOLO's poses and masks, and maps of depth, held to the answers of the `ultralytics` package."""

import json
import zlib
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

import litewebnn as lw
from litewebnn.cli import main
from support import scenes, yolos
from support.shared import shared

STORED = json.loads((scenes.STORED / "ultralytics.json").read_text())


@pytest.fixture(scope="module")
def pictures():
    return yolos.pictures(shared())


def same_things(found, rows, pixels):
    """The places of Ultralytics' rows for the things that we found, after a check of their boxes and scores."""
    rows = np.array(rows)
    rows[:, :4] = rows[:, :4].clip(0, pixels.shape[1::-1] * 2)
    places = [i for i in np.argsort(-rows[:, 4], kind="stable") if (rows[i, 2:4] > rows[i, :2]).all()]
    np.testing.assert_allclose([[*each.box, each.score] for each in found], rows[places, :5], atol=0.002)
    return places


@pytest.mark.parametrize("name", yolos.POSES)
async def test_poses_are_those_of_ultralytics(name, pictures):
    task = await lw.tasks.load(yolos.POSES[name]())
    assert (task.kind, task.spec.family) == ("landmarks", "yolo_pose")
    for shape, pixels in pictures.items():
        found, stored = await task(pixels), STORED[name][shape]
        places = same_things(found, stored["boxes"], pixels)
        pairs = [
            (x, np.array(stored["keypoints"][i]))
            for x, i in zip(found, places)
            if i < len(stored["keypoints"])
        ]
        assert pairs
        for figure, theirs in pairs:
            np.testing.assert_allclose(figure.points.clip(0, pixels.shape[1::-1]), theirs[:, :2], atol=0.002)
            if theirs.shape[1] == 3:
                np.testing.assert_allclose(figure.visibility, theirs[:, 2], atol=0.001)
                assert {*np.ravel(figure.lines)}.isdisjoint(np.flatnonzero(theirs[:, 2] < 0.49))
        assert any(figure.lines for figure in found) == (name == "pose")


@pytest.mark.parametrize("name", yolos.MASKS)
async def test_masks_are_those_of_ultralytics(name, pictures):
    task = await lw.tasks.load(yolos.MASKS[name]())
    for shape, pixels in pictures.items():
        found, stored = await task(pixels), STORED[name][shape]
        places = same_things(found, stored["boxes"], pixels)
        pairs = [(x, stored["masks"][i]) for x, i in zip(found, places) if i < len(stored["masks"])]
        assert pairs
        for thing, bits in pairs:
            (left, top, right, bottom), ours = thing.mask_box, np.zeros(pixels.shape[:2], bool)
            ours[top:bottom, left:right] = thing.mask
            theirs = np.unpackbits(np.frombuffer(zlib.decompress(b64decode(bits)), np.uint8), count=ours.size)
            assert (ours.ravel() != theirs).sum() <= 0.02 * thing.mask.size
        smallest = min(range(len(found)), key=lambda i: found[i].mask.sum())
        assert (found.mask == smallest + 1).sum() == found[smallest].mask.sum()


@pytest.mark.parametrize("family", ["yolov8", "end_to_end"])
@pytest.mark.parametrize(
    ("head", "record"),
    [
        ({"keypoints": (17, 3), "classes": 1}, {"task": "pose", "kpt_shape": (17, 3), "names": ["person"]}),
        ({"prototypes": 8}, {"task": "segment", "names": ["0", "1", "2"]}),
    ],
)
async def test_the_graph_tells_what_a_record_would(family, head, record, pictures):
    recorded = yolos.exported(yolos.built(family, **head), end2end=family == "end_to_end", **record)
    expected = await (await lw.tasks.load(recorded))(pictures["wide"], threshold=0.1)
    bare = yolos.built(family, units="pixels", is_planar=True, **head)
    found = await (await lw.tasks.load(bare))(pictures["wide"], threshold=0.1)
    assert len(found) and str(found) == str(expected)
    for ours, theirs in zip(found, expected):
        field = "points" if "keypoints" in head else "mask"
        np.testing.assert_allclose(getattr(ours, field), getattr(theirs, field), atol=0.01)
    boxes_alone = await (await lw.tasks.load(bare, kind="detection"))(pictures["wide"], threshold=0.1)
    assert {each.box for each in found} <= {each.box for each in boxes_alone}


@pytest.mark.parametrize("keypoints", [(6, 2), (4, 3)])
def test_the_graph_tells_points_with_a_visibility_from_those_without(keypoints):
    assert lw.tasks.prepare(yolos.built("yolov8", keypoints=keypoints)).spec.keypoints == keypoints


async def test_a_tracker_keeps_each_poses_id_and_smooths_its_points(pictures):
    task, frame = await lw.tasks.load(yolos.POSES["pose"]()), pictures["wide"]
    tracker, brighter = task.tracker(), np.uint8(frame * 0.99 + 2)
    first, second = await tracker(frame, count=2), await tracker(brighter, count=2)
    assert [each.id for each in first] == [each.id for each in second] == [1, 2]
    raw = (await task(brighter))[0].points
    assert 0 < np.abs(second[0].points - first[0].points).mean() < np.abs(raw - first[0].points).mean()
    assert not await tracker(frame, threshold=1)
    assert [each.id for each in await tracker(frame, count=2)] == [3, 4]


async def test_depth_is_that_of_ultralytics():
    task = await lw.tasks.load(yolos.DEPTHS["depth"]())
    assert (task.spec.units, task.spec.nearer) == ("metres", "smaller")
    for shape, pixels in yolos.pictures(shared(), is_stretched=True).items():
        found = await task(pixels)
        assert found.depth.shape == (96, 96) and (found.height, found.width) == pixels.shape[:2]
        # Ultralytics scales the map up to the picture, corner to corner.
        rows, columns = (np.arange(0, side, 16) * 95 / (side - 1) for side in pixels.shape[:2])
        across = np.array([np.interp(columns, range(96), row) for row in found.depth])
        ours = np.array([np.interp(rows, range(96), column) for column in across.T]).T
        np.testing.assert_allclose(ours, STORED["depth"][shape], atol=0.002)


@pytest.mark.parametrize(("name", "nearer"), [("depth", "unknown"), ("midas_net/Relu", "larger")])
async def test_only_evidence_tells_which_end_of_a_depth_is_near(name, nearer):
    b = lw.GraphBuilder()
    model = b.build({name: b.input("x", [1, 8, 8, 3]).reduce_sum(axes=[3]).relu()})
    task = await lw.tasks.load(model, range=(0, 1))
    found = await task(np.tile(np.uint8([0, 255]).repeat(10)[:, None], (6, 1, 3)))
    assert (task.spec.units, found.nearer) == ("relative", nearer)
    drawn = found.scene().backdrop().sum(axis=2)
    assert drawn.shape == (6, 20) and (drawn[:, 0] < drawn[:, -1]).all()


def test_a_kind_that_the_shapes_dont_allow():
    for kind, words in ("depth", "one real number"), ("instances", "prototypes of masks"):
        with pytest.raises(lw.ShapeError, match=words):
            lw.tasks.prepare(yolos.FILES["yolov8"](), kind=kind)


def test_run_takes_a_detectors_options_only_where_they_apply(tmp_path, monkeypatch, capsys, pictures):
    def run(make, flags):
        (tmp_path / "model.tflite").write_bytes(make())
        main(["run", "--local", "model.tflite", "photo.png", *flags.split()])
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    Image.fromarray(pictures["tall"]).save("photo.png")
    assert "nothing found" in run(yolos.POSES["pose"], "--threshold 1").out
    assert "--tiles is for detection" in run(yolos.MASKS["segment"], "--tiles 2").err
    assert " at (" in run(yolos.FILES["yolov8"], "--tiles 2 --afar").out

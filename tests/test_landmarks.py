"""Models of landmarks give MediaPipe's points, in whatever order a converter left their outputs."""

import io
import zipfile
from itertools import permutations

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.errors import ArgumentError
from litewebnn.graph import constant
from litewebnn.tasks.landmarks import squares
from support import scenes
from support.exported_tasks import assert_same
from support.scenes import mediapipes
from support.shared import shared
from support.task_checks import model

BLANK = np.zeros((200, 200, 3), np.uint8)
POINTS = np.random.default_rng(0).uniform(8, 24, (478, 3))
HAND = {"points": POINTS[:21], "presence": [0.99], "handedness": [0.1], "world": POINTS[:21] / 999}


def giving(side=32, /, **outputs):
    """A model of pictures that always gives these."""
    b = lw.GraphBuilder()
    nothing = b.reduce_mean(b.input("image", [1, side, side, 3])) * 0
    return b.build({name: nothing + np.float32(value).reshape(1, -1) for name, value in outputs.items()})


def distances(task_answer, theirs):
    (figure,), (points,) = task_answer, theirs
    return np.linalg.norm(figure.points - points, axis=1)


def assert_is_mediapipes(figure, theirs, **tolerances):
    """`theirs` has every ninth point of a face, and no name for a gesture that the bundle has no label for."""
    ours = figure.to_dict()
    ours |= {name: ours[name][::9] for name in ("points", "depth") if figure.label == "face"}
    theirs = theirs | ({"gesture": ours["gesture"]} if theirs.get("gesture", "") is None else {})
    assert_same({name: ours[name] for name in theirs}, theirs, tolerances)


async def test_a_moving_face_and_its_blend_shapes_are_mediapipes():
    task = await lw.tasks.load(model("face_landmarker"))
    tracker, shapes = task.tracker(), dict.fromkeys(task.spec.blend_shapes, 0.02)
    for i, (frame, theirs) in enumerate(zip(scenes.film(shared(), "face"), mediapipes("films", "face"))):
        (face,) = await tracker(frame, time=i / 25)
        assert_is_mediapipes(face, theirs, points=0.2, depth=0.3, **shapes)
        assert face.id == 1


async def test_hands_and_their_gestures_are_mediapipes():
    task = await lw.tasks.load(shared("field/tasks/gestures.task"))
    scores = {"handedness_score": 0.02, "gesture_score": 0.02}
    stills = [await task(pixels) for pixels in scenes.gestures()]
    for (hand,), theirs in zip(stills, mediapipes("gestures", "stills"), strict=True):
        assert_is_mediapipes(hand, theirs, points=0.2, depth=0.2, world=0.001, **scores)
    assert stills[1][0].gesture == "None" and str(stills[4]).endswith("with 21 points: Right, divide")
    tracker = task.tracker()
    for i, (frame, theirs) in enumerate(zip(scenes.film(shared(), "hand"), mediapipes("films", "hand"))):
        (hand,) = await tracker(
            frame, time=i / 25
        )  # MediaPipe doesn't smooth a hand, which is 250 pixels high
        assert_is_mediapipes(hand, theirs, points=2.5, depth=5, world=0.01, **scores)
        assert hand.id == 1


async def test_the_canned_gestures_have_names_in_a_bundle_that_has_no_labels_for_them():
    with zipfile.ZipFile(shared("field/tasks/gestures.task")) as outer:
        hands, inner = outer.read("hand_landmarker.task"), outer.read("hand_gesture_recognizer.task")
    with zipfile.ZipFile(io.BytesIO(inner)) as archive:
        embedder, canned = (
            archive.read(f"{x}.tflite") for x in ("gesture_embedder", "canned_gesture_classifier")
        )
    task = await lw.tasks.load(scenes.bundle(hands=hands, embedder=embedder, canned=canned))
    assert [hand.gesture for hand in await task(scenes.gestures()[0])] == ["Open_Palm"]
    with pytest.raises(lw.ShapeError, match="needs a classifier"):
        lw.tasks.prepare(scenes.bundle(hands=hands, embedder=embedder))


async def test_a_moving_person_is_mediapipes_and_hidden_points_are_left_out():
    """From the second frame on, a change of one grey level in four pixels moves a pose by 2 pixels on average."""
    task = await lw.tasks.load(model("pose_landmark_full"), detector=model("pose_detection"))
    tracker, frames = task.tracker(), scenes.film(shared(), "person")
    for i, (frame, theirs) in enumerate(zip(frames, mediapipes("films", "person"))):
        (person,) = found = await tracker(frame, time=i / 25, count=1)
        if i == 0:
            assert_is_mediapipes(person, theirs, points=1, depth=3, world=0.005, visibility=0.01)
        seen = np.setdiff1d(range(33), person.hidden)
        scenes.assert_near([person.points[seen]], [np.take(theirs["points"], seen, axis=0)], 0.03)
        assert np.abs(person.visibility - theirs["visibility"]).mean() < 0.03 and person.id == 1
    is_outside = (person.points != person.points.clip(0, (400, 320))).any(axis=1)
    assert {15, 16} <= {*person.hidden} == {*np.flatnonzero(is_outside | (person.visibility < 0.5))}
    assert (11, 12) in person.lines and not {*np.ravel(person.lines)} & {*person.hidden}
    inside = person.points[seen].clip(0, (400, 320))
    assert person.box == pytest.approx([*inside.min(axis=0), *inside.max(axis=0)])
    assert found._repr_svg_().count("<circle") == len(seen)


async def test_movenets_unsure_points_do_not_stretch_its_box():
    joints = np.float32([[0.2 + i / 40, 0.3 + i / 80, 0.9 if i < 9 else 0.1] for i in range(17)])
    b = lw.GraphBuilder()
    made = b.build({"points": b.reduce_mean(b.input("image", [1, 32, 32, 3])) * 0 + joints[None, None]})
    (person,) = await (await lw.tasks.load(made))(BLANK)
    assert person.box == pytest.approx((60, 40, 80, 80)) and person.hidden == (*range(9, 17),)
    assert person.lines == ((7, 5), (5, 6), (6, 8)) and person.depth is None


def test_the_angle_of_a_square_is_right_in_every_direction():
    angles = np.linspace(-np.pi, np.pi, 73)
    rows = np.zeros((len(angles), 8), np.float32)
    rows[:, 6:] = np.stack([np.cos(angles), np.sin(angles)], axis=1).round(7) * 50
    found = squares.around_detected_face(constant(rows)).evaluate()[:, 3]
    assert np.abs(np.exp(1j * found) - np.exp(1j * angles)).max() < 1e-6


async def test_a_portraits_pose_is_mediapipes():
    task = await lw.tasks.load(model("pose_landmark_full"), detector=model("pose_detection"))
    found = await task(scenes.bodies(shared())["square"])
    assert distances(found, mediapipes("poses", "square")).max() < 1
    assert {27, 28} <= {*found[0].hidden}  # the ankles, far below the picture


async def test_the_attention_models_lips_eyes_and_irises_are_mediapipes():
    task = await lw.tasks.load(
        model("face_landmark_with_attention"), detector=model("face_detection_short_range")
    )
    found = await task(scenes.faces(shared())["tall"])
    assert distances(found, mediapipes("attention", "tall")).max() < 0.5


async def test_a_bundle_for_gestures_gives_mediapipes_hands():
    task = await lw.tasks.load(shared("field/tasks/gestures.task"))
    assert (task.spec.family, task.spec.fit) == ("mediapipe_hand", "detector")
    assert distances(await task(scenes.hands()["tall"]), mediapipes("hands", "tall")).max() < 0.5


@pytest.mark.parametrize(
    "names",
    [
        ["Identity", "Identity_1", "Identity_2", "Identity_3"],
        [f"StatefulPartitionedCall:{i}" for i in range(4)],
        ["xyz_x21", "hand_score", "lefthand_0_or_righthand_1", "world_xyz"],
        ["landmarks", "presence_score", "handedness_score", "world_landmarks"],
    ],
)
def test_a_hands_outputs_are_known_in_any_order(names):
    for outputs in [*permutations(zip(names, HAND.values()))][::5]:
        spec = lw.tasks.prepare(giving(**dict(outputs))).spec
        assert [spec[f"{role}_output"] for role in HAND] == names


async def test_names_that_tell_nothing_are_a_question_that_an_option_answers():
    hand = giving(**dict(zip("dcba", reversed(HAND.values()))))
    with pytest.raises(ArgumentError, match=r"outputs={'points': 'd'} or outputs={'points': 'a'}"):
        lw.tasks.prepare(hand)
    for wrong, cause in [({"points": "b"}, "must be one of"), ({"nose": "a"}, "a dict"), ("a", "a dict")]:
        with pytest.raises(ArgumentError, match=cause):
            lw.tasks.prepare(hand, outputs=wrong)
    (found,) = await (await lw.tasks.load(hand, outputs={"points": "a", "presence": "b"}))(BLANK)
    assert found.score == pytest.approx(0.99) and np.ptp(found.points) > 1


async def test_points_from_0_to_1_are_fractions_of_the_input():
    found = []
    for span, units in (1, "pixels"), (32, "fractions"):
        task = await lw.tasks.load(giving(landmarks=POINTS[:21] / span, score=[0.99]))
        assert task.spec.points == units
        found.append((await task(BLANK))[0].points)
    assert found[1] == pytest.approx(found[0], abs=0.01)


def test_the_eyes_and_a_faces_presence_are_known_by_name():
    eyes = {
        f"output_{side}_{part}": np.zeros(n)
        for part, n in [("eye", 142), ("iris", 10)]
        for side in ("right", "left")
    }
    spec = lw.tasks.prepare(giving(tongue_out=[0], **eyes, conv_faceflag=[9], mesh=POINTS[:468])).spec
    assert (spec.presence_output, spec.presence) == ("conv_faceflag", "logit")
    assert [spec[f"{name.removeprefix('output_')}_output"] for name in eyes] == [*eyes]


def test_the_graph_tells_whether_presence_is_a_logit():
    b = lw.GraphBuilder()
    features = b.input("image", [1, 2, 2, 3]).reshape([1, 12])
    logit = features @ np.ones((12, 1), np.float32)
    for size, presence, expected in (1404, b.sigmoid(logit), "probability"), (63, logit, "logit"):
        made = b.build({"a": presence, "b": features @ np.ones((12, size), np.float32)})
        assert lw.tasks.prepare(made).spec.presence == expected


def test_a_model_whose_score_cannot_guide_a_search_asks_for_a_detector():
    b = lw.GraphBuilder()
    features = b.input("image", [1, 2, 2, 3]).reshape([1, 12])
    never_positive = b.constant(np.full((1, 1), 0.035, "f")), b.constant(np.full((1, 1), 127, "b"))
    logit = b.quantize_linear(features @ np.ones((12, 1), np.float32), *never_positive)
    logit = b.dequantize_linear(logit, *never_positive)
    capped = b.build({"a": b.sigmoid(logit), "b": features @ np.ones((12, 63), np.float32)})
    for hand, reason in (capped, "can't pass 0.50"), (giving(256, **HAND), "sure of wrong places"):
        with pytest.raises(ArgumentError, match=f"{reason}.*Pass detector="):
            lw.tasks.prepare(hand)
        assert (
            lw.tasks.prepare(hand, detector=shared("models/palm_detection_full.tflite")).spec.fit
            == "detector"
        )


@pytest.mark.parametrize(("side", "rows", "black"), [(256, 2944, -1), (128, 896, -1), (192, 2016, 0)])
def test_each_version_of_the_palm_detector_has_the_range_of_mediapipes_graph(side, rows, black):
    b = lw.GraphBuilder()
    mean = b.reduce_mean(b.input("image", [1, side, side, 3]))
    model = b.build({"boxes": mean.expand([1, rows, 18]), "scores": mean.expand([1, rows, 1])})
    assert lw.tasks.prepare(model).spec.range == (black, 1)


def test_a_bundle_of_several_families_is_a_question():
    face = giving(mesh=POINTS, flag=[9])
    both = scenes.bundle(face=face.to_bytes(), hand=giving(**HAND).to_bytes())
    with pytest.raises(ArgumentError, match=r'(?s)family="mediapipe_face".*family="mediapipe_hand"'):
        lw.tasks.prepare(both)


async def test_movenet_sees_a_picture_as_resize_with_pad_gives_it():
    """This model's points are the first pixels of the picture's first row, which is the ninth of its input."""
    b = lw.GraphBuilder()
    row = b.slice(b.input("image", [1, 32, 32, 3]), [0, 8, 0, 0], [1, 1, 17, 3])
    pixels = np.random.default_rng(0).integers(128, 256, (48, 96, 3), np.uint8)
    (found,) = await (await lw.tasks.load(b.build({"points": row / 255})))(pixels)
    np.testing.assert_allclose(found.points, pixels[1, 1:51:3, 1::-1] / 255 * 96 - (0, 24), atol=0.01)

"""Models of landmarks give MediaPipe's points, in whatever order a converter left their outputs."""

from itertools import permutations

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.errors import ArgumentError
from support import scenes
from support.scenes import mediapipes
from support.shared import shared
from support.task_checks import model

BLANK = np.zeros((200, 200, 3), np.uint8)
POINTS = np.random.default_rng(0).uniform(8, 24, (478, 3))
HAND = {"points": POINTS[:21], "presence": [0.99], "handedness": [0.1], "world": POINTS[:21] / 999}


def giving(**outputs):
    """A model of pictures that always gives these."""
    b = lw.GraphBuilder()
    nothing = b.reduce_mean(b.input("image", [1, 32, 32, 3])) * 0
    return b.build({name: nothing + np.float32(value).reshape(1, -1) for name, value in outputs.items()})


def distances(task_answer, theirs):
    (figure,), (points,) = task_answer, theirs
    return np.linalg.norm(figure.points - points, axis=1)


async def test_a_portraits_pose_is_mediapipes():
    task = await lw.tasks.load(model("pose_landmark_full"), detector=model("pose_detection"))
    assert distances(await task(scenes.bodies(shared())["square"]), mediapipes("poses", "square")).max() < 1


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
        assert [spec.points_output, spec.presence_output] == names[:2]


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

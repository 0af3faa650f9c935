"""A tracker of landmarks keeps its figures' ids, spares the detector, and smooths the points."""

import numpy as np
import pytest

import litewebnn as lw
from support import scenes
from support.shared import shared
from support.task_checks import model


class Faces:
    """A task of faces that counts the runs of its two models, and pictures for it."""

    def __init__(self, task):
        self.task, self.runs = task, [0, 0]
        self.both = scenes.faces(shared())["wide"]
        self.left, self.right, self.none = (self.both.copy() for _ in range(3))
        self.left[:, 330:] = self.right[:, :330] = self.none[:] = self.both[0, 0]
        for i, session in task._sessions.items():
            session.run = self._counted(i, session.run)

    def _counted(self, i, run):
        def counted(*inputs):
            self.runs[i] += 1
            return run(*inputs)

        return counted

    async def follow(self, tracker, frames, times=None, **options):
        """The ids in each frame, and how often it ran the model of landmarks and the detector."""
        seen = []
        for frame, time in zip(frames, times or [None] * len(frames), strict=True):
            self.runs = [0, 0]
            seen.append(([face.id for face in await tracker(frame, time=time, **options)], *self.runs))
        return seen


@pytest.fixture
async def faces():
    return Faces(await lw.tasks.load(model("face_landmark"), detector=model("face_detection_short_range")))


async def test_the_detector_runs_only_while_a_figure_is_missing(faces):
    frames = [faces.none, faces.left, faces.left, faces.both, faces.none, faces.right]
    seen = await faces.follow(faces.task.tracker(), frames, [0, 0.01, 1, 2, 3, 3.01], count=1)
    assert seen == [([], 0, 1), ([1], 1, 1), ([1], 1, 0), ([1], 1, 0), ([], 1, 0), ([2], 1, 1)]


async def test_a_newcomer_is_found_after_an_interval_and_ids_stay_with_their_figures(faces):
    tracker, frames = faces.task.tracker(), [faces.right, *[faces.both] * 4, faces.left]
    seen = await faces.follow(tracker, frames, [0, 0.1, 0.2, 0.3, 0.4, 0.5])
    assert seen == [([1], 1, 1), ([1], 1, 0), ([1], 1, 0), ([1, 2], 2, 1), ([1, 2], 2, 0), ([2], 2, 0)]
    left, right = await tracker(faces.both, time=0.6)
    assert (left.id, right.id) == (2, 3) and left.box[2] < 330 < right.box[0]
    assert [face.id for face in await tracker(faces.both, count=1)] == [2]


async def test_two_figures_that_meet_on_one_face_become_the_older(faces):
    tracker = faces.task.tracker()
    await tracker(faces.left)
    table, count, *rest = tracker._memory.state
    table = table.copy()
    table[1] = table[0]
    table[1, 0] = 2
    tracker._memory.state = [table, count + 1, *rest]
    assert await faces.follow(tracker, [faces.left] * 2) == [([1], 2, 0), ([1], 1, 0)]


async def test_trackers_of_one_task_are_independent(faces):
    first, second, alone = (faces.task.tracker() for _ in range(3))
    for frame in faces.left, np.roll(faces.left, 9, axis=1):
        (face,), others = await first(frame), await second(faces.both)
        assert [each.id for each in (face, *others, *await faces.task(faces.right))] == [1, 1, 2, None]
        assert face.to_dict() == (await alone(frame))[0].to_dict()


async def test_a_move_is_smoothed_by_the_time_that_it_took(faces):
    async def move(time):
        tracker = faces.task.tracker()
        await tracker(faces.left, time=5)
        (face,) = await tracker(np.roll(faces.left, 2, axis=1), time=time, count=1)
        assert face.id == 1
        return face.points

    start = (await faces.task(faces.left))[0].points
    quick, usual, still, slow, back = [await move(time) for time in (5.001, None, 5, 1000, 4)]
    share = [np.abs(x - start).sum() / np.abs(back - start).sum() for x in (quick, usual, slow)]
    assert 0 < share[0] < 0.1 < share[1] < 0.8 and share[2] == pytest.approx(1, abs=0.01)
    assert (still == usual).all()  # a clock that stands still doesn't freeze the points


async def test_a_figure_is_followed_into_another_resolution_but_not_into_another_shape(faces):
    tracker = faces.task.tracker()
    (before,) = await tracker(faces.left, count=1)
    (after,) = await tracker(faces.left.repeat(2, axis=0).repeat(2, axis=1), count=1)
    assert (after.id, faces.runs) == (1, [2, 1])
    scenes.assert_near([after.points / 2], [before.points], 0.02)
    assert await faces.follow(tracker, [faces.left[:, :320]], count=1) == [([2], 1, 1)]


async def test_a_model_with_no_detector_searches_only_once():
    faces = Faces(await lw.tasks.load(model("face_landmark")))
    first, second = await faces.follow(faces.task.tracker(), scenes.film(shared(), "face")[:2], [0, 1])
    assert first[0] == [1] and first[1] > 4 and second == ([1], 1, 0)

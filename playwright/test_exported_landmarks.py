"""An export of landmarks gives the answers that Python gives in a page, on stills and through a tracker."""

import pytest

import litewebnn as lw
from litewebnn.cli import main
from support import scenes
from support.exported_tasks import BITMAP, assert_same, encoded, loaded_task
from support.shared import shared

BACKENDS = {"WebNN": "webnn", "NumPy": "wasm"}
MODELS = {
    "faces": ("face", "field/models/face_landmarker.task", None),
    "gestures": ("hand", "field/tasks/gestures.task", None),
    "poses": ("person", "models/pose_landmark_full.tflite", "models/pose_detection.tflite"),
    "search": ("face", "models/face_landmark.tflite", None),
    "movenet": ("person", "models/movenet_lightning_int8.tflite", None),
}
TOLERANCES = {
    **dict.fromkeys(["box", "points", "depth"], 0.01),
    **dict.fromkeys(["score", "visibility", "world", "handedness_score", "gesture_score"], 1e-4),
}
FOLLOW = f"""async (files) => {{
    const [tracker, answers] = [task.tracker(), []];
    for (const [i, file] of files.entries())
        answers.push(await tracker.run(await ({BITMAP})(file), {{ time: i / 20 }}));
    return answers;
}}"""


COUNT_STOPS = f"""async (file) => {{
    const [{{ opening }}] = globalThis[Symbol.for("litewebnn.shared")].values();
    const [{{ engine }}, picture, runs] = [await opening, await ({BITMAP})(file), []];
    const take = engine.takeArguments.bind(engine);
    engine.takeArguments = (...given) => take(...given) ?? runs.at(-1).stops++;
    do {{
        runs.push({{ stops: 0 }});
        runs.at(-1).answer = await task.run(picture);
    }} while (runs.at(-1).stops && runs.length < 20);
    return [runs[0], runs.at(-1)];
}}"""


async def in_python(file, detector, frames, backend):
    async with await lw.tasks.load(file, detector=detector, backend=backend) as task:
        tracker = task.tracker()
        followed = [await tracker(frame, time=i / 20) for i, frame in enumerate(frames)]
        return [each.to_dict() for each in (await task(frames[0]), *followed)]


@pytest.fixture(scope="module", params=MODELS)
def landmarker(request, tmp_path_factory):
    folder, (subject, model, detector) = tmp_path_factory.mktemp("landmarks"), MODELS[request.param]
    options = ["--detector", str(shared(detector))] if detector else []
    assert main(["export", str(shared(model)), str(folder), *options]) == 0
    frames = [*map(scenes.png, scenes.film(shared(), subject)[2::2])]
    return folder, shared(model).read_bytes(), detector and shared(detector).read_bytes(), frames


async def test_the_answers_are_pythons(visitor, python, landmarker):
    (browser, name), (folder, *given, frames) = visitor, landmarker
    expected = await python(in_python, *given, frames, "auto" if name == "WebNN" else "numpy")
    async with loaded_task(browser, folder) as task:
        found = [await task.on_picture(frames[0]), *await task.evaluate(FOLLOW, [*map(encoded, frames)])]
        assert await task.backend() == BACKENDS[name]
    assert [[each.get("id") for each in answer["found"]] for answer in found] == [[None], [1], [1], [1]]
    shapes = expected[0]["found"][0].get("blend_shapes", ())
    assert_same(found, expected, TOLERANCES | dict.fromkeys(shapes, 1e-3))


async def with_and_without_host(file, detector, picture):
    from unittest.mock import patch

    from litewebnn.backends import host

    async with await lw.tasks.load(file, detector=detector, backend="numpy") as task:
        first = await task(picture)
        with patch.object(host, "answer", None):
            return first.to_dict(), (await task(picture)).to_dict()


async def test_later_frames_need_no_host_and_have_the_same_answer(browser_without_webnn, python, landmarker):
    folder, *given, (picture, *_) = landmarker
    async with loaded_task(browser_without_webnn, folder) as task:
        first, last = await task.evaluate(COUNT_STOPS, encoded(picture))
    assert first["stops"] and last == first | {"stops": 0} and last["answer"]["found"]
    first, second = await python(with_and_without_host, *given, picture)
    assert first == second and first["found"]

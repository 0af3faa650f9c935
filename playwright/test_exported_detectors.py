"""A detector's export gives the answers that Python gives in a page."""

import pytest

import litewebnn as lw
from litewebnn.cli import main
from support.exported_tasks import BITMAP, assert_same, encoded, loaded_task
from support.shared import ROOT, shared

BACKENDS = {"WebNN": "webnn", "NumPy": "wasm"}
PHOTO = (ROOT / "web/common/astronaut.jpg").read_bytes()
TOLERANCES = {"score": 1e-5, "box": 0.01, "points": 0.01}
MODELS = {
    "ssd_mobilenet_v1_uint8": {"threshold": 0.3},
    "face_detection_short_range": {"threshold": {"face": 0.3}},
}


async def in_python(file, photo, backend, options):
    async with await lw.tasks.load(file, backend=backend) as task:
        return (await task(photo, **options)).to_dict()


@pytest.fixture(scope="module", params=MODELS)
def detector(request, tmp_path_factory):
    folder, path = tmp_path_factory.mktemp("detector"), shared(f"models/{request.param}.tflite")
    assert main(["export", str(path), str(folder)]) == 0
    return folder, path, MODELS[request.param]


async def test_the_answer_is_pythons(visitor, python, detector):
    (browser, name), (folder, path, options) = visitor, detector
    backend = "auto" if name == "WebNN" else "numpy"
    expected = await python(in_python, path.read_bytes(), PHOTO, backend, options)
    async with loaded_task(browser, folder) as task:
        assert expected["found"] and await task.backend() == BACKENDS[name]
        assert_same(await task.on_picture(PHOTO, **options), expected, TOLERANCES)
        levels = options | {"tiles": 2, "afar": True}
        tiled = await python(in_python, path.read_bytes(), PHOTO, backend, levels)
        assert_same(await task.on_picture(PHOTO, **levels), tiled, TOLERANCES)
        assert len((await task.on_picture(PHOTO, threshold=0, count=2))["found"]) == 2
        tracked = await task.evaluate(f"async (x) => task.tracker().run(await ({BITMAP})(x))", encoded(PHOTO))
        assert tracked == await task.on_picture(PHOTO)


async def test_a_wrong_call_is_named_and_the_next_one_works(browser_without_webnn, tmp_path):
    lw.tasks.prepare(shared("models/face_detection_short_range.tflite")).export(tmp_path)
    async with loaded_task(browser_without_webnn, tmp_path) as task:
        for options, words in (
            ({"threshold": 2}, "RangeError: threshold must be a number from 0 to 1, not 2"),
            ({"threshold": {"cat": 0.5}}, 'RangeError: threshold names "cat", which is not one of'),
            ({"count": 1.5}, "RangeError: count must be an integer of 1 or more, or null, not 1.5"),
            ({"treshold": 0.5}, 'TypeError: the options are .* and not "treshold"'),
        ):
            with pytest.raises(Exception, match=words):
                await task.on_picture(PHOTO, **options)
        with pytest.raises(Exception, match=r"TypeError: the task takes a picture, not photo\.jpg"):
            await task.evaluate("() => task.run('photo.jpg')")
        assert [each["label"] for each in (await task.on_picture(PHOTO))["found"]] == ["face"]
        await task.page.evaluate("task.close()")
        with pytest.raises(Exception, match="closed"):
            await task.on_picture(PHOTO)

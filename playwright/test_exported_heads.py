"""The export of each of a YOLO's heads runs on the kernels, and gives Python's answer."""

import numpy as np
import pytest
from PIL import Image

import litewebnn as lw
from support import scenes, yolos
from support.exported_tasks import BITMAP, as_in_javascript, assert_same, encoded, loaded_task
from support.picture_files import saved
from support.shared import shared

FILES = {
    **{name: yolos.OF_OTHER_KINDS[name] for name in ("pose", "segment", "segment_end_to_end", "depth")},
    "rtdetr": yolos.FILES["rtdetr"],
    "yolov5": lambda: yolos.built("yolov5"),
    "mediapipe_objects": lambda: scenes.STORED / "six_guesses_with_anchors.tflite",
}
TOLERANCES = {"score": 1e-4, "visibility": 1e-4, "box": 0.01, "points": 0.01, "data": 1e-4}


@pytest.mark.parametrize("name", FILES)
async def test_the_answer_is_pythons(browser_without_webnn, tmp_path, name):
    task, pixels = await lw.tasks.load(FILES[name]()), yolos.pictures(shared())["wide"]
    files = [saved(Image.fromarray(frame), "PNG") for frame in (pixels, np.roll(pixels, 3, axis=1))]
    task.export(tmp_path)
    async with loaded_task(browser_without_webnn, tmp_path) as exported:
        expected, tracker = as_in_javascript(await task(pixels)), task.tracker()
        assert len(expected.get("found", expected)) and await exported.backend() == "wasm"
        assert_same(await exported.on_picture(files[0]), expected, TOLERANCES)
        await exported.page.evaluate("() => { globalThis.tracker = task.tracker() }")
        for file in files:
            found = await exported.evaluate(f"async (x) => tracker.run(await ({BITMAP})(x))", encoded(file))
            assert_same(found, as_in_javascript(await tracker(file)), TOLERANCES)

"""Exported tasks give Python's answers in Firefox and WebKit, on the page's thread and in a worker."""

import json
from functools import partial

import numpy as np
import pytest

import litewebnn as lw
from support import scenes
from support.exported_tasks import PLAIN, assert_same, encoded
from support.shared import shared
from support.task_checks import tone

ON_IMAGE = """async (file) => {
    const image = Object.assign(new Image(), { src: `data:image/png;base64,${file}` });
    await image.decode();
    return image;
}"""
TOLERANCES = {**dict.fromkeys(["box", "points", "depth"], 0.05), "score": 1e-3}


def portrait():
    file = scenes.png(scenes.film(shared(), "face")[0][::2, ::2].copy())
    return file, ON_IMAGE, encoded(file)


def beep():
    samples = tone(1000, 16000, 1).astype(np.float32)
    return samples, "(samples) => Float32Array.from(samples)", samples.tolist()


def text(words):
    return words, "(words) => words", words


KINDS = {
    "detection": ("models/face_detection_short_range.tflite", portrait),
    "landmarks": ("field/models/face_landmarker.task", portrait),
    "segmentation": ("models/selfie_segmentation.tflite", portrait),
    "sound": ("models/yamnet.tflite", beep),
    "text": ("models/text_avg_word_classifier_f32.tflite", partial(text, "A wonderful, moving film.")),
}
"""Each has a model, and what gives Python's input, a script that makes the export's, and that script's argument."""


@pytest.fixture(scope="module")
async def tasks(tmp_path_factory):
    """A folder with an export of each kind, and for each its script, that one's argument, and Python's answer."""
    folder, cases = tmp_path_factory.mktemp("tasks"), {}
    for kind, (model, make) in KINDS.items():
        given, *for_the_page = make()
        async with await lw.tasks.load(shared(model)) as task:
            task.export(folder / kind)
            cases[kind] = *for_the_page, (await task(given)).to_dict()
    return folder, cases


@pytest.mark.parametrize("kind", KINDS)
async def test_the_answer_is_pythons(other_browser, tasks, kind):
    folder, (script, argument, expected) = tasks[0], tasks[1][kind]
    both = f"""async (argument) => {{
        const [{{ loadTask }}, given] = [await import("./model.js"), await ({script})(argument)];
        const tasks = await Promise.all([false, true].map((worker) => loadTask({{ worker }})));
        const error = await tasks[1].run(given, {{ unknown: 1 }}).catch((error) => error instanceof TypeError);
        return ({PLAIN})([error, ...(await Promise.all(tasks.map((task) => task.run(given))))]);
    }}"""
    async with other_browser.visit(folder / kind) as tab:
        keeps_its_type, on_page, in_worker = json.loads(await tab.evaluate(both, argument))
    assert keeps_its_type is True and in_worker == on_page
    assert expected["found"] and not [path for path in tab.requests if "pyodide" in path]
    if "mask" in expected:
        assert np.sum(on_page["mask"]["data"] != expected["mask"].ravel()) < 5
        on_page, expected = on_page["found"], expected["found"]
    shapes = kind == "landmarks" and expected["found"][0]["blend_shapes"]
    assert_same(on_page, expected, TOLERANCES | dict.fromkeys(shapes or (), 5e-3))

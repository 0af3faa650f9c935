"""Exported tasks give Python's answers in Firefox and WebKit, on the page's thread and in a worker."""

import json
from functools import partial

import numpy as np
import pytest

import litewebnn as lw
from support import scenes, whispers, yolos
from support.chat_files import litertlm, tiny
from support.exported_tasks import PLAIN, as_in_javascript, assert_same, encoded
from support.shared import shared
from support.task_checks import tone
from support.text_models import AWKWARD, folder_of

ON_IMAGE = """async (file) => {
    const image = Object.assign(new Image(), { src: `data:image/png;base64,${file}` });
    await image.decode();
    return image;
}"""
TOLERANCES = {**dict.fromkeys(["box", "points", "depth"], 0.05), "score": 1e-3, "data": 1e-4}
TOKENS = 16
"""CPython doesn't round activations as the kernels do, so a long text parts from theirs where two tokens nearly tie."""


def picture(pixels):
    file = scenes.png(pixels)
    return file, ON_IMAGE, encoded(file)


def portrait():
    return picture(scenes.film(shared(), "face")[0][::2, ::2].copy())


def wide():
    return picture(yolos.pictures(shared())["wide"])


def beep():
    samples = tone(1000, 16000, 1).astype(np.float32)
    return samples, "(samples) => Float32Array.from(samples)", samples.tolist()


def speech():
    samples = whispers.samples("one window") / np.float32(2**15)
    return samples, "(samples) => Float32Array.from(samples)", samples.tolist()


def text(words):
    return words, "(words) => words", words


def real(name, **how):
    return lambda: lw.tasks.load(shared(name), **how)


def of_text(kind):
    return lambda: lw.tasks.load(folder_of(kind) / "model.tflite", tokenizer=folder_of(kind))


def built(make):
    return lambda: lw.tasks.load(make())


KINDS = {
    "classification": (real("models/mobilenet_v1_025_224_f32.tflite", range=(-1, 1)), portrait),
    "detection": (real("models/face_detection_short_range.tflite"), portrait),
    "landmarks": (real("field/models/face_landmarker.task"), portrait),
    "segmentation": (real("models/selfie_segmentation.tflite"), portrait),
    "instances": (built(yolos.OF_OTHER_KINDS["segment"]), wide),
    "depth": (built(yolos.OF_OTHER_KINDS["depth"]), wide),
    "sound": (real("models/yamnet.tflite"), beep),
    "text": (real("models/text_avg_word_classifier_f32.tflite"), partial(text, "A wonderful, moving film.")),
    "embedding": (of_text("embedder"), partial(text, " ".join(AWKWARD))),
    "entities": (of_text("tagger"), partial(text, " ".join(AWKWARD))),
    "transcription": (built(whispers.model_file), speech),
    "generation": (built(lambda: litertlm(tiny())), partial(text, "Hi")),
}
"""Each has what loads its task, and what gives Python's input, a script that makes the export's, and its argument."""


@pytest.fixture(scope="module")
def exported_task(tmp_path_factory):
    """Gives a kind's export, the script that makes its input, that script's argument, and Python's answer."""
    made = {}

    async def of(kind):
        if kind not in made:
            (load, make), folder = KINDS[kind], tmp_path_factory.mktemp(kind)
            given, *for_the_page = make()
            async with await load() as task:
                task.export(folder)
                options = {"max_tokens": TOKENS} if kind == "generation" else {}
                made[kind] = folder, *for_the_page, as_in_javascript(await task(given, **options))
        return made[kind]

    return of


@pytest.mark.parametrize("kind", KINDS)
async def test_the_answer_is_pythons(other_browser, exported_task, kind):
    folder, script, argument, expected = await exported_task(kind)
    options = {"maxTokens": TOKENS} if kind == "generation" else {}
    both = f"""async (argument) => {{
        const [{{ loadTask }}, given] = [await import("./model.js"), await ({script})(argument)];
        const tasks = await Promise.all([false, true].map((worker) => loadTask({{ worker }})));
        const error = await tasks[1].run(given, {{ unknown: 1 }}).catch((error) => error instanceof TypeError);
        const runs = [...tasks, tasks[0]].map((task) => task.run(given, {options}));
        return ({PLAIN})([error, ...(await Promise.all(runs))]);
    }}"""
    async with other_browser.visit(folder) as tab:
        keeps_its_type, on_page, in_worker, again = json.loads(await tab.evaluate(both, argument))
    assert keeps_its_type is True and in_worker == on_page == again
    assert not [path for path in tab.requests if "pyodide" in path]
    assert expected and (kind == "generation" or expected.get("found", True))
    shapes = kind == "landmarks" and expected["found"][0]["blend_shapes"]
    assert_same(on_page, expected, TOLERANCES | dict.fromkeys(shapes or (), 5e-3))

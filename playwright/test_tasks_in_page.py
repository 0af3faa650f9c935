"""Tasks in a page, on both backends, give right answers, and take the browser's own pictures."""

import re

import pytest

import litewebnn as lw
from support import scenes
from support.in_page import answers
from support.shared import shared
from support.task_checks import CHECKS, sideways

NOT_IN_WEBNN = "TFLite_Detection_PostProcess|RFFT2D|complex64"


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
@pytest.mark.parametrize("check", CHECKS)
async def test_each_kind(python, check, backend):
    """WebNN's pictures are the browser's, and the fallback's are arrays."""

    async def ask(source, inputs, how=(), **options):
        how = dict(how, backend=[*dict.fromkeys([backend, "numpy"])])
        found, report = await python(answers, source, inputs, how, options, backend == "webnn")
        assert report.nodes[backend] and all(re.search(NOT_IN_WEBNN, node) for node, _ in report.fallbacks)
        return found

    await check(ask)


async def meshes(bundle, file, backend):
    import js

    async with await lw.tasks.load(bundle, backend=backend) as task:
        pixels = lw.page.pixels(bitmap := await lw.page.picture(file))
        data = js.ImageData.new(bitmap.width, bitmap.height)
        data.data.assign(pixels.ravel())
        frame = lw.page.frame(pixels)
        found = [await task(each) for each in (file, pixels, data, frame)]
        frame.close()
        drawn = [each._repr_svg_().count("<circle") for each in found[::3]]
        return [[face.points[::9] for face in each] for each in found], drawn, task.report.nodes


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
async def test_faces_in_each_kind_of_picture_are_mediapipes(python, backend):
    file = sideways(scenes.faces(shared())["wide"])
    bundle = shared("field/models/face_landmarker.task").read_bytes()
    found, drawn, nodes = await python(meshes, bundle, file, backend)
    for faces in found:
        scenes.assert_near(faces, scenes.mediapipes("meshes", "wide"), 0.01)
    assert drawn == [2 * 478] * 2 and nodes[backend] == sum(nodes.values()) > 0


async def copied_masks(dtype):
    """A segmenter's mask and scores, which are read from a copy of its answer, after a later call and `close`."""
    import copy
    import pickle

    import numpy as np

    b = lw.GraphBuilder()
    model = b.build({"y": b.cast(b.input("image", [1, 16, 12, 3]) * 50 - 100, dtype)})
    pixels = np.zeros((16, 12, 3), np.uint8)
    pixels[:, :3, 1] = pixels[:, 3:, 2] = 255
    async with await lw.tasks.load(model, range=(0, 1), labels=[*"abc"], backend="numpy") as task:
        found, _ = await task(pixels), await task(255 - pixels)
    copies = copy.deepcopy(found), pickle.loads(pickle.dumps(found)), found
    return [(each.mask[0].tolist(), each.scores.argmax(2)[0].tolist()) for each in copies]


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
async def test_a_segmenters_answer_outlasts_its_task_and_can_be_copied(python, dtype):
    row = [1] * 3 + [2] * 9
    assert await python(copied_masks, dtype) == [(row, row)] * 3


async def compiled_during_a_call(model, file):
    import asyncio

    task = await lw.tasks.load(model, backend="webnn")
    calls = [asyncio.ensure_future(task(file, tiles=3)) for _ in range(2)]
    while not task._pipelines:  # the first call is under way once it has its pipeline
        await asyncio.sleep(0)
    await task.compile(backend="numpy")
    return [len(each) for each in (*await asyncio.gather(*calls), await task(file))], task.report.nodes[
        "webnn"
    ]


async def test_compile_waits_for_the_calls_under_way(python):
    model, file = shared("models/face_detection_short_range.tflite"), shared("inputs/astronaut.png")
    assert await python(compiled_during_a_call, model.read_bytes(), file.read_bytes()) == ([1, 1, 1], 0)

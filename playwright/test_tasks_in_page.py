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

"""Tasks in a page, on both backends, take the browser's own pictures."""

import numpy as np
import pytest
from PIL import Image

import litewebnn as lw
from support import scenes
from support.picture_files import saved
from support.shared import shared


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
    sideways = saved(Image.fromarray(np.rot90(scenes.faces(shared())["wide"])), "JPEG", 6, quality=98)
    bundle = shared("field/models/face_landmarker.task").read_bytes()
    found, drawn, nodes = await python(meshes, bundle, sideways, backend)
    for faces in found:
        scenes.assert_near(faces, scenes.mediapipes("meshes", "wide"), 0.01)
    assert drawn == [2 * 478] * 2 and nodes[backend] == sum(nodes.values()) > 0

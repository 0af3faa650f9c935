"""A segmenter's export gives the answers that Python gives, of any form of picture."""

import numpy as np
import pytest
from PIL import Image

import litewebnn as lw
from support.exported_tasks import BITMAP, assert_same, encoded, loaded_task
from support.picture_files import saved
from support.shared import ROOT, shared

PHOTO = Image.open(ROOT / "web/common/astronaut.jpg").resize((330, 290))
FILE = saved(PHOTO, "PNG")
LABELS = [*"abc"]


def plain(found):
    answer = found.to_dict()
    return answer | {"mask": {"data": found.mask.ravel().tolist(), "shape": found.mask.shape}}


async def test_a_real_models_mask_and_scores_are_pythons(visitor, tmp_path):
    task = await lw.tasks.load(shared("models/selfie_segmentation.tflite"), range=(0, 1))
    task.export(tmp_path)
    expected = await task(PHOTO)
    async with loaded_task(visitor[0], tmp_path) as exported:
        found = await exported.on_picture(FILE)
        assert await exported.backend() == {"WebNN": "webnn", "NumPy": "wasm"}[visitor[1]]
        assert np.sum(found["mask"]["data"] != expected.mask.ravel()) < 3 and 0.2 < expected.mask.mean() < 0.8
        assert_same(found, plain(expected), {"score": 3e-5, "data": 1})
        soft = await exported.on_picture(FILE, scores=True, mask=False)
        assert (soft["found"], soft["mask"], soft["scores"]["shape"]) == (
            [],
            {"data": [], "shape": [0, 0]},
            [256, 256, 1],
        )
        np.testing.assert_allclose(soft["scores"]["data"], expected.scores.ravel(), atol=2e-3)


def colours(form):
    """A model whose classes are the strongest colours."""
    b = lw.GraphBuilder()
    x = b.input("image", [1, 16, 12, 4 if form == "memory" else 3])
    forms = {
        "planar": lambda: (x * 9 - 4).transpose(permutation=[0, 3, 1, 2]),
        "memory": lambda: x @ np.float32([[9, 0, 0], [0, 9, 0], [0, 0, 9], [99, 0, 0]]),
        "classes": lambda: b.arg_max(x, 3, output_data_type="int64"),
        "uncounted": lambda: b.cast(b.reduce_max(x * [1.5, 6.5, 999], axes=[3]), "int32"),
    }
    return b.build({"y": forms[form]()})


@pytest.mark.parametrize("form", ["planar", "memory", "classes", "uncounted"])
async def test_each_form_of_a_map(browser_without_webnn, tmp_path, form):
    pixels = np.zeros((64, 48, 3), np.uint8)
    pixels[:, :12, 0] = pixels[:, 12:, 1] = 255
    task = await lw.tasks.load(colours(form), range=(0, 1), labels=LABELS)
    task.export(tmp_path)
    expected, file = await task(pixels), saved(Image.fromarray(pixels), "PNG")
    async with loaded_task(browser_without_webnn, tmp_path) as exported:
        assert len(expected.classes) == 2
        assert_same(await exported.on_picture(file), plain(expected), {})
        tracked = await exported.evaluate(
            f"async (x) => task.tracker().run(await ({BITMAP})(x))", encoded(file)
        )
        assert_same(tracked, plain(expected), {})
        if expected.scores is not None:
            scores = (await exported.on_picture(file, scores=True))["scores"]
            np.testing.assert_allclose(
                np.reshape(scores["data"], scores["shape"]), expected.scores, atol=1e-6
            )
        if form == "uncounted":
            with pytest.raises(Exception, match="the model gave the class 999, and an export knows only 256"):
                await exported.on_picture(saved(Image.new("RGB", (4, 4), "blue"), "PNG"))


async def test_pixels_and_files_are_pictures_too(browser_without_webnn, tmp_path):
    task = await lw.tasks.load(colours("planar"), range=(0, 1), labels=LABELS)
    task.export(tmp_path)
    photo = PHOTO.resize((40, 30))
    on_pixels = "([data, width, height]) => task.run({ data: Uint8Array.from(data), width, height })"
    on_file = "(file) => task.run(new Blob([Uint8Array.from(atob(file), (c) => c.charCodeAt(0))]))"
    async with loaded_task(browser_without_webnn, tmp_path) as exported:
        for pixels in (
            *(np.asarray(photo.convert(mode)) for mode in ("L", "RGB")),
            np.dstack([photo, photo.convert("L")]),
        ):
            found = await exported.evaluate(on_pixels, [pixels.ravel().tolist(), 40, 30])
            assert_same(found, plain(await task(pixels)), {})
        file = saved(photo, "PNG", 6)
        assert_same(await exported.evaluate(on_file, encoded(file)), plain(await task(file)), {})
        for script, argument, words in (
            (on_pixels, [[0] * 8, 2, 2], "RangeError: 8 bytes are not grey, RGB or RGBA pixels of 2 by 2"),
            (on_pixels, [[0] * 4, -2, -2], "RangeError: 4 bytes are not"),
            (
                "() => task.run({ data: [0], width: 1, height: 1 })",
                None,
                "TypeError: .* must be a Uint8Array",
            ),
            (on_file, encoded(b"words"), "TypeError: the Blob is not a picture"),
        ):
            with pytest.raises(Exception, match=words):
                await exported.evaluate(script, argument)

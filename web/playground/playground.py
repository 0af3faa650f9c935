"""Describes, runs and times any model."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

import litewebnn as lw
from litewebnn.backends import FALLBACK
from litewebnn.browser.pictures import shrunk
from litewebnn.comparison import leader
from litewebnn.errors import located
from litewebnn.graph.dtypes import to_array
from litewebnn.io import ranges
from litewebnn.io.arrays import are_scores, read_arrays, sample_inputs, standing_in, summary
from litewebnn.io.pixels import axes_of, picture_axes
from litewebnn.io.tensors import collect
from runner import Array, Runner, Settings, open_photo, read, stoppable, timing
from runner import stop as stop  # for the page to call
from vision import RANGES

PREVIEW_SIDE = 512

model: lw.Model
signature: str | None
runner: Runner
given: dict[int, Any] = {}
"""By an input's place, its array or its bitmap."""


async def load(file: Any) -> list[str]:
    """Gives the signatures."""
    global model
    model = await read(file, lw.load)
    return list(model.signatures)


def choose(name: str) -> list[dict[str, str]]:
    """Gives the inputs."""
    global signature, runner
    signature = name or None
    runner = Runner(lw.Model(model.program(signature)))
    given.clear()
    return [described(info, info.shape_signature) for info in runner.model.inputs]


def described(info: lw.TensorInfo, shape: tuple[int, ...]) -> dict[str, Any]:
    return {"name": info.name, "type": f"{info.dtype}{list(shape)}", "notes": info.notes}


def needs_range() -> bool:
    return any(ranges.needs_range(info) for info in runner.model.inputs if axes_of(info.shape))


async def give_picture(place: int, file: Any) -> Any:
    """Gives a preview."""
    picture_axes(runner.model.inputs[place])  # refuse it now, and keep the last good one
    given[place] = await open_photo(file)
    return shrunk(given[place], PREVIEW_SIDE)


async def give_array(place: int, file: Any) -> None:
    """Floats are real values, and integers are stored ones."""
    array, info = await read(file, read_arrays), runner.model.inputs[place]
    with located(file.name):
        if isinstance(array, dict):
            raise lw.FileError("this file has several arrays: save one with np.save")
        if array.dtype != info.dtype:
            array = info.quantize(array) if array.dtype.kind == "f" else to_array(array, info.dtype)
        (given[place],) = collect([info], [array])


def inputs(pixels: str) -> list[Array] | None:
    """None until the visitor has chosen a range, if a picture needs one."""
    arrays = sample_inputs(runner.model.inputs)
    for i, data in given.items():
        info = runner.model.inputs[i]
        if isinstance(data, np.ndarray):
            arrays[i] = data
        elif pixels in RANGES or not ranges.needs_range(info):
            arrays[i] = info.from_picture(data, RANGES.get(pixels))
        else:
            return None
    return arrays


def blaming_samples() -> AbstractContextManager[None]:
    return standing_in(
        [info for i, info in enumerate(runner.model.inputs) if i not in given], "give a .npy file"
    )


def best(info: lw.TensorInfo, y: Array) -> list[tuple[str, float]]:
    """The top five of what look like the scores of some classes."""
    if info.labels:
        return info.top(y)
    is_ranked = are_scores(y, info, runner.model.inputs, len(runner.model.outputs))
    return [(f"class {number}", score) for number, score in info.top(y)] if is_ranked else []


def preview(y: Array) -> Any:
    """A frame of an output that has the shape of a picture, a mask, or a map of classes."""
    if (
        y.ndim not in (3, 4)
        or len(y) != 1
        or y.dtype.kind not in "fiu"
        or not 16 <= y.shape[1] <= 2 * y.shape[2] <= 4 * y.shape[1]
    ):
        return None
    image = np.nan_to_num(np.atleast_3d(y[0]).astype(np.float32))
    if image.shape[2] not in (1, 3):
        return lw.page.frame((image.argmax(2)[..., None] * [67, 151, 211] % 256).astype(np.uint8))
    return lw.page.frame(((image - image.min()) / (np.ptp(image) or 1) * 255).astype(np.uint8))


@stoppable
async def run(pixels: str, settings: Settings) -> dict[str, Any]:
    if (arrays := inputs(pixels)) is None:
        return {"asks": True}
    with blaming_samples():
        results = await runner(settings, *arrays)
    outputs = [
        described(info, y.shape)
        | {"summary": summary(y), "best": best(info, y), "labelled": bool(info.labels), "preview": preview(y)}
        for info, y in zip(runner.model.outputs, results)
    ]
    boxes: list[dict[str, Any]] = []
    for outline in runner.session.report.outlines:
        first = len(boxes)
        boxes += [
            box._asdict() | {"type": str(box.type), "sources": [first + i for i in box.sources]}
            for box in outline
        ]
    return {"outputs": outputs, "boxes": boxes, "timing": timing(runner)}


@stoppable
async def compare(pixels: str, settings: Settings) -> list[str]:
    if (arrays := inputs(pixels)) is None:
        return []
    fallback, device = FALLBACK[0], settings.get("device")
    with blaming_samples():
        side, line = await timed(settings | {"backend": "auto"}, arrays)
        if side == fallback.title:
            return [line, f"It all ran on {side}, so there is nothing to compare."]
        _, other = await timed({"backend": fallback.name}, arrays)
        found = await lw.compare(model, *arrays, against=fallback.name, signature=signature, device=device)
    return [line, other, repr(found)]


async def timed(settings: Settings, arrays: list[Array]) -> tuple[str, str]:
    """Where it ran, and a line on how fast."""
    times: list[float] = []
    while len(times) < 3 or (sum(times) < 1000 and len(times) < 200):
        await runner(settings, *arrays)
        times.append(timing(runner)["ms"])
    side = leader(runner.session.report)
    return side, f"{side}: {np.median(times):.2f} ms, the median of {len(times)} runs"

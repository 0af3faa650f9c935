"""Describes, runs and times any model."""

from typing import Any

import js
import numpy as np

import litewebnn as lw
from litewebnn.errors import located
from litewebnn.graph.dtypes import to_array
from litewebnn.io.arrays import read_arrays, sample_inputs, summary
from litewebnn.io.tensors import collect
from runner import Array, Runner, read, stoppable, timing
from runner import stop as stop  # for the page to call
from vision import input_of

model: lw.Model
runner: Runner
given: dict[int, Any] = {}
"""By an input's place, its array or its bitmap."""


async def load(file: Any) -> list[str]:
    """Gives the signatures."""
    global model
    model = await read(file, lw.load)
    return list(model.signatures)


def choose(signature: str | None) -> list[dict[str, str]]:
    """Gives the inputs."""
    global runner
    runner = Runner(lw.Model(model.program(signature)) if signature else model)
    given.clear()
    return [described(info, info.shape_signature) for info in runner.model.inputs]


def described(info: lw.TensorInfo, shape: tuple[int, ...]) -> dict[str, Any]:
    return {"name": info.name, "type": f"{info.dtype}{list(shape)}", "notes": info.notes}


async def give_picture(place: int, bitmap: Any) -> None:
    runner.model.inputs[place].from_picture(bitmap)  # refuse it now, and keep the last good one
    given[place] = await js.createImageBitmap(bitmap)  # the call's own is closed when it ends


async def give_array(place: int, file: Any) -> None:
    """Floats are real values, and integers are stored ones."""
    array, info = await read(file, read_arrays), runner.model.inputs[place]
    with located(file.name):
        if isinstance(array, dict):
            raise lw.FileError("this file has several arrays: save one with np.save")
        if array.dtype != info.dtype:
            array = info.quantize(array) if array.dtype.kind == "f" else to_array(array, info.dtype)
        (given[place],) = collect([info], [array])


def inputs(pixels: str) -> list[Array]:
    arrays = sample_inputs(runner.model.inputs)
    for i, data in given.items():
        arrays[i] = data if isinstance(data, np.ndarray) else input_of(data, runner.model.inputs[i], pixels)
    return arrays


def best(info: lw.TensorInfo, y: Array) -> list[tuple[str, float]]:
    """The top five of what look like the chances of some classes."""
    real = info.dequantize(y) if y.dtype.kind == "f" or info.quantization else np.zeros(1)
    are_chances = real.min(initial=0) >= 0 and abs(real.sum() - 1) < 0.1
    return info.top(y) or (info.top(y, [f"class {i}" for i in range(y.size)]) if are_chances else [])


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
async def run(pixels: str, backend: str) -> dict[str, Any]:
    results = await runner(backend, *inputs(pixels))
    outputs = [
        described(info, y.shape) | {"summary": summary(y), "best": best(info, y), "preview": preview(y)}
        for info, y in zip(runner.model.outputs, results)
    ]
    boxes: list[dict[str, Any]] = []
    for outline in runner.sessions[backend].report.outlines:
        first = len(boxes)
        boxes += [
            box._asdict() | {"type": str(box.type), "sources": [first + i for i in box.sources]}
            for box in outline
        ]
    return {"outputs": outputs, "boxes": boxes, "timing": timing(runner)}


@stoppable
async def compare(pixels: str) -> list[str]:
    arrays, lines = inputs(pixels), []
    for backend in "auto", "numpy":
        times: list[float] = []
        while len(times) < 3 or (sum(times) < 1000 and len(times) < 200):
            await runner(backend, *arrays)
            times.append(timing(runner)["ms"])
        on_webnn = runner.sessions[backend].report.nodes["webnn"]
        lines.append(
            f"{'WebNN' if on_webnn else 'NumPy'}: {np.median(times):.2f} ms, the median of {len(times)} runs"
        )
        if backend == "auto" and not on_webnn:
            return [*lines, "Nothing ran on WebNN, so there is nothing to compare."]
    return [*lines, repr(await lw.compare(runner.model, *arrays, against="numpy"))]

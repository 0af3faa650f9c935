"""Describes, runs and times any model."""

from typing import Any

import numpy as np

import litewebnn as lw
from litewebnn.errors import located
from litewebnn.runtime.arrays import read_arrays, sample_inputs, summary
from litewebnn.runtime.tensors import collect
from runner import Array, Runner, contents, timing
from vision import input_of

model: lw.Model
runner: Runner
given: dict[int, Array] = {}
"""By an input's place, its array, or the pixels of its picture."""
pictures: set[int] = set()


async def load(name: str, file: Array | str) -> list[str]:
    """Gives the signatures."""
    global model
    with located(name):
        model = lw.load(await contents(file))
    return list(model.signatures)


def choose(signature: str | None) -> list[dict[str, str]]:
    """Gives the inputs."""
    global runner
    runner = Runner(lw.Model(model.program(signature)) if signature else model)
    given.clear()
    pictures.clear()
    return [described(info, info.shape_signature) for info in runner.model.inputs]


def described(info: lw.TensorInfo, shape: tuple[int, ...]) -> dict[str, Any]:
    return {"name": info.name, "type": f"{info.dtype}{list(shape)}", "notes": info.notes}


def give(place: int, data: Any) -> None:
    """Take a picture, or the bytes of a .npy file, for an input."""
    is_picture = not isinstance(data, np.ndarray)
    array = lw.page.pixels(data) if is_picture else read_arrays(data.tobytes())
    if isinstance(array, dict):
        raise lw.FileError("this file has several arrays: save one with np.save")
    info = runner.model.inputs[place]
    if not is_picture and array.dtype != info.dtype:
        array = info.quantize(array)
    collect(
        [info], [info.from_picture(array) if is_picture else array]
    )  # refuse it now, and keep the last good one
    given[place] = array
    (pictures.add if is_picture else pictures.discard)(place)


def inputs(pixels: str) -> list[Array]:
    arrays = sample_inputs(runner.model.inputs)
    for i, array in given.items():
        if i in pictures:
            with_alpha = lw.page.frame(array)  # the browser scales it more smoothly
            array = input_of(with_alpha, runner.model.inputs[i], pixels)
            with_alpha.close()
        arrays[i] = array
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

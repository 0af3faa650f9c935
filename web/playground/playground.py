"""Describes, runs and times any model."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import outputs
from answers import Answer, Answers
from given import Given, placed

import litewebnn as lw
from litewebnn.backends import FALLBACK
from litewebnn.browser.pictures import shrunk
from litewebnn.comparison import leader
from litewebnn.errors import located
from litewebnn.graph.outline import Outline, end_to_end, with_backends
from litewebnn.io import ranges
from litewebnn.io.arrays import read_arrays, sample_inputs, standing_in, summary
from litewebnn.io.labels import parse_labels
from litewebnn.io.pixels import axes_of
from litewebnn.tflite import reader
from litewebnn.tflite.outline import outline
from runner import Array, Runner, Settings, open_photo, read, stoppable, timing
from runner import stop as stop  # for the page to call
from vision import RANGES

PREVIEW_SIDE = 512

model: lw.Model
signature: str | None
runner: Runner
answers: Answers
inputs: tuple[lw.TensorInfo, ...] = ()
operators: dict[str | None, Outline] = {}
"""Those of each signature."""
labels: tuple[str, ...] | None = None
kept: list[Given] = []
results: list[Array] = []
"""The last run's outputs, in real values."""


async def load(file: Any) -> list[str]:
    """Gives the signatures."""
    global model, operators, labels
    is_first, model = not operators, await read(file, lw.load)
    parsed = reader.read(model.to_bytes())
    operators = {
        name: outline(own, model.program(name).outputs)
        for name, own in [(None, parsed.main), *parsed.signatures.items()]
    }
    labels = labels if is_first else None  # the last model's would name this one's classes wrongly
    return list(model.signatures)


def choose(name: str) -> dict[str, Any]:
    global signature, runner, answers, inputs
    signature = name or None
    runner = Runner(lw.Model(model.program(signature), files=model.files) if name else model)
    inputs, answers = runner.model.inputs, Answers(runner.model)
    needs_range = any(ranges.needs_range(info) for info in inputs if axes_of(info.shape))
    return {"needsRange": needs_range, "file": operators[signature]}


def described(info: lw.TensorInfo, shape: tuple[int, ...]) -> dict[str, Any]:
    return {"name": info.name, "type": f"{info.dtype}{list(shape)}", "notes": info.notes}


def holdings() -> dict[str, Any]:
    """The inputs with what they were given, and the names of the files that no input has."""
    used, ends = placed(kept, inputs), [described(info, info.shape_signature) for info in inputs]
    for place, given in used.items():
        ends[place] |= {"file": given.name, "preview": given.is_picture and shrunk(given.data, PREVIEW_SIDE)}
    spare = [given.name for given in kept if given not in used.values()]
    return {"inputs": ends, "spare": spare, "labels": len(labels or ())}


async def give_labels(file: Any) -> None:
    global labels
    labels = await read(file, parse_labels)


async def give(place: int, file: Any, is_array: bool) -> None:
    """What doesn't fit is refused, and the last good one stays."""
    if operators and place >= len(inputs):
        raise lw.ArgumentError(f"There is no input left to give {file.name} to.")
    data = await (read(file, read_arrays) if is_array else open_photo(file))
    given = Given(file.name, data, place, inputs[place] if inputs else None)
    with located(file.name):
        if isinstance(data, dict):
            raise lw.FileError("this file has several arrays: save one with np.save")
        if given.input:
            given.check(given.input)
    take_back(place)
    kept[:] = [old for old in kept if (old.place, old.input) != (place, given.input)] + [given]


def take_back(place: int) -> None:
    """Older files that the input would get in its stead go too."""
    others = {given for own, given in placed(kept, inputs).items() if own != place}
    while (given := placed(kept, inputs).get(place)) and given not in others:
        kept.remove(given)


def arrays_for(pixels: str) -> list[Array] | None:
    """None until the visitor has chosen a range, if a picture needs one."""
    arrays = sample_inputs(inputs)
    for place, given in placed(kept, inputs).items():
        info = inputs[place]
        if not given.is_picture:
            arrays[place] = given.stored(info)
        elif pixels in RANGES or not ranges.needs_range(info):
            arrays[place] = info.from_picture(given.data, RANGES.get(pixels))
        else:
            return None
    return arrays


def made_up() -> list[lw.TensorInfo]:
    used = placed(kept, inputs)
    return [info for place, info in enumerate(inputs) if place not in used]


def blaming_samples() -> AbstractContextManager[None]:
    return standing_in(made_up(), "give a .npy file")


async def answer(stored: list[Array], pixels: str, settings: Settings) -> Answer | None:
    """If there can be none, such as with the wrong labels, the outputs are still worth showing."""
    given, found = [*placed(kept, inputs).values()], None
    try:
        if len(given) == 1 and given[0].is_picture:
            found = await answers.of_picture(given[0].data, labels, RANGES.get(pixels), settings)
        return found or answers.of_outputs(stored, labels)
    except lw.Error as error:
        return {"problem": str(error)}


@stoppable
async def run(pixels: str, settings: Settings) -> dict[str, Any]:
    if (arrays := arrays_for(pixels)) is None:
        return {"asks": True}
    with blaming_samples():
        stored = await runner(settings, *arrays)
    infos, missing = runner.model.outputs, [info.name for info in made_up()]
    results[:] = [info.dequantize(y) if info.quantization else y for info, y in zip(infos, stored)]
    found = None if missing else await answer(stored, pixels, settings)
    ends = [
        described(info, y.shape)
        | {
            "summary": summary(y),
            "isQuantized": bool(info.quantization),
            "pages": outputs.page_count(y),
            "preview": None if missing else outputs.preview(y),
        }
        for info, y in zip(infos, results)
    ]
    compiled = end_to_end(runner.session.report.outlines)
    graphs = {"file": with_backends(operators[signature], compiled), "compiled": compiled}
    return {"answer": found, "madeUp": missing, "outputs": ends, "graphs": graphs, "timing": timing(runner)}


def output_page(place: int, number: int) -> str:
    return outputs.page(results[place], number)


def output_file(place: int) -> bytes:
    return outputs.npy(results[place])


@stoppable
async def compare(pixels: str, settings: Settings) -> list[str]:
    if (arrays := arrays_for(pixels)) is None:
        return []
    fallback, device = FALLBACK[0], settings.get("device")
    backend = "auto" if settings["backend"] == fallback.name else settings["backend"]
    with blaming_samples():
        side, line = await timed(settings | {"backend": backend}, arrays)
        if side == fallback.title:
            return [line, f"It all ran on {side}, so there is nothing to compare."]
        _, other = await timed({"backend": fallback.name}, arrays)
        found = await lw.compare(
            model, *arrays, backend=backend, against=fallback.name, signature=signature, device=device
        )
    return [line, other, repr(found)]


async def timed(settings: Settings, arrays: list[Array]) -> tuple[str, str]:
    """Where it ran, and a line on how fast."""
    times: list[float] = []
    while len(times) < 3 or (sum(times) < 1000 and len(times) < 200):
        await runner(settings, *arrays)
        times.append(timing(runner)["ms"])
    side = leader(runner.session.report)
    name = side + " (software)" * bool(runner.session.report.caveat)
    return side, f"{name}: {np.median(times):.2f} ms, the median of {len(times)} runs"

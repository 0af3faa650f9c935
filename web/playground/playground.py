"""Describes, runs and times any model."""

from contextlib import AbstractContextManager
from typing import Any

import answers
import media
import numpy as np
import outputs
from given import Given, placed
from lists import Lists

import litewebnn as lw
from litewebnn.backends import FALLBACK, TITLES
from litewebnn.browser.pictures import shrunk
from litewebnn.comparison import leader
from litewebnn.errors import located
from litewebnn.graph.outline import Outline, end_to_end, with_backends
from litewebnn.io import ranges
from litewebnn.io.arrays import read_arrays, sample_inputs, standing_in, summary
from litewebnn.io.pixels import axes_of
from litewebnn.io.sound_files import open_sound
from litewebnn.loading import ModelFile
from litewebnn.tasks.kinds import fitting
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.ports import is_whisper
from runner import Array, Runner, Settings, open_photo, read, stoppable, timing
from runner import stop as stop  # for the page to call
from vision import RANGES, range_source, usual_range

PREVIEW_SIDE = 512
DECODED_RATE = 48000
"""A sound outlasts a model, so it is decoded at a rate that is enough for any."""

Choices = dict[str, str]
"""The values of the page's `range` and `rate`."""

parts = Parts((), {})
"""The file's models, with the visitor's signature."""
lists = Lists()
give_labels, give_vocabulary, remove_list = lists.give_labels, lists.give_vocabulary, lists.remove
runner: Runner
medium: str | None = None
inputs: tuple[lw.TensorInfo, ...] = ()
operators: dict[str | None, Outline] = {}
"""The operators of each signature."""
kept: list[Given] = []
sound: media.Sound | None = None
text = ""
takes_pair = False
pair = ""
"""The second text, such as a reranker's passage."""
results: list[Array] = []
"""The last run's outputs, in real values, and then the points of its answer if that has any."""
task_result: Any = None
"""What the task gave for the last answer."""


async def load(file: Any, *beside: Any) -> dict[str, Any]:
    """Load and describe a model. For a bundle, the tensors and the graph are those of its first model."""
    global parts, operators
    files = {each.name: await read(each, bytes) for each in beside}
    new = await read(file, lambda data: Parts(*ModelFile(data, given=files).models()))
    model = new.model
    assert model.source
    operators = {name: model.source.outline(name, model.program(name)) for name in (None, *model.signatures)}
    if parts.models:
        lists.pass_on(parts, new)
    parts = new
    return {"signatures": list(new.model.signatures), "count": len(new.models)}


async def choose(name: str) -> dict[str, Any]:
    global parts, runner, medium, inputs, takes_pair, pair
    parts = parts._replace(signature=name or None)
    runner, medium = Runner(parts.model), media.medium_of(parts, sound)
    inputs = runner.model.inputs
    takes_pair = medium == "text" and len(inputs) > 1 and fitting(lists.added_to(parts)) == "classification"
    pair = pair if takes_pair else ""
    await answers.forget()
    return {
        "rangeSource": range_source(runner.model),
        "takesPicture": not medium and any(axes_of(info.shape) for info in inputs),
        "takesText": medium in ("text", "prompt"),
        "takesPair": takes_pair,
        "takesSound": media.medium_of(parts) == "sound",
        "mayHear": media.may_hear(parts),
        "file": operators[parts.signature],
    }


def whole() -> media.Sound | str | None:
    """The sound or the text, if the model takes it."""
    return (sound if medium == "sound" else text or None) if medium else None


def filling() -> media.Sound | str | None:
    """The sound or the text, if it is what the inputs are made of."""
    return None if medium == "prompt" or (medium and is_whisper(parts.model)) else whole()


def described(info: lw.TensorInfo, shape: tuple[int, ...]) -> dict[str, Any]:
    return {"name": info.name, "type": f"{info.dtype}{list(shape)}", "notes": info.notes}


def holdings() -> dict[str, Any]:
    """The inputs with what they were given, and all else that the visitor has given."""
    used = {} if filling() else placed(kept, inputs)
    ends = [described(info, info.shape_signature) for info in inputs]
    for place, given in used.items():
        ends[place] |= {"file": given.name, "preview": given.is_picture and shrunk(given.data, PREVIEW_SIDE)}
    if source := filling():
        ends = [end | {"file": "Your text" if isinstance(source, str) else source.name} for end in ends]
    needs_rate = medium == "sound" and bool(media.lacking(medium, parts))
    return {"inputs": ends, "text": text, "pair": pair, "needsRate": needs_rate, "notes": notes()}


def notes() -> list[dict[str, str]]:
    """A line for the labels, one for the vocabulary, and one for the files that no input has."""
    used = {} if filling() else placed(kept, inputs)
    spare = [given.name for given in kept if given not in used.values()]
    spare += [sound.name] if sound and medium != "sound" else []
    waiting = [{"text": f"Kept for a model that takes it: {', '.join(spare)}."}] if spare else []
    return lists.described() + waiting


def give_text(new: str, second: str) -> None:
    global text, pair
    text, pair = new.strip(), second.strip() if takes_pair else ""


async def give_sound(file: Any) -> None:
    global sound, medium
    if parts.models and not media.may_hear(parts):
        raise lw.ShapeError(f"{file.name}: this model doesn't take the samples of a sound")
    data = await read(file, bytes)
    with located(file.name):
        sound = media.Sound(file.name, await open_sound(data, DECODED_RATE), inputs[0] if inputs else None)
    medium = "sound" if parts.models else None


async def give(place: int, file: Any, is_array: bool) -> None:
    """What doesn't fit is refused, and the last good one stays."""
    if parts.models and place >= len(inputs):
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
    global sound, text, medium
    sound, text = None if medium == "sound" else sound, "" if medium == "text" else text
    medium = media.medium_of(parts, sound) if parts.models else None
    others = {given for own, given in placed(kept, inputs).items() if own != place}
    while (given := placed(kept, inputs).get(place)) and given not in others:
        kept.remove(given)


def chosen(choices: Choices) -> Parts:
    rate = int(choices["rate"]) if choices["rate"] else None
    return lists.added_to(parts)._replace(range=RANGES.get(choices["range"]), sample_rate=rate)


def lacking(parts: Parts) -> str | None:
    """What the visitor has yet to tell, before the model can have what it was given."""
    if medium and whole():
        return media.lacking(medium, parts)
    pictured = [inputs[place] for place, given in placed(kept, inputs).items() if given.is_picture]
    is_told = parts.range or usual_range(runner.model) or not any(map(ranges.needs_range, pictured))
    return None if is_told else "range"


async def arrays_for(parts: Parts) -> list[Array]:
    if source := filling():
        return await media.arrays_of(source, pair, parts)
    arrays = sample_inputs(inputs)
    for place, given in placed(kept, inputs).items():
        info = inputs[place]
        if given.is_picture:
            usual = usual_range(runner.model) if ranges.needs_range(info) else None
            arrays[place] = info.from_picture(given.data, parts.range or usual)
        else:
            arrays[place] = given.stored(info)
    return arrays


def made_up() -> list[lw.TensorInfo]:
    used = placed(kept, inputs)
    return [] if filling() else [info for place, info in enumerate(inputs) if place not in used]


def blaming_samples() -> AbstractContextManager[None]:
    return standing_in(made_up(), "give a .npy file")


async def answer(stored: list[Array], parts: Parts, settings: Settings) -> answers.Answer | None:
    """The task's answer. If there can be none, such as with the wrong labels, the outputs are still worth showing."""
    used = [*placed(kept, inputs).values()]
    given = whole() or (used[0].data if len(used) == 1 and used[0].is_picture else None)
    try:
        found = None if given is None else await answers.of_task(given, pair, parts, settings)
        return found or answers.of_outputs(stored, parts)
    except lw.Error as error:
        problem = str(error)
    if not (parts.labels and lists.are_labels_inherited):
        return {"problem": problem}
    found = await answer(stored, parts._replace(labels=None), settings)
    if not (found and "problem" in found):  # so it was the labels that didn't fit
        lists.spare.add("labels")
    return found


@stoppable
async def run(choices: Choices, settings: Settings) -> dict[str, Any]:
    global task_result
    if lacks := lacking(parts := chosen(choices)):
        return {"lacks": lacks}
    arrays = await arrays_for(parts)
    with blaming_samples():
        stored = await runner(settings, *arrays)
    infos, missing = runner.model.outputs, [info.name for info in made_up()]
    alone = timing(runner)
    found = await answer(stored, parts, settings) if whole() or not missing else None
    task_result, answered = (found.pop("result", None), found.pop("timing", None)) if found else (None, None)
    results[:] = [info.dequantize(y) if info.quantization else y for info, y in zip(infos, stored)]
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
    if found and (points := answers.points_of(task_result)) is not None:
        found["points"] = {
            "name": "points",
            "type": f"{points.dtype}{list(points.shape)}",
            "notes": "the x and y of each, in the picture's pixels",
            "summary": summary(points),
            "pages": outputs.page_count(points),
            "place": len(results),
        }
        results.append(points)
    compiled = end_to_end(runner.session.report.outlines)
    graphs = {"file": with_backends(operators[parts.signature], compiled), "compiled": compiled}
    times = {"timing": alone, "answerMs": answered and answered["ms"]}
    return {"answer": found, "madeUp": missing, "outputs": ends, "graphs": graphs, "notes": notes(), **times}


def answer_file() -> str:
    return answers.as_json(task_result)


def output_page(place: int, number: int) -> str:
    return outputs.page(results[place], number)


def output_file(place: int) -> bytes:
    return outputs.npy(results[place])


@stoppable
async def compare(choices: Choices, settings: Settings) -> list[str]:
    if lacking(parts := chosen(choices)):
        return []
    model, signature, arrays = parts.models[0], parts.signature, await arrays_for(parts)
    fallback, device = FALLBACK[0], settings.get("device")
    backend = "auto" if settings["backend"] == fallback.name else settings["backend"]
    with blaming_samples():
        side, line = await timed(settings | {"backend": backend}, arrays)
        if side == fallback.title:
            return [line, f"It all ran on {side}, so there is nothing to compare."]
        _, other = await timed({"backend": fallback.name}, arrays)
        names = [name for name, title in TITLES.items() if title in (side, fallback.title)]
        found = await lw.compare(
            model, *arrays, backend=names, against=fallback.name, signature=signature, device=device
        )
    return [line, other, repr(found)]


async def timed(settings: Settings, arrays: list[Array]) -> tuple[str, str]:
    """Where it ran, and a line on how fast."""
    times: list[float] = []
    while len(times) < 3 or (sum(times) < 1000 and len(times) < 200):
        await runner(settings, *arrays)
        times.append(timing(runner)["ms"])
    side = leader(runner.session.report)
    name = f"{side} (software)" if runner.session.report.caveat else side
    return side, f"{name}: {np.median(times):.2f} ms, the median of {len(times)} runs"

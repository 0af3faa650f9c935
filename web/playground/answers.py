"""What a model makes of the visitor's inputs, in words and as a drawing."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from media import Sound

import litewebnn as lw
from litewebnn.display.colors import color
from litewebnn.io.arrays import summary
from litewebnn.tasks.generation import Generator
from litewebnn.tasks.kinds import made, readings_of
from litewebnn.tasks.masks import Segmentation
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.results import Class, Entities, Located, Ranking, name_of
from litewebnn.tasks.scores import may_be_ranked
from runner import Answerer, Array, Settings, timing

MOST_RANKED = 5
MOST_TOKENS = 64

Answer = dict[str, Any]
"""What answer.js shows. A task's also has its `result` and its `timing`, which the caller takes out."""

_latest: tuple[Parts, Answerer] | None = None
"""The current task. There is one at a time, since each device holds a copy of the weights."""


async def forget() -> None:
    global _latest
    old, _latest = _latest, None
    if old:
        await old[1].task.close()


async def of_task(given: Any, pair: str, parts: Parts, settings: Settings) -> Answer | None:
    """The answer for a picture, a sound or a text, if anything shows the model's kind. A task's question is raised."""
    global _latest
    if not (_latest and _latest[0] == parts):
        await forget()
        if not readings_of(parts):
            return None
        _latest = parts, Answerer(made(None, parts))
    answerer = _latest[1]
    task = answerer.task
    if task.takes != {Sound: "sound", str: "text"}.get(type(given), "picture"):
        return None
    if isinstance(task, Generator) or isinstance(given, Sound):
        await answerer.switch(settings)  # with no call to warm up: it is many runs, and may be long
    if isinstance(task, Generator):
        result = await answerer(settings, given, max_tokens=MOST_TOKENS)
        answer = {"text": result if task.latest and task.latest.ended == "stop" else f"{result}…"}
    else:
        given = given.samples if isinstance(given, Sound) else given
        result = await answerer(settings, given, **({"pair": pair} if pair else {}))
        answer = shown(result) | {"spec": task.spec.rows()}
    return answer | {"result": result, "timing": timing(answerer)}


def as_json(result: Any) -> str:
    plain = result.to_dict() if hasattr(result, "to_dict") else result
    return json.dumps(plain, default=lambda array: array.tolist(), ensure_ascii=False)


def points_of(result: Any) -> Array | None:
    """The points that are drawn, as [things, points, 2]."""
    points = [getattr(each, "points", ()) for each in result] if isinstance(result, Located) else []
    return np.array(points, np.float32) if any(map(len, points)) else None


def of_outputs(stored: Sequence[Array], parts: Parts) -> Answer | None:
    """A ranking of the first output that looks like the scores of some classes."""
    model, labels = parts.model, parts.labels
    for i, (info, y) in enumerate(zip(model.outputs, stored)):
        is_ranked = labels or info.labels or may_be_ranked(model, i)
        if is_ranked and (best := info.top(y, labels, MOST_RANKED)):
            prefix = "" if labels or info.labels else "class "
            return {"found": [(prefix + label, score) for label, score in best]}
    if labels:
        raise lw.ArgumentError(f"no output has a score for each of the {len(labels)} labels")
    return None


def shown(result: Any) -> Answer:
    if isinstance(result, np.ndarray):
        advice = "If the outputs are scores, give their labels."
        return {"text": f"An embedding of {result.size} numbers: {summary(result)}. {advice}"}
    if isinstance(result, Ranking):
        return {"found": scored(result[:MOST_RANKED])}
    if isinstance(result, Entities):
        return {"marked": result.pieces(), "found": [(f"{x.text} ({x.label})", x.score) for x in result]}
    if isinstance(result, lw.tasks.Transcript):
        return {"text": result.text or "Nothing is said."}
    drawing = result.scene().svg()
    if isinstance(result, lw.tasks.Depth):
        return {"drawing": str(drawing), "text": f"Depth: {result}."}
    if isinstance(result, Segmentation):
        legend = [(name_of(each), each.score, color(each.number)) for each in result.classes]
        return {"drawing": str(drawing), "legend": legend}
    return {"drawing": str(drawing), "found": scored(result)}


def scored(found: Sequence[Class]) -> list[tuple[str, float]]:
    return [(name_of(each), each.score) for each in found]

"""Writes down what is said in a recording."""

import time
from typing import Any

import litewebnn as lw
from runner import Answerer, Settings, check_kind, panel, read, stop, stoppable

listener: Answerer | None = None


def task_in(data: bytes) -> lw.tasks.Task:
    check_kind("transcription", lw.tasks.kind_of(model := lw.load(data)))
    return lw.tasks.prepare(model)


async def load(file: Any) -> list[str]:
    """Take a model, and give the codes of its languages."""
    global listener
    listener = Answerer(await read(file, task_in))
    stop()
    return list(listener.task.spec.languages)


def show(share: float, heard: lw.tasks.Transcript) -> None:
    lw.page.send("heard", heard.to_dict() | {"share": share, "subtitles": heard.to_srt()})


@stoppable
async def transcribe(sound: Any, language: str, settings: Settings) -> dict[str, Any]:
    own = listener
    assert own
    await own.switch(settings)
    data, started = await read(sound, bytes), time.perf_counter()
    _, report = await own.run(data, language=language or None, progress=show)
    return panel((time.perf_counter() - started) * 1000, report)

"""Runs a model or a task on whichever backend and device the visitor has chosen, and times it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

import __main__
import litewebnn as lw
from litewebnn.backends import FALLBACK, TITLES
from litewebnn.browser.pictures import shrunk
from litewebnn.errors import located
from litewebnn.limits import within_memory

T = TypeVar("T")
Array = NDArray[Any]
Settings = dict[str, Any]
"""The `backend`, and the `device` if the visitor has asked for one."""

LARGEST_FILE = 2_000_000_000
"""A browser won't read much more than this at once, and blames permissions."""

_running: set[Any] = set()


class Timed:
    """A model with the times of its runs.

    It is compiled for one choice at a time, since each device holds a copy of the weights.
    """

    def __init__(self) -> None:
        self.settings: Settings | None = None
        self.runs: list[tuple[float, lw.Report]] = []

    async def compile(self, settings: Settings) -> None:
        raise NotImplementedError

    async def run(self, *inputs: Any, **options: Any) -> tuple[Any, lw.Report]:
        raise NotImplementedError

    async def switch(self, settings: Settings) -> bool:
        """Compile, if the choice is another than the last. Gives whether it was."""
        if is_new := settings != self.settings:
            await self.compile(settings)
            self.settings = settings
        return is_new

    async def __call__(self, settings: Settings, *inputs: Any, **options: Any) -> Any:
        if await self.switch(settings):
            await self.run(*inputs, **options)  # the first run is slow, so it isn't timed
        started = time.perf_counter()
        result, report = await self.run(*inputs, **options)
        self.runs.append(((time.perf_counter() - started) * 1000, report))
        return result


class Runner(Timed):
    """Gives a model's outputs."""

    session: lw.Session

    def __init__(self, model: lw.Model):
        super().__init__()
        self.model = model

    async def compile(self, settings: Settings) -> None:
        self.session = await self.model.compile(**settings)

    async def run(self, *inputs: Any, **options: Any) -> tuple[list[Array], lw.Report]:
        self.session.reset()  # the visitor asked for none of the earlier runs, so their state mustn't show
        return list((await self.session.run(*inputs, **options)).values()), self.session.report


class Answerer(Timed):
    """Gives a task's answer. Pictures that come with a `time` are the frames of a video, until one comes with none."""

    def __init__(self, task: "lw.tasks.Task"):
        super().__init__()
        self.task = task
        self.tracker: Callable[..., Awaitable[Any]] | None = None

    async def compile(self, settings: Settings) -> None:
        await self.task.compile(**settings)

    async def run(self, *inputs: Any, time: float | None = None, **options: Any) -> tuple[Any, lw.Report]:
        self.tracker = None if time is None else self.tracker or self.task.tracker()
        call = partial(self.tracker, time=time) if self.tracker else self.task
        return await call(*inputs, **options), self.task.report


def timing(*runners: Timed) -> dict[str, Any]:
    """The panel for their runs since it last asked."""
    runs = [run for runner in runners for run in runner.runs]
    for runner in runners:
        runner.runs.clear()
    return panel(sum(ms for ms, _ in runs), lw.Report.total([report for _, report in runs]))


def panel(ms: float, report: lw.Report) -> dict[str, Any]:
    """What the page says of a run."""
    used = [TITLES[name] for name, count in report.nodes.items() if count] or [FALLBACK[0].title]
    counts = ", ".join(f"{count} on {TITLES[name]}" for name, count in report.nodes.items())
    return {
        "ms": ms,
        "backend": ("Both" if len(used) == 2 else ", ".join(used)) + (" on the CPU" if report.caveat else ""),
        "nodes": counts.replace(" ", " nodes ", 1),
        "reason": next((reason for _, reason in report.fallbacks), None),
    }


def stoppable(function: Callable[..., Awaitable[T]]) -> Callable[..., Awaitable[T | None]]:
    """A visitor's model may loop for ever. After `stop`, such a function gives None."""

    async def run(*args: Any) -> T | None:
        _running.add(task := asyncio.current_task())
        try:
            return await function(*args)
        except asyncio.CancelledError:
            return None
        finally:
            _running.remove(task)

    return run


def stop() -> None:
    for task in _running:
        task.cancel()


async def _site_file(url: str) -> bytes:
    """If the page's export has downloaded it, the page has put it in our folder."""
    if (path := Path(Path(url).name)).exists():
        data = path.read_bytes()
        path.unlink()  # the folder is in memory too
        return data
    lw.page.send("downloading", True)
    try:
        return await lw.page.download(url)
    finally:
        lw.page.send("downloading", False)


async def read(file: Any, parse: Callable[[bytes], T]) -> T:
    """What is in a `File` that the visitor gave, or else in the one at a URL."""
    if isinstance(file, str):
        data = await _site_file(file)
        with located(file):
            return parse(data)
    with located(file.name), within_memory("read it"):
        if file.size > LARGEST_FILE:
            raise MemoryError
        return parse((await file.arrayBuffer()).to_bytes())


def check_kind(kind: str, found: str | None) -> None:
    if found != kind:
        raise lw.ShapeError(
            f"this model is {f'for {found}, and ' if found else ''}not for {kind}; try it in the playground"
        )


async def open_photo(file: Any, longest_side: int | None = None) -> Any:
    """The visitor's picture as an upright bitmap, by default at its own size."""
    data = await read(file, bytes)
    try:
        bitmap = await lw.page.picture(data)
    except lw.FileError:
        raise lw.FileError(f"{file.name} is not a picture that this browser can read.") from None
    if longest_side is None:
        return bitmap
    with closing(bitmap):
        return shrunk(bitmap, longest_side)


vars(__main__)["open_photo"] = open_photo  # stage.js calls it, whichever script the page runs

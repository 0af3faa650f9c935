"""litewebnn as a contender."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import litewebnn as lw
from benchmark.bench import Bench
from benchmark.cases import Answer, Case
from benchmark.results import Fault
from litewebnn.hosting.page import PythonPage, open_page

Settings = Mapping[str, Any]
"""Keywords of `compile`."""


def on_threads(count: int) -> Settings:
    return {"backend": "numpy", "threads": count}


ONE_THREAD, TWO_THREADS = on_threads(1), on_threads(2)
WEBNN: Settings = {"backend": "webnn"}
WEBGPU: Settings = {"backend": "webgpu"}
MODEL_URL = "model.tflite"


class Ours:
    """A page with Python, which has the modules of `page/`."""

    def __init__(self, python: PythonPage):
        self.python = python

    async def call(self, function: str, *args: Any) -> Any:
        """`function` is a module of `page/`, a dot and a name."""
        try:
            return await self.python.call(
                f"from benchmark.page import {function.partition('.')[0]}", function, *args
            )
        except lw.Error as error:
            raise Fault(f"litewebnn failed: {str(error).strip().splitlines()[-1]}") from error

    async def prepare(self, name: str, case: Case, settings: Settings) -> "Prepared":
        """Compile a case in place of the last one of this `name`, and run it once."""
        self.python.files[MODEL_URL] = case.data
        calls = [tuple(call) for call in case.calls]
        answer, ms = await self.call("runs.prepare", name, MODEL_URL, calls, case.carried, settings)
        return Prepared(self, name, settings, answer, ms)


class Prepared(NamedTuple):
    """What `runs.py` holds under a name."""

    page: Ours
    name: str
    settings: Settings
    answer: Answer = ()
    compile_ms: float = 0

    async def turn(self, ms: float, first_call: int = 0) -> list[float]:
        return list(await self.page.call("runs.measure", self.name, ms, first_call))

    async def profile(self, call: int = 0, runs: int = 10) -> tuple[str, str]:
        """The profile as text, with like nodes summed, and the operators in it that had no kernel."""
        text, on_numpy = await self.page.call("runs.profile", self.name, call, runs)
        return text, ", ".join(on_numpy)

    async def check_placement(self) -> None:
        check_placement(await self.page.call("runs.placement", self.name), self.settings)


def check_placement(placement: Mapping[str, int], settings: Settings) -> None:
    """Fail unless it ran where and on as many threads as it was told to."""
    if settings.get("backend") == "webnn" and (count := placement["beside WebNN"]):
        raise Fault(f"litewebnn fell back for {count} nodes")
    if settings.get("threads", placement["threads"]) != placement["threads"]:
        raise Fault(f"litewebnn ran on {placement['threads']} threads, not {settings['threads']}")


@asynccontextmanager
async def open_ours(bench: Bench) -> AsyncIterator[Ours]:
    async with open_page(bench.browser) as python:
        await python.mount(Path(__file__).parents[1])
        yield Ours(python)

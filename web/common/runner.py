"""Runs a model on whichever backend the visitor has chosen, and times it."""

import time
from typing import Any

from numpy.typing import NDArray

import litewebnn as lw

Array = NDArray[Any]


class Runner:
    def __init__(self, model: lw.Model):
        self.model = model
        self.sessions: dict[str, lw.Session] = {}
        self.runs: list[tuple[float, lw.Report]] = []

    async def __call__(self, backend: Any, *inputs: Any) -> list[Array]:
        if backend not in self.sessions:
            self.sessions[backend] = await self.model.compile(backend)
            await self.sessions[backend].run(
                *inputs
            )  # the first run is slow, so it isn't the one that is timed
        session, started = self.sessions[backend], time.perf_counter()
        outputs = await session.run(*inputs)
        self.runs.append(((time.perf_counter() - started) * 1000, session.report))
        return list(outputs.values())


def timing(*runners: Runner) -> dict[str, Any]:
    """For the page's panel: the time of their runs since it last asked, and where those ran."""
    runs = [run for runner in runners for run in runner.runs]
    for runner in runners:
        runner.runs.clear()
    return {
        "ms": sum(ms for ms, _ in runs),
        "report": lw.Report.total([report for _, report in runs]).to_dict(),
    }


async def contents(file: Array | str) -> bytes:
    """A file that the visitor gave, or else the one at a URL."""
    return await lw.page.download(file) if isinstance(file, str) else file.tobytes()

"""One run of the benchmark: what was asked for, its browser, and how contenders take turns."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any, Self

from benchmark.checkouts import OURS, Checkout
from benchmark.results import Fault, Results
from litewebnn.hosting.chromium import WEBNN_FLAGS, launch

if TYPE_CHECKING:
    from playwright.async_api import Browser

Turn = Callable[[float], Awaitable[list[float]]]
"""Runs for about so many milliseconds, and at least once. It gives the milliseconds of each run."""

SHORT_TURN_MS, LONG_TURN_MS = 20, 60
_FEWEST_RUNS, _OVERRUN = 3, 10
"""A contender that has taken so many times its share sits out the remaining rounds."""
_PAIRS_PER_ROUND = 10
_GLANCE_SECONDS, _PATIENCE_SECONDS = 0.025, 10


@dataclass
class Bench:
    browser: "Browser"
    executable: str
    rounds: int
    match: Sequence[str]
    profile: bool
    files: Sequence[Path]
    llm: Path | None
    beside: Checkout | None = None
    results: Results = field(default_factory=Results)

    @property
    def checkouts(self) -> list[Checkout]:
        """This checkout, and then the one that `--beside` names, if any."""
        return [OURS, self.beside] if self.beside else [OURS]

    def chosen(self, names: Iterable[str]) -> list[str]:
        """Those that `--match` leaves."""
        return [name for name in names if any(text.lower() in name.lower() for text in self.match or [""])]

    @asynccontextmanager
    async def in_new_browser(self, *, webnn: bool = True, flags: Sequence[str] = ()) -> AsyncIterator[Self]:
        async with launch(self.executable, [*(WEBNN_FLAGS if webnn else ()), *flags]) as browser:
            yield replace(self, browser=browser)

    async def medians(self, turns: Sequence[Turn], ms: float, *, threaded: bool = False) -> list[float]:
        """The contenders take turns, so that a busy moment costs them alike. The first round only warms up."""
        for turn in turns:
            await turn(ms)
        await self.settle()  # the browser optimizes hot code on other threads
        times: list[list[float]] = [[] for _ in turns]
        for _ in range(self.rounds):
            for turn, own in zip(turns, times):
                if len(own) >= _FEWEST_RUNS and sum(own) > _OVERRUN * self.rounds * ms:
                    continue
                own += await turn(ms)
                if threaded:  # a pool's threads may spin after a run, on the cores that the next one needs
                    await self.settle()
        return [float(median(own)) for own in times]

    async def median_excess(self, turn: Turn, other: Turn, ms: float) -> float:
        """How many milliseconds longer one contender takes than another that does nearly the same work.

        That is less than the machine's speed drifts between rounds, so it is the median over many pairs of turns.
        """
        pairs = range(_PAIRS_PER_ROUND * self.rounds)
        return float(median([median(await turn(ms)) - median(await other(ms)) for _ in pairs]))

    async def processes(self) -> list[dict[str, Any]]:
        """The browser's, each with its `id` and its `cpuTime` in seconds."""
        session = await self.browser.new_browser_cdp_session()
        found: list[dict[str, Any]] = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
        await session.detach()
        return found

    async def settle(self) -> None:
        """Wait until the browser uses less than half a core."""
        deadline, before, then = time.monotonic() + _PATIENCE_SECONDS, await self._worked(), time.monotonic()
        while then < deadline:
            await asyncio.sleep(_GLANCE_SECONDS)
            after, now = await self._worked(), time.monotonic()
            if after - before < (now - then) / 2:
                return
            before, then = after, now
        raise Fault(f"the browser was still busy {_PATIENCE_SECONDS} s after a run")

    async def _worked(self) -> float:
        return float(sum(process["cpuTime"] for process in await self.processes()))

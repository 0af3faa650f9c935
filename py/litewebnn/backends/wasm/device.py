"""The kernels in their own memory, by way of `engines/wasm.js`."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path

from litewebnn import browser
from litewebnn.backends import timing
from litewebnn.backends.engine import Crossing, Engine, Loaded, as_bytes
from litewebnn.backends.plan import Plan, Shared
from litewebnn.browser import scripts
from litewebnn.errors import BackendError, OutOfMemory
from litewebnn.graph import Array, TensorType
from litewebnn.io.resident import Resident, Value

BUILDS = ("relaxed", "plain")
"""The builds of the kernels, the fastest first."""


def _within_memory() -> AbstractContextManager[None]:
    return browser.failures_as(
        OutOfMemory, "there isn't enough memory for the kernels, which have 4 GiB in all"
    )


class Kernels(Engine):
    """Nothing here waits, so it also serves code that can't."""

    target = None

    def __init__(self, builds: Sequence[str] = BUILDS):
        if not browser.IN_BROWSER:
            raise BackendError("the kernels need a browser")
        engine = scripts.load("engines/wasm.js")
        modules = ([Path(__file__).with_name(f"{build}.wasm").read_bytes()] for build in builds)
        with browser.failures_as(BackendError):
            handle = next(filter(None, map(engine.openEngine, modules)), None)
        if not handle:
            raise BackendError("this browser has no WebAssembly SIMD")
        super().__init__(handle)
        self._weights = Shared[Resident]()

    async def load(self, plan: Plan) -> "_Steps":
        weights, size = self._weights.get(plan.weights, self._write)
        return _Steps(self, plan, weights, size)

    async def hold(self, array: Array) -> Resident:
        return self._write(array)

    def _write(self, array: Array) -> Resident:
        tensor = Resident(self, self.number(), TensorType(array.shape, array.dtype))
        with _within_memory():
            self.handle.write(tensor.number, [as_bytes(array)])
        return tensor

    async def fill(self, numbers: Sequence[int], arrays: Sequence[Array]) -> None:
        self.handle.read(numbers, arrays)


class _Steps(Loaded):
    def __init__(self, engine: Kernels, plan: Plan, weights: Sequence[Resident], size: int):
        super().__init__(engine, plan, size + 4 * len(plan.body["words"]))
        self.in_place = {y: x for y, x in enumerate(plan.body["inPlace"]) if x is not None}
        self._weights, self._work, self._run = weights, plan.work, engine.handle.run
        with _within_memory():
            engine.handle.load(self.number, plan.json(), [weight.number for weight in weights])

    async def execute(self, crossing: Sequence[Crossing], values: Sequence[Value]) -> str | None:
        is_timed = timing.is_on()
        try:
            with _within_memory():
                while (outcome := self._run(self.number, crossing, is_timed)) is True:
                    await asyncio.sleep(0)  # a long loop pauses, so that it can be cancelled
        except BaseException:
            self.engine.handle.abandon(self.number)
            raise
        if is_timed:
            ms = iter(self.engine.handle.takeTimes(self.number))
            for place, (label, count) in enumerate(self._work):
                timing.record((self.number, place), "simd", label, sum(islice(ms, count)) / 1000)
        return str(outcome) if outcome else None

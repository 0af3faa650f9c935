"""The page's WebGPU device, and the plans and tensors on it, by way of `engines/webgpu.js`."""

import asyncio
import json
import time
import weakref
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from litewebnn import browser
from litewebnn.backends import timing
from litewebnn.backends.engine import Engine, Loaded, as_bytes
from litewebnn.backends.plan import Plan, Shared
from litewebnn.backends.protocol import Threads
from litewebnn.browser import scripts
from litewebnn.errors import ArgumentError, BackendError, DeviceLost, TensorLost
from litewebnn.graph import Array, Dims, TensorType
from litewebnn.io.resident import Resident, Value

_SOFTWARE = "WebGPU has only a software adapter here, which runs on the CPU: its times are not a GPU's"


class _Failure(DeviceLost):
    backend = "webgpu"


class Target(NamedTuple):
    """The limits in which devices differ. These are the specification's defaults, which all of them grant."""

    binding_bytes: int = 128 << 20
    grid_side: int = 65535


class Gpu(Engine):
    def __init__(self, handle: Any):
        super().__init__(handle)
        facts = json.loads(handle.facts())
        self.target, self.threads = Target(facts["bindingBytes"]), Threads()
        self.caveat = _SOFTWARE if facts["isSoftware"] else ""
        self._weights = Shared[Resident]()
        weakref.finalize(self, handle.close)

    @classmethod
    async def open(cls) -> Self:
        if not browser.IN_BROWSER:
            raise BackendError("WebGPU needs a browser, and this Python runs outside one")
        engine = scripts.load("engines/webgpu.js")
        with browser.failures_as(BackendError):
            return cls(await engine.openEngine())

    @property
    def is_lost(self) -> bool:
        return bool(self.handle.isLost)

    def _write(self, array: Array) -> Resident:
        """Copy an array to the device. If the copy fails, so does whatever uses the tensor."""
        tensor = Resident(self, self.number(), TensorType(array.shape, array.dtype))
        self.handle.write(tensor.number, [as_bytes(array)])
        return tensor

    async def load(self, plan: Plan) -> "_Dispatches":
        with browser.failures_as(BackendError, "WebGPU didn't load it"):
            weights, size = self._weights.get(plan.weights, self._write)
            loaded = _Dispatches(self, plan, weights, size)
            # The browser holds the last argument until it is done, so a compile that is cancelled frees nothing early.
            await self.handle.load(loaded.number, plan.json(), [x.number for x in weights], loaded)
        return loaded

    async def hold(self, array: Array) -> Value:
        if not 0 < array.nbytes <= self.target.binding_bytes:
            return array
        with browser.failures_as(_Failure, "WebGPU didn't take a tensor"):
            return self._write(array)

    def take_picture(self, picture: Any, shape: Dims) -> Resident | None:
        tensor = Resident(self, self.number(), TensorType(shape, np.dtype(np.uint8)))
        with browser.failures_as(ArgumentError, "the picture can't be read"):
            return tensor if self.handle.takePicture(tensor.number, picture, shape[1], shape[0]) else None

    async def fill(self, numbers: Sequence[int], arrays: Sequence[Array]) -> None:
        with browser.failures_as(TensorLost, "WebGPU has lost a tensor that only it held"):
            await self.handle.read(numbers, arrays)


class _Dispatches(Loaded):
    def __init__(self, gpu: Gpu, plan: Plan, weights: Sequence[Resident], size: int):
        ports = sum(type.nbytes for type in (*plan.inputs, *plan.outputs))
        super().__init__(gpu, plan, size + ports + sum(plan.body["buffers"]))
        self.in_place = {y: x for y, x in enumerate(plan.body["inPlace"]) if x is not None}
        self._gpu, self._weights, self._work = gpu, weights, plan.work
        self._inputs = len(plan.inputs)
        self._place = "webgpu (software)" if gpu.caveat else "webgpu"

    async def execute(self, crossing: str, values: Sequence[Value | None]) -> str | None:
        is_timed, started, was_lost = timing.is_on(), time.perf_counter(), self._gpu.is_lost
        overwrites = any(values[x] is values[self._inputs + y] for y, x in self.in_place.items())
        try:
            with browser.failures_as(_Failure, "WebGPU failed while it ran"):
                running = self._gpu.run(self.number, crossing, is_timed, [self, values])
                fault: str | None = await (_to_its_end(running) if overwrites else running)
        except _Failure as failure:
            failure.reset_a_gpu = self._gpu.is_lost and not was_lost
            raise
        if is_timed:
            self._record(time.perf_counter() - started)
        return fault

    def _record(self, seconds: float) -> None:
        """Record each dispatch's own time if the device has timestamps, and else the `seconds` of the whole."""
        if (times := self.engine.handle.takeTimes(self.number)) is None:
            count = sum(count for _, count in self._work)
            timing.record(self.number, self._place, f"a segment of {count} dispatches", seconds)
            return
        ms = iter(times)
        for place, (label, count) in enumerate(self._work):
            timing.record((self.number, place), self._place, label, sum(islice(ms, count)) / 1000)


async def _to_its_end(running: "asyncio.Future[Any]") -> Any:
    """A run that overwrites the state can't be called back. So it is cancelled only once all of the state is new."""
    task, is_cancelled = asyncio.current_task(), False
    while task and not running.done():
        try:
            await asyncio.wait([running])
        except asyncio.CancelledError:
            is_cancelled = True
            task.uncancel()
    if task and is_cancelled:
        task.cancel()
    return await running

"""The kernels in their own memory, by way of `engines/wasm.js`."""

import asyncio
from collections.abc import Hashable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from litewebnn import browser
from litewebnn.backends import host, timing
from litewebnn.backends.engine import Engine, Loaded, addresses, as_bytes
from litewebnn.backends.plan import Plan, Shared, recipe
from litewebnn.backends.protocol import Options, Threads
from litewebnn.browser import scripts
from litewebnn.errors import BackendError, OutOfMemory
from litewebnn.graph import Array, Operand, TensorType
from litewebnn.io.resident import Resident, Value
from litewebnn.passes.weights import largest_source, preparation

_USUAL_THREADS, _MOST_THREADS = 8, 32
_LEAST_PACKED_BY_KERNELS = 1 << 19
"""NumPy packs fewer bytes than this in the time that it takes to plan that for the kernels."""
_HOW_TO_GET_THREADS = (
    "threads need a page that is cross-origin isolated: serve it with Cross-Origin-Opener-Policy: same-origin "
    "and Cross-Origin-Embedder-Policy: require-corp"
)
_NO_SHARED_MEMORY = "threads need a shared memory, which this browser refused"


def builds(threads: bool) -> list[Path]:
    """The builds of the kernels, the fastest first."""
    suffix = "-threads.wasm" if threads else ".wasm"
    return [Path(__file__).with_name(simd + suffix) for simd in ("relaxed", "plain")]


_WITHIN_MEMORY = browser.failures_as(
    OutOfMemory, "there isn't enough memory for the kernels, which have 4 GiB in all, or less on a phone"
)


class Kernels(Engine):
    """The engine of the kernels. Its runs never wait, so it also serves synchronous code."""

    def __init__(self, files: Sequence[Path] = ()):
        if not browser.IN_BROWSER:
            raise BackendError("the kernels need a browser")
        engine = scripts.load("engines/wasm.js")
        with browser.failures_as(BackendError):
            memory = engine.openMemory()
            self.cores = int(engine.coresFor(memory))
            """The number of cores that could share the kernels' memory, or 0 if it isn't shared."""
            self._why_one_thread = _NO_SHARED_MEMORY if engine.isIsolated() else _HOW_TO_GET_THREADS
            modules = ([file.read_bytes()] for file in files or builds(threads=self.cores > 0))
            handle = next(filter(None, (engine.openEngine(module, memory) for module in modules)), None)
        if not handle:
            raise BackendError("this browser has no WebAssembly SIMD")
        super().__init__(handle)
        self.take_arguments, self.give_results = map(self.by_addresses, ("takeArguments", "giveResults"))
        self.weights = Shared[Resident]()

    def threads(self, wanted: int | None) -> Threads:
        if not self.cores:
            return Threads(1, "" if wanted == 1 else self._why_one_thread)
        return Threads(min(wanted, _MOST_THREADS) if wanted else min(self.cores, _USUAL_THREADS))

    def write(self, array: Array) -> Resident:
        tensor = Resident(self, self.number(), TensorType(array.shape, array.dtype))
        with _WITHIN_MEMORY:
            self.handle.write(tensor.number, [as_bytes(array)])
        return tensor

    def view(self, tensor: Resident) -> Any:
        """Its bytes as a `Uint8Array`, which goes stale once the kernels allocate."""
        return self.handle.view(tensor.number)

    async def fill(self, numbers: Sequence[int], arrays: Sequence[Array]) -> None:
        self.handle.read(numbers, arrays)


class _Packer:
    """Has the kernels pack large integer weights. That is faster than NumPy, and leaves no copy in Python's heap."""

    def __init__(self, kernels: Kernels):
        self._kernels = kernels
        self._plans: dict[Hashable, _Steps | None] = {}
        """Like layers share a plan."""

    def __call__(self, weight: Operand) -> Resident | None:
        is_few_floats = weight.dtype.kind == "f" and weight.size < _LEAST_PACKED_BY_KERNELS
        if not weight.node or is_few_floats:
            return None
        source, kernels = largest_source(weight), self._kernels
        if source.dtype.itemsize > 1 or source.size < _LEAST_PACKED_BY_KERNELS:
            return None
        if (key := recipe(weight, of_any=source)) not in self._plans:
            self._plans[key] = self._planned(weight)
        if not (steps := self._plans[key]):
            return None
        tensor = Resident(kernels, kernels.number(), weight.type)
        unpacked = as_bytes(source.evaluate())
        with _WITHIN_MEMORY:
            kernels.run(steps.number, addresses([unpacked, tensor]))
        return tensor

    def _planned(self, weight: Operand) -> "_Steps | None":
        from litewebnn.backends.wasm.lower import lower
        from litewebnn.backends.wasm.plan import make_plan

        graph, left = lower(preparation([weight])[0])
        if left:
            return None
        plan = make_plan(graph)
        return _Steps(self._kernels, plan, [self._kernels.write(x.evaluate()) for x in plan.weights], 0, 1)


class Threaded(NamedTuple):
    """The device: the page's one engine, as one compile has asked for it."""

    kernels: Kernels
    options: Options
    target: None = None
    caveat: str = ""

    @property
    def threads(self) -> Threads:
        return self.kernels.threads(self.options.threads)

    async def load(self, plan: Plan) -> "_Steps":
        weights, size = self.kernels.weights.get(plan.weights, self.kernels.write, _Packer(self.kernels))
        steps = _Steps(self.kernels, plan, weights, size, self.threads.number)
        # A worker starts only when this thread pauses. Until then a run does without it.
        if not self.options.cannot_wait and (starting := self.kernels.handle.starting()):
            await starting
        return steps

    async def hold(self, array: Array) -> Resident:
        return self.kernels.write(array)


class _Steps(Loaded):
    def __init__(self, engine: Kernels, plan: Plan, weights: Sequence[Resident], size: int, threads: int):
        super().__init__(engine, plan, size + 4 * len(plan.body["words"]))
        self.in_place = {y: x for y, x in enumerate(plan.body["inPlace"]) if x is not None}
        self._weights, self._work = weights, plan.work
        self._calls, self._kernels, self.take = plan.body["calls"], engine, engine.write
        with _WITHIN_MEMORY:
            engine.handle.load(self.number, plan.json(), [weight.number for weight in weights], threads)

    async def execute(self, crossing: str, values: Sequence[Value | None]) -> str | None:
        is_timed = timing.is_on()
        immediate = host.FUNCTIONS.get().immediate if self._calls else None
        try:
            while True:
                with _WITHIN_MEMORY:
                    outcome = self.engine.run(self.number, crossing, is_timed, immediate)
                if outcome is True:
                    await asyncio.sleep(0)  # a long loop pauses, so that it can be cancelled
                elif type(outcome) is int:
                    await self._call_host(self._calls[outcome])
                else:
                    break
        except BaseException:
            self.engine.handle.abandon(self.number)
            raise
        if outcome is False:
            raise BackendError("one of the kernels' threads died in this run. The next run has new ones")
        if is_timed:
            ms = iter(self.engine.handle.takeTimes(self.number))
            for place, (label, count) in enumerate(self._work):
                timing.record((self.number, place), "simd", label, sum(islice(ms, count)) / 1000)
        return str(outcome) if outcome else None

    async def _call_host(self, call: dict[str, Any]) -> None:
        inputs = [np.empty(type["shape"], type["dataType"]) for type in call["inputs"]]
        self._kernels.take_arguments(self.number, addresses(inputs))
        results = await host.answer(call, inputs)
        callee = host.FUNCTIONS.get().callee(call["name"], call["settings"])
        if callee and isinstance(steps := callee.executable, _Steps):
            self.engine.handle.bind(self.number, steps.number, callee.inputs)
        self._kernels.give_results(self.number, addresses(results))

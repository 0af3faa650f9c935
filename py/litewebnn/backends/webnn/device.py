"""A WebNN context, and the graphs and tensors on it, by way of `engines/webnn.js`."""

import json
import time
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any, Self

from litewebnn import browser
from litewebnn.backends import timing
from litewebnn.backends.engine import Engine, Loaded, as_bytes
from litewebnn.backends.plan import Plan, descriptor
from litewebnn.backends.protocol import DeviceKind, Threads
from litewebnn.backends.webnn.target import Target
from litewebnn.browser import scripts
from litewebnn.errors import BackendError, DeviceLost, TensorLost
from litewebnn.graph import Array, DType, Operand, TensorType
from litewebnn.io.resident import Resident, Value, read


class _Failure(DeviceLost):
    backend = "webnn"


class Context(Engine):
    """An `MLContext`, which is destroyed when its last graph and its last tensor have gone."""

    def __init__(self, handle: Any, kind: DeviceKind | None):
        super().__init__(handle)
        self.is_gpu = kind == "gpu"
        self.target, self.threads, self.caveat = Target(json.loads(handle.limits())), Threads(), ""
        self.close = weakref.finalize(self, handle.close)
        self._has_failed = False
        self._port_types: dict[DType, DType] = {}

    @classmethod
    async def open(cls, kind: DeviceKind | None) -> Self:
        if not browser.IN_BROWSER:
            raise BackendError("WebNN needs a browser, and this Python runs outside one")
        engine = scripts.load("engines/webnn.js")
        with browser.failures_as(BackendError):
            return cls(await engine.openEngine(kind), kind)

    def is_sound(self) -> bool:
        """Whether new graphs should go here. Those that are here already go on for as long as they can."""
        return not (self._has_failed or self.handle.isLost)

    async def attempt(self, kind: type[BackendError], what: str, call: Callable[..., Any], *args: Any) -> Any:
        """Await one of the engine's methods. If it fails, so has this context."""
        try:
            with browser.failures_as(kind, what):
                return await call(*args)
        except kind:
            self._has_failed = True
            raise

    def port_type(self, dtype: DType) -> DType:
        if dtype not in self._port_types:
            self._port_types[dtype] = self.target.port_type(dtype)
        return self._port_types[dtype]

    async def load(self, plan: Plan) -> "_Graph":
        graph = _Graph(self, plan)
        given = graph.number, plan.json(), _Weights(plan.weights), graph
        await self.attempt(BackendError, "WebNN refused to build it", self.handle.load, *given)
        return graph

    async def hold(self, array: Array) -> Value:
        type = TensorType(array.shape, self.port_type(array.dtype))
        if not self.target.has_tensors(type):
            return array
        tensor = Resident(self, self.number(), TensorType(array.shape, array.dtype))
        port = json.dumps(descriptor(type))
        given = tensor.number, [self.crossing(array)], port, tensor
        await self.attempt(_Failure, "WebNN didn't take a tensor", self.handle.write, *given)
        return tensor

    async def fill(self, numbers: Sequence[int], arrays: Sequence[Array]) -> None:
        await self.attempt(
            TensorLost, "WebNN has lost a tensor that only it held", self.handle.read, numbers, arrays
        )


class _Weights:
    """The browser copies each as it asks for it, so that no two are in Python's heap at once."""

    def __init__(self, weights: Sequence[Operand]):
        self._weights = weights

    def __getitem__(self, index: int) -> Array:
        return as_bytes(self._weights[index].evaluate())


class _Graph(Loaded):
    def __init__(self, context: Context, plan: Plan):
        ports = sum(type.nbytes for type in (*plan.inputs, *plan.outputs))
        super().__init__(
            context, plan, sum(weight.nbytes for weight in plan.weights) + ports + plan.body["inner"]
        )
        self._context, self._work = context, plan.work

    async def run(
        self, inputs: Sequence[Value], keep: Collection[int], donated: Collection[int]
    ) -> list[Value]:
        if Resident in map(type, inputs):  # WebNN takes no tensor twice
            places = {id(x): place for place, x in enumerate(inputs) if isinstance(x, Resident)}
            inputs = [
                x if places.get(id(x), place) == place else (await read([x]))[0]
                for place, x in enumerate(inputs)
            ]
        return await super().run(inputs, keep, donated)

    async def execute(self, crossing: str, values: Sequence[Value | None]) -> str | None:
        started = time.perf_counter() if timing.is_on() else None
        # The browser holds the last argument until it is done, so a run that is cancelled frees nothing early.
        given = self.number, crossing, [self, values]
        context = self._context
        is_on_a_sound_gpu = context.is_gpu and context.is_sound()
        try:
            fault: str | None = await context.attempt(
                _Failure, "WebNN failed while it ran", context.run, *given
            )
        except _Failure as failure:
            failure.reset_a_gpu = is_on_a_sound_gpu and bool(context.handle.isLost)
            raise
        if started is not None:
            timing.record(self.number, "webnn", self._work[0][0], time.perf_counter() - started)
        return fault

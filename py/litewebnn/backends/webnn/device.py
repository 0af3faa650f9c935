"""A WebNN context, and the graphs and tensors on it, by way of `engines/webnn.js`."""

import json
import weakref
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from litewebnn import browser
from litewebnn.backends import timing
from litewebnn.backends.engine import Crossing, Engine, Loaded, as_bytes
from litewebnn.backends.plan import Plan, descriptor
from litewebnn.backends.protocol import DeviceKind, Threads
from litewebnn.backends.webnn.target import Target
from litewebnn.browser import scripts
from litewebnn.errors import BackendError, DeviceLost, TensorLost
from litewebnn.graph import Array, DType, Operand, TensorType
from litewebnn.io.resident import Resident, Value, read


class Context(Engine):
    """It is destroyed when its last graph and its last tensor have gone."""

    def __init__(self, handle: Any):
        super().__init__(handle)
        self.target, self.threads = Target(json.loads(handle.limits())), Threads()
        self.close = weakref.finalize(self, handle.close)
        self._has_failed = False
        self._port_types: dict[DType, DType] = {}

    @classmethod
    async def open(cls, kind: DeviceKind | None) -> Self:
        if not browser.IN_BROWSER:
            raise BackendError("WebNN needs a browser, and this Python runs outside one")
        engine = scripts.load("engines/webnn.js")
        with browser.failures_as(BackendError):
            return cls(await engine.openEngine(kind))

    def is_sound(self) -> bool:
        """Whether new graphs should go here. Those that are here already go on for as long as they can."""
        return not (self._has_failed or self.handle.isLost)

    @contextmanager
    def failing_as(self, kind: type[BackendError], what: str) -> Iterator[None]:
        try:
            with browser.failures_as(kind, what):
                yield
        except kind:
            self._has_failed = True
            raise

    def port_type(self, dtype: DType) -> DType:
        if dtype not in self._port_types:
            self._port_types[dtype] = self.target.port_type(dtype)
        return self._port_types[dtype]

    async def load(self, plan: Plan) -> "_Graph":
        graph = _Graph(self, plan)
        with self.failing_as(BackendError, "WebNN refused to build it"):
            await self.handle.load(graph.number, plan.json(), _Weights(plan.weights), graph)
        return graph

    async def hold(self, array: Array) -> Value:
        type = TensorType(array.shape, self.port_type(array.dtype))
        if not self.target.has_tensors(type):
            return array
        tensor = Resident(self, self.number(), TensorType(array.shape, array.dtype))
        port = json.dumps(descriptor(type))
        with self.failing_as(DeviceLost, "WebNN didn't take a tensor"):
            await self.handle.write(tensor.number, port, [self.crossing(array)], tensor)
        return tensor

    async def fill(self, numbers: Sequence[int], arrays: Sequence[Array]) -> None:
        with self.failing_as(TensorLost, "WebNN has lost a tensor that only it held"):
            await self.handle.read(numbers, arrays)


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
        self._context, self._run, self._work = context, context.handle.run, plan.work

    async def run(
        self, inputs: Sequence[Value], keep: Collection[int], spent: Collection[Resident]
    ) -> list[Value]:
        firsts = {id(x): place for place, x in enumerate(inputs) if isinstance(x, Resident)}
        inputs = [  # WebNN takes no tensor twice
            x if firsts.get(id(x), place) == place else (await read([x]))[0] for place, x in enumerate(inputs)
        ]
        return await super().run(inputs, keep, spent)

    async def execute(self, crossing: Sequence[Crossing], values: Sequence[Value]) -> str | None:
        with (
            self._context.failing_as(DeviceLost, "WebNN failed while it ran"),
            timing.timed(self.number, "webnn", self._work[0][0]),
        ):
            # The browser holds the last argument until it is done, so a run that is cancelled frees nothing early.
            fault: str | None = await self._run(self.number, crossing, [self, values])
        return fault

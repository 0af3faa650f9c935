"""Python's side of an engine: the JavaScript that replays a backend's plans. `engines/engine.d.ts` is the other side.

Python numbers the plans and the tensors, and frees each when its last reference goes.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from litewebnn.backends.plan import Plan
from litewebnn.browser import scripts
from litewebnn.errors import RangeError
from litewebnn.graph import Array, DType, TensorType
from litewebnn.io.flattening import as_bytes as as_bytes
from litewebnn.io.resident import Resident, Value, is_zeros, to_host


class Engine(ABC):
    def __init__(self, handle: Any):
        self.handle, self.free, self._numbers = scripts.guarded(handle), handle.free, count()
        self.run = self.by_addresses("run")

    def by_addresses(self, method: str) -> Any:
        """A method of the handle that takes a plan and then values, as `addresses` spells them."""
        return scripts.load("engines/lists.js").byAddresses(self.handle, method, np.empty(1, np.uint8))

    def number(self) -> int:
        return next(self._numbers)

    def port_type(self, dtype: DType) -> DType:
        """The type in which the device takes and gives a tensor."""
        return dtype

    def blank(self, type: TensorType | Resident) -> Array:
        return np.empty(type.shape, self.port_type(type.dtype))

    def crossing(self, array: Array) -> Array:
        return as_bytes(array.astype(self.port_type(array.dtype), copy=False))

    async def read(self, tensors: Sequence[Resident]) -> list[Array]:
        arrays = [*map(self.blank, tensors)]
        await self.fill([x.number for x in tensors], [*map(as_bytes, arrays)])
        return [array.astype(x.dtype, copy=False) for array, x in zip(arrays, tensors)]

    @abstractmethod
    async def fill(self, numbers: Sequence[int], arrays: Sequence[Array]) -> None:
        """Copy resident tensors into arrays of bytes."""


def addresses(values: Sequence[Value | None]) -> str:
    """A run's values as JSON: a resident tensor's number, a contiguous array's address and size, or null for zeros.

    The caller must hold the arrays until the run has ended. To lend them to JavaScript takes four times as long.
    """
    items = []
    for x in values:
        if isinstance(x, Resident):
            items.append(str(x.number))
        else:
            items.append("null" if x is None else f"[{x.__array_interface__['data'][0]},{x.nbytes}]")
    return f"[{','.join(items)}]"


class Loaded(ABC):
    """An engine's executable."""

    in_place: Mapping[int, int] = {}
    """The outputs that can take the place of an input, with that input."""

    def __init__(self, engine: Engine, plan: Plan, size: int):
        self.engine, self.number, self.size = engine, engine.number(), size
        self._types = plan.outputs

    def __del__(self) -> None:
        self.engine.free(self.number)

    async def run(
        self, inputs: Sequence[Value], keep: Collection[int], donated: Collection[int]
    ) -> list[Value]:
        engine = self.engine
        inputs = await to_host(inputs, but_for=engine)
        outputs = [
            self._kept(place, inputs, donated) if place in keep else engine.blank(own)
            for place, own in enumerate(self._types)
        ]
        values = [*map(self._sent, inputs), *outputs]
        if fault := await self.execute(addresses(values), values):
            raise RangeError(fault)
        return [
            y if y.dtype == own.dtype else np.asarray(y, own.dtype) for y, own in zip(outputs, self._types)
        ]

    def _sent(self, x: Value) -> Value | None:
        """An input as the engine reads it."""
        if isinstance(x, Resident):
            return x
        if x.flags.c_contiguous and x.dtype == self.engine.port_type(x.dtype):
            return x
        return None if is_zeros(x) else self.engine.crossing(x)

    def _kept(self, place: int, inputs: Sequence[Value], donated: Collection[int]) -> Resident:
        source = self.in_place.get(place, -1)
        if source in donated and isinstance(old := inputs[source], Resident):
            return old
        return Resident(self.engine, self.engine.number(), self._types[place])

    @abstractmethod
    async def execute(self, crossing: str, values: Sequence[Value | None]) -> str | None:
        """Run on inputs and outputs whose `addresses` are `crossing`. Give the words of a check that failed."""

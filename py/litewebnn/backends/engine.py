"""Python's side of an engine: the JavaScript that replays a backend's plans. `engines/engine.d.ts` is the other side.

Python numbers the plans and the tensors, and frees each when its last reference goes.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate, count
from typing import Any

import numpy as np

from litewebnn.backends.plan import Plan
from litewebnn.browser import scripts
from litewebnn.errors import RangeError
from litewebnn.graph import Array, DType, TensorType
from litewebnn.io.flattening import as_bytes as as_bytes
from litewebnn.io.resident import Resident, Value, is_zeros, to_host

Crossing = Array | int | None
"""Bytes to copy, the number of a resident tensor, or None for zeros."""
_MOST_STAGED = 64 << 10


class Engine(ABC):
    def __init__(self, handle: Any):
        self.handle, self.free, self._numbers = scripts.guarded(handle), handle.free, count()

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


class _StagingBuffer:
    """Memory for a small plan's inputs and outputs, which the engine knows. Lending arrays costs more."""

    def __init__(self, engine: Engine, plan: Plan):
        types = [TensorType(shape, engine.port_type(dtype)) for shape, dtype in (*plan.inputs, *plan.outputs)]
        starts = [*accumulate((type.nbytes + -type.nbytes % 16 for type in types), initial=0)]
        spans = [(start, start + type.nbytes) for start, type in zip(starts, types)]
        memory = np.empty(starts[-1], np.uint8)
        places = [
            memory[slice(*span)].view(dtype).reshape(shape) for span, (shape, dtype) in zip(spans, types)
        ]
        self.inputs = places[: len(plan.inputs)]
        self.outputs = [*zip(places[len(plan.inputs) :], (type.dtype for type in plan.outputs))]
        self.handle = scripts.load("engines/lists.js").pin(memory, json.dumps(spans))
        self.is_free = True
        """Whether the buffer can be reused. After a cancelled run it can't, since late results may still land in it."""

    def __del__(self) -> None:
        self.handle.release()


class Loaded(ABC):
    """An engine's executable."""

    in_place: Mapping[int, int] = {}
    """The outputs that can take the place of an input, with that input."""

    def __init__(self, engine: Engine, plan: Plan, size: int):
        self.engine, self.number, self.size = engine, engine.number(), size
        self._types = plan.outputs
        is_small = sum(type.nbytes for type in (*plan.inputs, *plan.outputs)) <= _MOST_STAGED
        self._staging = _StagingBuffer(engine, plan) if is_small else None

    def __del__(self) -> None:
        self.engine.free(self.number)

    async def run(
        self, inputs: Sequence[Value], keep: Collection[int], donated: Collection[int]
    ) -> list[Value]:
        engine, staging = self.engine, self._staging
        if staging and staging.is_free and not keep and Resident not in map(type, inputs):
            for place, x in zip(staging.inputs, inputs):
                place[...] = x
            staging.is_free = False
            fault = await self.execute(staging.handle, ())
            staging.is_free = True
            if fault:
                raise RangeError(fault)
            return [place.astype(dtype) for place, dtype in staging.outputs]

        inputs = await to_host(inputs, but_for=engine)
        outputs = [
            self._kept(place, inputs, donated) if place in keep else engine.blank(own)
            for place, own in enumerate(self._types)
        ]
        crossing: list[Crossing] = [
            x.number if isinstance(x, Resident) else None if is_zeros(x) else engine.crossing(x)
            for x in inputs
        ]
        crossing += [y.number if isinstance(y, Resident) else as_bytes(y) for y in outputs]
        if fault := await self.execute(crossing, [*inputs, *outputs]):
            raise RangeError(fault)
        return [
            y if isinstance(y, Resident) else y.astype(own.dtype, copy=False)
            for y, own in zip(outputs, self._types)
        ]

    def _kept(self, place: int, inputs: Sequence[Value], donated: Collection[int]) -> Resident:
        source = self.in_place.get(place, -1)
        if source in donated and isinstance(old := inputs[source], Resident):
            return old
        return Resident(self.engine, self.engine.number(), self._types[place])

    @abstractmethod
    async def execute(self, crossing: Sequence[Crossing], values: Sequence[Value]) -> str | None:
        """Run on the inputs and then the outputs, which cross as `crossing`. Give the words of a check that failed."""

"""A compiled graph whose last outputs are the last inputs of its next run, as a training step's are."""

from collections.abc import Sequence

import numpy as np

from litewebnn.graph import Array, Graph, TensorType
from litewebnn.runtime.compiler import Settings, compile_graph
from litewebnn.runtime.report import Report
from litewebnn.runtime.schedule import Schedule


class Loop:
    """Carries the state as arrays. A run leaves it as it is, until `advance`."""

    def __init__(self, schedule: Schedule, types: Sequence[TensorType]):
        self._schedule, self._types = schedule, types
        self._state = self._next = list[Array]()

    def write(self, state: Sequence[Array]) -> None:
        self._state = list(state)

    async def read(self) -> list[Array]:
        return self._state

    async def run(self, inputs: Sequence[Array]) -> list[Array]:
        """The outputs before the state."""
        outputs = await self._schedule.run([*inputs, *self._state])
        self._next = outputs[-len(self._types) :]
        return outputs[: -len(self._types)]

    def advance(self) -> None:
        self._state = self._next


class DeviceLoop(Loop):
    """Leaves the state on a WebNN device, in two sets of tensors that trade places."""

    def __init__(self, schedule: Schedule, types: Sequence[TensorType]):
        super().__init__(schedule, types)
        assert schedule.keeper
        self._device, self._graph = schedule.keeper

    def write(self, state: Sequence[Array]) -> None:
        self._device.write_carried(self._graph, state)

    async def read(self) -> list[Array]:
        state = [np.empty(*type) for type in self._types]
        await self._device.read_carried(self._graph, state)
        return state

    async def run(self, inputs: Sequence[Array]) -> list[Array]:
        return await self._schedule.run(inputs)

    def advance(self) -> None:
        self._device.advance(self._graph)


async def compile_loop(
    graph: Graph, settings: Settings, carried: int, losses: Sequence[str]
) -> tuple[Loop, Report]:
    schedule, report = await compile_graph(graph, settings, carried, losses)
    types = [x.type for x in graph.inputs[-carried:]]
    return (DeviceLoop if schedule.keeper else Loop)(schedule, types), report

"""A compiled graph: its segments, ready to run in turn."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from litewebnn.backends import executor, timing
from litewebnn.backends.webnn.device import Device
from litewebnn.backends.webnn.plan import make_plan
from litewebnn.graph import Array, Graph, Operand
from litewebnn.runtime.program import Run
from litewebnn.runtime.segments import Segment


class Step(NamedTuple):
    """A segment at work, and the slots of the arrays that it takes and gives."""

    run: Run
    inputs: list[int]
    outputs: list[int]


class Schedule(NamedTuple):
    """Holds slots, not operands, so that the weights which the browser has copied can be freed."""

    steps: list[Step]
    constants: dict[int, Array]
    outputs: list[int]
    from_device: set[int]
    keeper: tuple[Device, int] | None = None
    """The device and the graph on it that keep the carried tensors. A run then neither takes nor gives those."""

    async def run(self, arrays: Sequence[Array]) -> list[Array]:
        """The outputs, each in memory of its own."""
        values = self.constants | dict(enumerate(arrays))
        for step in self.steps:
            values.update(zip(step.outputs, await step.run([values[slot] for slot in step.inputs])))
        return [
            values[slot]
            if slot in self.from_device and slot not in self.outputs[:i]
            else np.array(values[slot], order="C")
            for i, slot in enumerate(self.outputs)
        ]


async def assemble(
    graph: Graph, segments: Sequence[Segment], device: Device | None = None, carried: int = 0
) -> Schedule:
    """Build the WebNN segments on `device`. A tensor that only they use never leaves it.

    The last `carried` outputs are the next run's last inputs. If one WebNN segment is all, they stay there too.
    """
    stays = carried and [segment.backend for segment in segments] == ["webnn"]
    pairs = [*zip(graph.inputs[-carried:], graph.outputs[-carried:])] if stays else []
    outputs = graph.outputs[: len(graph.outputs) - len(pairs)]
    passed = dict.fromkeys(
        [*graph.inputs, *(x for segment in segments for x in segment.graph.outputs), *graph.outputs]
    )
    slots = {operand: slot for slot, operand in enumerate(passed)}
    wanted = {*outputs, *(x for backend, part in segments if backend == "numpy" for x in part.inputs)}

    def slots_of(operands: Iterable[Operand]) -> list[int]:
        return [slots[operand] for operand in operands]

    steps = []
    on_device = {x for x, _ in pairs}
    from_device: set[int] = set()
    for backend, part in segments:
        if backend == "numpy":
            steps.append(Step(_on_numpy(part), slots_of(part.inputs), slots_of(part.outputs)))
            continue
        assert device
        written = [x for x in part.inputs if x not in on_device]
        read = [x for x in part.outputs if x in wanted]
        number = await device.build(
            make_plan(part, lambda x: f"tensor{slots[x]}", {*written, *read}, pairs, device.target.port_type)
        )
        steps.append(
            Step(
                _on_webnn(device, number, read, f"segment {len(steps) + 1}, of {len(part.nodes)} nodes"),
                slots_of(written),
                slots_of(read),
            )
        )
        on_device.update(part.inputs, part.outputs)
        from_device.update(slots_of(read))
    constants = {slots[x]: x.data for x in outputs if x.data is not None}
    return Schedule(
        steps, constants, slots_of(outputs), from_device, (device, number) if device and pairs else None
    )


def _on_numpy(graph: Graph) -> Run:
    compute = executor.prepare(graph)

    async def run(arrays: Sequence[Array]) -> list[Array]:
        return compute(arrays)

    return run


def _on_webnn(device: Device, number: int, outputs: Sequence[Operand], name: str) -> Run:
    types, port_type = [operand.type for operand in outputs], device.target.port_type

    async def run(arrays: Sequence[Array]) -> list[Array]:
        results = [np.empty(shape, port_type(dtype)) for shape, dtype in types]
        with timing.timed("webnn", name):
            await device.run(number, [x.astype(port_type(x.dtype), copy=False) for x in arrays], results)
        return [y.astype(dtype, copy=False) for y, (_, dtype) in zip(results, types)]

    return run

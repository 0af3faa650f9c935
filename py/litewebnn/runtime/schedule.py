"""Executables made of others: segments that run in turn, and a loop that Python turns."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from litewebnn.backends.protocol import Device, Executable
from litewebnn.graph import Graph
from litewebnn.io.resident import Resident, Value, read, to_host
from litewebnn.passes import memory
from litewebnn.runtime.waiting import Pauses


class Segment(NamedTuple):
    """A part of a graph, ready to run. What passes between segments of one `side` stays on its device."""

    graph: Graph
    executable: Executable
    side: Hashable


class _Step(NamedTuple):
    """A segment, with the slots of the values that it takes and gives, and of those that nothing later needs."""

    executable: Executable
    inputs: list[int]
    outputs: list[int]
    done: list[int]


class Schedule:
    """It holds numbered slots, not operands, so that the lowered graph can go."""

    def __init__(self, graph: Graph, segments: Sequence[Segment]):
        passed = [
            *graph.inputs,
            *(x for part, *_ in segments for x in (*part.inputs, *part.outputs)),
            *graph.outputs,
        ]
        slots = {operand: slot for slot, operand in enumerate(dict.fromkeys(passed))}
        ends = [([slots[x] for x in part.inputs], [slots[y] for y in part.outputs]) for part, *_ in segments]
        self.outputs = [slots[y] for y in graph.outputs]
        done = memory.last_uses([*(inputs + outputs for inputs, outputs in ends), self.outputs])
        self.steps = [
            _Step(segment.executable, *own, last) for segment, own, last in zip(segments, ends, done)
        ]
        self.constants = {slot: x.evaluate() for x, slot in slots.items() if x.is_constant}
        sides = {y: side for part, _, side in segments for y in part.outputs}
        leaving = {
            *graph.outputs,
            *(x for part, _, side in segments for x in part.inputs if sides.get(x) != side),
        }
        self._staying = {slots[y] for y in sides if y not in leaving}
        # Constants, inputs and repeats among the outputs need copies.
        firsts = {y: place for place, y in reversed([*enumerate(graph.outputs)]) if y in sides}
        self._borrowed = {*range(len(graph.outputs))} - {*firsts.values()}
        self.size = sum(segment.executable.size for segment in segments)

    async def run(
        self, inputs: Sequence[Value], keep: Collection[int], donated: Collection[Resident]
    ) -> list[Value]:
        values: dict[int, Value] = {**self.constants, **dict(enumerate(inputs))}
        staying = self._staying.union(self.outputs[place] for place in keep) if keep else self._staying
        for step in self.steps:
            # Only the last step may overwrite: nothing can fail after it, and nothing reads what it overwrote.
            is_last = step is self.steps[-1] and donated
            results = await step.executable.run(
                [values[slot] for slot in step.inputs],
                {place for place, slot in enumerate(step.outputs) if slot in staying},
                {*donated} - self._handed_on(values) if is_last else (),
            )
            values.update(zip(step.outputs, results))
            for slot in step.done:
                del values[slot]
        outputs = [values[slot] for slot in self.outputs]
        if self._borrowed or keep:
            outputs = await own(outputs, keep, self._borrowed)
        return outputs

    def _handed_on(self, values: dict[int, Value]) -> set[Resident]:
        return {x for slot in self.outputs if isinstance(x := values.get(slot), Resident)}


async def own(values: Sequence[Value], keep: Collection[int], borrowed: Collection[int] = ()) -> list[Value]:
    """The values as a run gives them: arrays but for those to `keep`, and copies of the `borrowed` arrays."""
    results = [
        np.array(x, order="C") if place in borrowed and not isinstance(x, Resident) else x
        for place, x in enumerate(values)
    ]
    wanted = [place for place, x in enumerate(values) if isinstance(x, Resident) and place not in keep]
    for place, array in zip(wanted, await to_host([values[place] for place in wanted])):
        results[place] = array
    return results


class Turns:
    """A loop that no engine runs whole. Its state stays on `device`, and only its flag comes back in each turn."""

    def __init__(self, body: Executable, device: Device, state_count: int, wanted: Sequence[int]):
        self._body, self._device, self._count, self._wanted = body, device, state_count, wanted
        self.size = body.size

    async def run(
        self, inputs: Sequence[Value], keep: Collection[int], donated: Collection[Resident]
    ) -> list[Value]:
        state, pauses = [*inputs[: self._count]], Pauses()
        fixed = [
            x if isinstance(x, Resident) or x.dtype == object else await self._device.hold(x)
            for x in inputs[self._count :]
        ]
        while (await read(state[:1]))[0]:
            await pauses.pause()
            state = await self._body.run([*state, *fixed], range(1, self._count), ())
        return await own([state[place] for place in self._wanted], keep, range(len(self._wanted)))

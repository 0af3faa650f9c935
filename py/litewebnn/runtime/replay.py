"""Runs a loaded schedule. It decides nothing: `webnn_bridge/export/replay.js` does the same for an export."""

from collections.abc import Collection, Coroutine, Sequence
from typing import Any

import numpy as np

from litewebnn.backends.protocol import Callee, Device, Executable, Taker
from litewebnn.graph import Array
from litewebnn.io.resident import Resident, Value, read, to_host
from litewebnn.runtime.schedule import Schedule, Step
from litewebnn.runtime.waiting import Pauses


class Replay:
    """A schedule with its constants, and with the device and the executable of each plan."""

    def __init__(
        self,
        schedule: Schedule,
        constants: Sequence[Array],
        devices: Sequence[Device],
        executables: Sequence[Executable],
    ):
        self._schedule, self._constants = schedule, constants
        self._devices, self._executables = devices, executables
        self.size = sum(executable.size for executable in executables)
        only = executables[0] if len(executables) == 1 else None
        self.take = only.take if isinstance(only, Taker) else None
        """What copies an input straight to where a run reads it, if anything does."""
        self._only_step = schedule["steps"][0] if schedule["is_one_plan"] else None
        """The step of a schedule that is just one plan. A tiny model's run would spend a tenth of its time on slots."""

    def run(
        self, inputs: Sequence[Value], keep: Collection[int] = (), donated: Collection[int] = ()
    ) -> Coroutine[Any, Any, list[Value]]:
        """`keep` has further outputs to leave on their device, and `donated` the inputs that nothing else holds."""
        if (step := self._only_step) and not keep and not donated:
            return self._executables[0].run([inputs[slot] for slot in step["inputs"]], {*step["kept"]}, ())
        return self._replay(self._schedule, inputs, keep, donated)

    def as_callee(self) -> Callee | None:
        return Callee(self._executables[0], self._only_step["inputs"]) if self._only_step else None

    async def _replay(
        self, schedule: Schedule, inputs: Sequence[Value], keep: Collection[int], donated: Collection[int]
    ) -> list[Value]:
        slots = dict(enumerate(inputs))
        for slot, number in schedule["constants"]:
            slots[slot] = self._constants[number]
        for step in schedule["steps"]:
            given = [*map(slots.__getitem__, step["inputs"])]
            if "body" in step:
                results = await self._loop(step, given)
            else:
                kept = {*step["kept"]}
                if keep:
                    wanted = {schedule["outputs"][place] for place in keep}
                    kept.update(place for place, slot in enumerate(step["outputs"]) if slot in wanted)
                spare = (
                    {place for place in step["donated"] if step["inputs"][place] in donated}
                    if donated
                    else ()
                )
                results = await self._executables[step["plan"]].run(given, kept, spare)
            slots.update(zip(step["outputs"], results))
            for slot in step["done"]:
                del slots[slot]
        outputs = [*map(slots.__getitem__, schedule["outputs"])]
        if schedule["copies"]:
            await _hand_over(outputs, {*schedule["kept"], *keep}, schedule["copies"])
        return outputs

    async def _loop(self, step: Step, inputs: list[Value]) -> list[Value]:
        for place, plan, _ in step["holds"]:
            if not isinstance(x := inputs[place], Resident) and x.dtype != object:
                inputs[place] = await self._devices[plan].hold(x)
        count, pauses = len(step["outputs"]), Pauses()
        state, fixed = inputs[:count], inputs[count:]
        while (await read(state[:1]))[0]:
            await pauses.pause()
            state = await self._replay(step["body"], [*state, *fixed], (), ())
        return state


async def _hand_over(outputs: list[Value], kept: Collection[int], copies: Sequence[int]) -> None:
    """Copy the arrays that something else may hold, and read back the resident tensors that aren't to be kept."""
    for place in copies:
        if not isinstance(outputs[place], Resident):
            outputs[place] = np.array(outputs[place], order="C")
    wanted = [place for place, y in enumerate(outputs) if isinstance(y, Resident) and place not in kept]
    for place, array in zip(wanted, await to_host([outputs[place] for place in wanted])):
        outputs[place] = array

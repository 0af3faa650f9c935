"""A schedule is JSON: numbered slots, and the steps between them. All that a run does is decided as it is written.

`replay.py` runs one in Python, and `webnn_bridge/export/replay.js` in an export.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import count
from typing import NamedTuple, TypedDict

from litewebnn.backends.plan import Plan
from litewebnn.backends.protocol import Backend
from litewebnn.graph import Graph, Operand
from litewebnn.passes import memory


class Step(TypedDict, total=False):
    """A step runs a `plan`, or loops over a `body`. A plan of the last backend calls the host's own library.

    A loop takes its state, whose first is a flag, and then its fixed inputs. It gives its last state. A branch is a
    loop of at most one iteration.
    """

    inputs: list[int]
    outputs: list[int]
    done: list[int]
    """The slots that no later step needs."""
    plan: int
    kept: list[int]
    """The places of the outputs that stay on the device."""
    donated: list[int]
    """The places of the inputs that the plan may overwrite, if the run holds the only reference to them."""
    body: "Schedule"
    holds: list[tuple[int, int, int]]
    """The fixed inputs that go to a device before the loop: the place of each, and a plan and a port that read it."""


class Schedule(TypedDict):
    """The inputs are in the first slots."""

    constants: list[tuple[int, int]]
    """A slot, and the number of its constant."""
    steps: list[Step]
    outputs: list[int]
    kept: list[int]
    """The places of the outputs that may stay on their device."""
    copies: list[int]
    """The places of the outputs that need memory of their own, since something else may hold their value."""
    is_one_plan: bool
    """Whether its one step is a plan that takes only inputs, and gives just the outputs."""


class Usage(NamedTuple):
    """How the caller runs a graph."""

    kept: Collection[int] = ()
    """The places of the outputs that should stay on their device."""
    donated: Collection[int] = ()
    """The places of the inputs that a run which succeeds may overwrite."""
    repeats: bool = False
    """Whether the graph runs in each iteration of a loop."""
    is_inner: bool = False
    """Whether the outputs only go on to other graphs. Those change no array, so an input can pass with no copy."""


class Planned(NamedTuple):
    backend: Backend
    plan: Plan
    graph: Graph


class Tables(NamedTuple):
    """What the numbers in a schedule, and in the bodies of its loops, stand for."""

    plans: list[Planned]
    constants: list[Operand]


class ScheduleWriter:
    """Gathers steps in the order that they run, and at the end decides what becomes of each slot."""

    def __init__(self, input_count: int, tables: Tables):
        self.inputs, self._slots, self._tables = range(input_count), count(input_count), tables
        self._steps: list[Step] = []
        self._constants: list[tuple[int, int]] = []
        self._readers: dict[int, list[tuple[int, int]]] = defaultdict(list)
        """For each slot, the plans that read it, each with its port."""

    def body_writer(self, input_count: int) -> "ScheduleWriter":
        return ScheduleWriter(input_count, self._tables)

    def add_constant(self, operand: Operand) -> int:
        self._constants.append((slot := next(self._slots), len(self._tables.constants)))
        self._tables.constants.append(operand)
        return slot

    def add_plan(self, planned: Planned, inputs: Sequence[int]) -> list[int]:
        number = len(self._tables.plans)
        self._tables.plans.append(planned)
        for port, slot in enumerate(inputs):
            self._readers[slot].append((number, port))
        return self._add(Step(plan=number, donated=[]), inputs, len(planned.graph.outputs))

    def add_loop(self, body: "ScheduleWriter", results: Sequence[int], inputs: Sequence[int]) -> list[int]:
        """`results` are the body's slots of the next state. Only its flag comes back from the devices."""
        for place, slot in enumerate(inputs):
            self._readers[slot] += body._readers[place]
        fixed = range(len(results), len(inputs))
        holds = [(place, *body._readers[place][0]) for place in fixed if body._readers[place]]
        schedule = body.finish(results, Usage(kept=range(1, len(results)), is_inner=True))
        return self._add(Step(body=schedule, holds=holds), inputs, len(results))

    def _add(self, step: Step, inputs: Sequence[int], output_count: int) -> list[int]:
        step["inputs"], step["outputs"] = [*inputs], [next(self._slots) for _ in range(output_count)]
        self._steps.append(step)
        return step["outputs"]

    def finish(self, outputs: Sequence[int], usage: Usage) -> Schedule:
        steps, leaving, staying = self._steps, {*outputs}, {outputs[place] for place in usage.kept}
        touched = [*(step["inputs"] + step["outputs"] for step in steps), outputs]
        fresh: set[int] = set()
        for step, done in zip(steps, memory.last_uses(touched)):
            step["done"] = done
            if "plan" in step:
                fresh.update(step["outputs"])
                step["kept"] = [
                    place
                    for place, slot in enumerate(step["outputs"])
                    if slot in staying or (slot not in leaving and self._stays(slot, step["plan"]))
                ]
        # Only the last step may overwrite an input: nothing can fail after it, and nothing reads what it overwrote.
        # A loop may give any of its inputs back as it is, so those may be in another slot too.
        if steps and "plan" in steps[-1]:
            looped = {slot for step in steps if "body" in step for slot in step["inputs"]}
            spare, counts = {*usage.donated} - leaving - looped, Counter(inputs := steps[-1]["inputs"])
            steps[-1]["donated"] = [
                place for place, slot in enumerate(inputs) if slot in spare and counts[slot] == 1
            ]
        firsts = {slot: place for place, slot in reversed([*enumerate(outputs)]) if slot in fresh}
        made = {slot for step in steps for slot in step["outputs"]}
        copies = [
            place
            for place, slot in enumerate(outputs)
            if firsts.get(slot) != place and (slot in made or not usage.is_inner)
        ]
        plans_outputs = [step["outputs"] if "plan" in step else None for step in steps]
        return Schedule(
            constants=self._constants,
            steps=steps,
            outputs=[*outputs],
            kept=sorted(usage.kept),
            copies=copies,
            is_one_plan=plans_outputs == [[*outputs]] and not self._constants,
        )

    def _stays(self, slot: int, maker: int) -> bool:
        """Whether just the backend that makes a value reads it."""
        plans = self._tables.plans
        return {plans[reader].backend for reader, _ in self._readers[slot]} == {plans[maker].backend}

"""A route is one way to run all of an export with no Python. `webnn_bridge/route.js` describes it, and replays it."""

import json
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from litewebnn import passes
from litewebnn.backends.plan import descriptor
from litewebnn.backends.protocol import Backend, Executable, Options
from litewebnn.errors import BackendError
from litewebnn.export.entries import Entry
from litewebnn.export.sources import Sources
from litewebnn.export.weights import ENGINES, Weights
from litewebnn.graph import Array, Graph, Operand, TensorType, constant
from litewebnn.io.resident import LEAST_RESIDENT, is_zeros
from litewebnn.runtime.compiler import place
from litewebnn.runtime.forecast import Imagined, Planned
from litewebnn.runtime.report import Ledger
from litewebnn.runtime.schedule import Schedule
from litewebnn.runtime.settings import Settings
from litewebnn.runtime.waiting import at_once


class _Step(NamedTuple):
    planned: Planned
    inputs: Sequence[int]
    outputs: Sequence[int]


class _Flat(NamedTuple):
    """Steps between numbered slots."""

    inputs: dict[Hashable, int]
    outputs: dict[Hashable, int]
    constants: dict[int, Operand]
    steps: list[_Step]


class Route:
    """`targets` has each backend that it may use, in order, with what to lower for."""

    def __init__(self, targets: dict[Backend, Any], sources: Sources):
        self._backends = tuple(Imagined(backend, target) for backend, target in targets.items())
        self._weights = Weights(targets, sources)
        self._plans: dict[str, int] = {}
        self._state: dict[Hashable, int] = {}
        self._firsts: list[dict[str, Any] | None] = []
        self._flats: dict[Hashable, _Flat] = {}
        self._entries: list[dict[str, Any] | None] = []
        self.reasons: list[str | None] = []
        """For each entry, why this route can't run it."""
        self.engines: set[str] = set()

    def add(self, entry: Entry) -> None:
        try:
            data, reason = self._entry(entry), None
        except BackendError as error:
            data, reason = None, str(error)
        self._entries.append(data)
        self.reasons.append(reason)

    def data(self) -> dict[str, Any]:
        plans = [*map(json.loads, self._plans)]
        return {"entries": self._entries, "plans": plans, "state": self._firsts, **self._weights.data()}

    @property
    def sources(self) -> set[int]:
        return self._weights.used

    def _entry(self, entry: Entry) -> dict[str, Any]:
        variables = {
            key: self._variable(key, first) for key, first in entry.state.items()
        }  # alike in all routes
        if not (whole := entry.whole):
            raise BackendError("the shapes in it depend on values, or change as it runs")
        if (key := (frozenset(whole.inputs), frozenset(whole.outputs))) not in self._flats:
            self._flats[key] = self._compiled(whole.graph, whole.inputs, whole.outputs)
        flat = self._flats[key]
        reads = {flat.inputs[key]: variable for key, variable in variables.items()}
        writes = [(flat.outputs[key], self._state[target]) for key, target in entry.writes.items()]
        outputs = [flat.outputs[key] for key, _ in entry.outputs]
        uses = Counter(
            [*outputs, *(slot for slot, _ in writes), *(slot for step in flat.steps for slot in step.inputs)]
        )
        staying = {slot: variable for slot, variable in writes if uses[slot] == 1}
        donated = {variable: slot for slot, variable in reads.items() if uses[slot] == 1}
        return {
            "inputs": [flat.inputs[key] for key in entry.inputs],
            "outputs": outputs,
            "reads": [*reads.items()],
            "writes": writes,
            "constants": [(slot, self._weights.stored(x)) for slot, x in flat.constants.items()],
            "steps": [
                self._step(step, staying, donated if step is flat.steps[-1] else {}) for step in flat.steps
            ],
        }

    def _step(self, step: _Step, staying: dict[int, int], donated: dict[int, int]) -> dict[str, Any]:
        """A large variable stays in its engine. The last step may update it in place, since nothing can fail later."""
        backend, plan = step.planned.backend, step.planned.plan
        kept = [
            place
            for place, slot in enumerate(step.outputs)
            if slot in staying and plan.outputs[place].nbytes >= LEAST_RESIDENT
        ]
        sources = plan.body.get("inPlace") or [None] * len(plan.outputs)
        in_place = [
            place
            for place in kept
            if sources[place] is not None
            and step.inputs[sources[place]] == donated.get(staying[step.outputs[place]])
        ]
        data = {
            "engine": ENGINES[backend],
            "weights": [self._weights.number(backend, x) for x in plan.weights],
            **plan.data(),
        }
        self.engines.add(ENGINES[backend])
        number = self._plans.setdefault(json.dumps(data), len(self._plans))
        return {
            "plan": number,
            "inputs": step.inputs,
            "outputs": step.outputs,
            "kept": kept,
            "inPlace": in_place,
        }

    def _variable(self, key: Hashable, first: Array) -> int:
        if key not in self._state and first.dtype.kind in "biuf":
            self._state[key] = len(self._firsts)
            type = descriptor(TensorType(first.shape, first.dtype))
            self._firsts.append(
                type if is_zeros(first) or not first.any() else self._weights.stored(constant(first))
            )
        return self._state.get(key, -1)

    def _compiled(self, graph: Graph, inputs: Sequence[Hashable], outputs: Sequence[Hashable]) -> _Flat:
        if odd := next((x for x in (*graph.inputs, *graph.outputs) if x.dtype.kind not in "biuf"), None):
            raise BackendError(f"it keeps a table or strings ({odd.type})")
        # A device is named, so that only loops are passed over: the visitor may ask for any.
        settings = Settings(self._backends, Options(device="gpu"), by_cost=True)
        executable = at_once(place(passes.simplify(graph), settings, Ledger()))
        slots = count(len(inputs))
        flat = _Flat({key: slot for slot, key in enumerate(inputs)}, {}, {}, [])
        flat.outputs.update(zip(outputs, _flattened(executable, range(len(inputs)), slots, flat)))
        return flat


def _flattened(executable: Executable, inputs: Sequence[int], slots: Iterator[int], flat: _Flat) -> list[int]:
    """Add its steps, and give the slots of its outputs."""
    if isinstance(executable, Planned):
        flat.steps.append(_Step(executable, [*inputs], [next(slots) for _ in executable.plan.outputs]))
        return [*flat.steps[-1].outputs]
    if not isinstance(executable, Schedule):
        raise BackendError("it has a loop that only Python can turn")
    own = dict(enumerate(inputs)) | {slot: next(slots) for slot in executable.constants}
    flat.constants.update((own[slot], constant(array)) for slot, array in executable.constants.items())
    for step in executable.steps:
        own.update(
            zip(step.outputs, _flattened(step.executable, [own[slot] for slot in step.inputs], slots, flat))
        )
    return [own[slot] for slot in executable.outputs]

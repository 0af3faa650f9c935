"""A route runs an export's entries on some backends, with no Python. `webnn_bridge/export/route.js` loads one."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from litewebnn import passes
from litewebnn.backends.plan import descriptor
from litewebnn.backends.protocol import Backend, Options
from litewebnn.errors import BackendError
from litewebnn.export.sources import Sources
from litewebnn.export.weights import ENGINES, Weights
from litewebnn.graph import Array, Graph, Operand, TensorType, constant
from litewebnn.io.resident import is_zeros
from litewebnn.runtime.costs import THRESHOLDS
from litewebnn.runtime.placement import Offer, place
from litewebnn.runtime.program import Key, Stage
from litewebnn.runtime.runner import usage_of
from litewebnn.runtime.schedule import Planned
from litewebnn.runtime.settings import Settings


class Route:
    """`targets` has each backend that the route may use, in order, with what to lower for.

    `variables` has the first value of each. All routes number them alike, so that one can go on from another's state.
    If it `is_lazy`, each entry but the first is compiled only when it first runs.
    """

    def __init__(
        self,
        targets: dict[Backend, Any],
        variables: Mapping[Key, Array],
        sources: Sources,
        is_lazy: bool = False,
    ):
        self._offers = [Offer(backend, target) for backend, target in targets.items()]
        # A device is named, so that only loops are passed over: the visitor may ask for any.
        self._settings = Settings(tuple(targets), Options(device="gpu"), by_cost=True)
        self._weights, self._variables = Weights(targets, sources), variables
        self._is_lazy = is_lazy
        self._plans: dict[str, int] = {}
        self._schedules: list[dict[str, Any]] = []
        self._placed: dict[Hashable, tuple[int, Graph]] = {}
        self._entries: list[dict[str, Any] | None] = []
        self.reasons: list[str | None] = []
        """For each entry, why this route can't run it."""
        self.lead, self.engines = ENGINES[next(iter(targets))], set[str]()
        """The engine that the route goes by, and all those that it uses."""

    def add(self, stage: Stage | None) -> None:
        """Add an entry: a program as one stage, if it can be one."""
        try:
            data, reason = self._entry(stage), None
        except BackendError as error:
            data, reason = None, str(error)
        self._entries.append(data)
        self.reasons.append(reason)

    def data(self) -> dict[str, Any]:
        return {
            "entries": self._entries,
            "schedules": self._schedules,
            "plans": [*map(json.loads, self._plans)],
            "is_lazy": self._is_lazy,
            "variables": [*map(self._first_value, self._variables.values())],
            **self._weights.data(),
        }

    @property
    def sources(self) -> set[int]:
        return self._weights.used

    def _entry(self, stage: Stage | None) -> dict[str, Any]:
        """A schedule's number, and the places of the entry's ends among its own."""
        if not stage:
            raise BackendError("the shapes in it depend on values, or change as it runs")
        graph = stage.graph
        if odd := next((x for x in (*graph.inputs, *graph.outputs) if x.dtype.kind not in "biuf"), None):
            raise BackendError(f"it keeps a table or strings ({odd.type})")
        read = zip(reversed(stage.reads), reversed(graph.inputs))
        if any(x.shape != self._variables[key].shape for key, x in read):
            raise BackendError("it carries another shape than another signature does under that name")
        # The main program is mostly a signature too, with its ends in another order.
        ends = (
            frozenset(graph.inputs),
            frozenset(Counter(stage.results).items()),
            frozenset(stage.written.items()),
        )
        if ends not in self._placed:
            self._schedules.append(self._schedule(stage))
            self._placed[ends] = len(self._schedules) - 1, graph
        number, placed = self._placed[ends]
        inputs, outputs = _places(graph.inputs, placed.inputs), _places(graph.outputs, placed.outputs)
        arguments, results = len(inputs) - len(stage.reads), len(stage.results)
        numbers = {key: i for i, key in enumerate(self._variables)}
        return {
            "schedule": number,
            "inputs": inputs[:arguments],
            "outputs": outputs[:results],
            "reads": [(place, numbers[key]) for place, key in zip(inputs[arguments:], stage.reads)],
            "writes": [(place, numbers[key]) for place, key in zip(outputs[results:], stage.writes)],
        }

    def _schedule(self, stage: Stage) -> dict[str, Any]:
        # A small carried state comes back after each run, so that the next route can go on if the device is lost.
        usage = usage_of(stage, least_carried=THRESHOLDS.resident_bytes)
        schedule, tables, _ = place(passes.simplify(stage.graph), self._offers, self._settings, usage)
        plans, constants = map(self._plan_number, tables.plans), map(self._weights.stored, tables.constants)
        return {"schedule": schedule, "plans": [*plans], "constants": [*constants]}

    def _plan_number(self, planned: Planned) -> int:
        backend, plan, _ = planned
        self.engines.add(ENGINES[backend])
        weights = [self._weights.number(backend, x) for x in plan.weights]
        data = {"engine": ENGINES[backend], "weights": weights, **plan.data()}
        return self._plans.setdefault(json.dumps(data), len(self._plans))

    def _first_value(self, value: Array) -> dict[str, Any] | None:
        """Zeros have only a type. No route reads a variable that isn't numbers."""
        if value.dtype.kind not in "biuf":
            return None
        if is_zeros(value) or not value.any():
            return descriptor(TensorType(value.shape, value.dtype))
        return self._weights.stored(constant(value))


def _places(operands: Sequence[Operand], among: Sequence[Operand]) -> list[int]:
    """The place of each operand in another order of the same operands. A repeated one gets its places in turn."""
    places: dict[Operand, list[int]] = defaultdict(list)
    for i, x in enumerate(among):
        places[x].append(i)
    return [places[x].pop(0) for x in operands]

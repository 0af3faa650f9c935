"""Places a graph on backends, as a schedule. The first takes what it can, and the others in order what it leaves.

Placing touches no device, so a session, an export and `litewebnn inspect` all get their schedules here.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

from litewebnn import limits, ops, passes
from litewebnn.backends.protocol import Backend
from litewebnn.errors import BackendError
from litewebnn.graph import Graph, Node, Operand
from litewebnn.graph.rewrite import Rewriter
from litewebnn.passes.sealing import unseal
from litewebnn.passes.segments import part, split
from litewebnn.runtime import costs
from litewebnn.runtime.report import PlacementLog, Reason
from litewebnn.runtime.schedule import Planned, Schedule, ScheduleWriter, Tables, Usage
from litewebnn.runtime.settings import Settings


class Offer(NamedTuple):
    """What placing knows of a backend's device: what it can do, or why it gets nothing."""

    backend: Backend
    target: Any = None
    absence: Reason | None = None
    threads: int = 1


class Placement(NamedTuple):
    schedule: Schedule
    tables: Tables
    log: PlacementLog


def usual_offers(backends: Sequence[Backend]) -> list[Offer]:
    """The offers to expect of the usual browser, where there is none to ask."""
    return [Offer(backend, backend.usual_target()) for backend in backends]


@limits.uncollected
def place(graph: Graph, offers: Sequence[Offer], settings: Settings, usage: Usage = Usage()) -> Placement:  # noqa: B008
    """The schedule of a simplified graph."""
    tables, log = Tables([], []), PlacementLog()
    writer = ScheduleWriter(len(graph.inputs), tables)
    outputs = _Placer(offers, settings, writer, log).place(graph, writer.inputs, usage.repeats)
    return Placement(writer.finish(outputs, usage), tables, log)


class _Side(Enum):
    LEAD = auto()
    REST = auto()
    LOOP = auto()
    """A loop that the leading backend can't run whole, though it may run its body."""


_Slots = Sequence[int]
_Segment = tuple[Graph, Callable[[_Slots], _Slots]]
"""A part of a graph, and a function that writes its steps: from the slots of its inputs to those of its outputs."""


class _Placer(NamedTuple):
    """Each method writes a graph's steps. It takes the slots of the graph's inputs, and gives those of its outputs."""

    offers: Sequence[Offer]
    settings: Settings
    writer: ScheduleWriter
    log: PlacementLog

    def place(self, graph: Graph, inputs: _Slots, repeats: bool = False) -> _Slots:
        lead = self.offers[0]
        if lead.absence:
            return self._without_lead(graph, lead.absence, inputs)
        left = self._passed_over(graph, repeats)
        if not left:
            return self._on_lead(graph, inputs)
        if len(left) == len(graph.work):
            return self._on_the_rest(graph, left, inputs)
        segments: list[_Segment] = []
        for is_left, each in _parts(graph, left.__contains__):
            write = partial(self._on_the_rest, reasons=_among(each, left)) if is_left else self.place
            segments.append((each, partial(self._apart, each, write)))
        return self._join(graph, segments, inputs)

    def _passed_over(self, graph: Graph, repeats: bool) -> dict[Node, Reason]:
        if not self.settings.by_cost:
            return {}
        (lead, *others), settings = self.offers, self.settings
        threads = max((offer.threads for offer in others), default=1)
        return costs.passed_over(graph, lead.backend, lead.target, settings, repeats, threads)

    def _on_lead(self, graph: Graph, inputs: _Slots) -> _Slots:
        lead = self.offers[0]
        lowered, objections = lead.backend.lower(graph, lead.target, self.settings.options)
        left = {
            node: Reason(why, "unsupported") for node, why in objections.items() if node.op is not ops.loop
        }
        if left and len(self.offers) == 1:
            node, reason = next(iter(left.items()))
            others = f" (and {len(left) - 1} more nodes)" if len(left) > 1 else ""
            raise BackendError(f"{lead.backend.title} can't run {node}{others}: {reason}")
        if len(left) == len(lowered.work) and len(reasons := {*left.values()}) == 1:
            # The next backend does better with a graph that wasn't lowered for this one.
            return self._without_lead(graph, reasons.pop(), inputs)

        def side_of(node: Node) -> _Side:
            return _Side.REST if node in left else _Side.LOOP if node in objections else _Side.LEAD

        self.log.same(graph.outputs, lowered.outputs)
        segments: list[_Segment] = []
        for side, each in _parts(lowered, side_of):
            if side is _Side.LEAD:
                segments.append((each, partial(self._plan, each)))
            elif side is _Side.REST:
                write = partial(self._on_the_rest, reasons=_among(each, left))
                segments.append((each, partial(self._apart, each, write)))
            else:
                segments += [
                    (Graph(loop.inputs, loop.outputs), partial(self._loop, loop)) for loop in each.work
                ]
        return self._join(lowered, segments, inputs)

    def _join(self, graph: Graph, segments: Sequence[_Segment], inputs: _Slots) -> _Slots:
        slots = dict(zip(graph.inputs, inputs))

        def slot_of(x: Operand) -> int:
            if x not in slots:
                slots[x] = self.writer.add_constant(x)
            return slots[x]

        for each, write in segments:
            slots.update(zip(each.outputs, write([*map(slot_of, each.inputs)])))
        return [*map(slot_of, graph.outputs)]

    def _plan(self, graph: Graph, inputs: _Slots) -> _Slots:
        backend, target, *_ = self.offers[0]
        self.log.parts.append((backend, graph))
        return self.writer.add_plan(Planned(backend, backend.plan(graph, target), graph), inputs)

    def _loop(self, loop: Node, inputs: _Slots) -> _Slots:
        body = passes.simplify(loop["body"])
        self.log.same([*body.inputs, *loop.outputs], [*loop.inputs, *body.outputs])
        writer = self.writer.body_writer(len(body.inputs))
        results = self._replace(writer=writer).place(body, writer.inputs, repeats=True)
        return self.writer.add_loop(writer, results, inputs)

    def _without_lead(self, graph: Graph, reason: Reason, inputs: _Slots) -> _Slots:
        if len(self.offers) == 1:
            raise BackendError(str(reason))
        return self._on_the_rest(graph, dict.fromkeys(graph.work, reason), inputs)

    def _on_the_rest(self, graph: Graph, reasons: Mapping[Node, Reason], inputs: _Slots) -> _Slots:
        lead, following, *_ = self.offers
        with self.log.falling_back(reasons if following.backend.name != lead.backend.name else {}):
            return self._replace(offers=self.offers[1:]).place(graph, inputs)

    def _apart(self, graph: Graph, write: Callable[..., _Slots], inputs: _Slots) -> _Slots:
        """Write a part of a graph with inputs of its own, so that no rule looks past them."""
        own = [Operand(*x.type) for x in graph.inputs]
        outputs = Rewriter(graph, dict(zip(graph.inputs, own))).apply(unseal).outputs
        self.log.same([*own, *graph.outputs], [*graph.inputs, *outputs])
        return write(Graph(own, outputs), inputs=inputs)


def _parts(graph: Graph, side_of: Callable[[Node], Hashable]) -> list[tuple[Hashable, Graph]]:
    uses = graph.uses()
    return [(side, part(nodes, uses)) for side, nodes in split(graph, side_of)]


def _among(graph: Graph, reasons: Mapping[Node, Reason]) -> dict[Node, Reason]:
    return {node: reasons[node] for node in graph.work}

"""Places a graph on backends. The first takes what it can, and the rest of them, in the same way, what it leaves."""

from collections import Counter
from collections.abc import Container, Mapping
from contextlib import suppress
from enum import Enum, auto

from litewebnn import ops, passes
from litewebnn.backends.protocol import Device, Executable
from litewebnn.errors import BackendError
from litewebnn.graph import Graph, Node, Operand
from litewebnn.graph.rewrite import Rewriter
from litewebnn.passes.sealing import unseal
from litewebnn.passes.segments import part, split
from litewebnn.runtime.placement import gains_by_threads, passed_over
from litewebnn.runtime.report import Ledger
from litewebnn.runtime.schedule import Schedule, Segment, Turns
from litewebnn.runtime.settings import Settings


class _Side(Enum):
    LEAD = auto()
    REST = auto()
    TURNS = auto()
    """A loop that the leading backend can't run whole, though it may run its body."""


class _Refused(BackendError):
    """The leading backend has no device, or its device didn't load what the backend had taken."""


async def place(graph: Graph, settings: Settings, ledger: Ledger, repeats: bool = False) -> Executable:
    """Compile a simplified graph, and note in `ledger` where its nodes went. It `repeats` if it is a loop's body."""
    lead = settings.backends[0]
    try:
        device = await _open(settings)
        if settings.by_cost and settings.is_crowded and lead.copies_weights:
            raise _Refused(f"the shapes vary, and {lead.title} would hold a copy of the weights for each")
        left = passed_over(graph, lead, settings.options, repeats) if settings.by_cost else {}
        left = await _for_threads(graph, device, settings) or left
        if len(left) == len(graph.work) and left:
            return await _on_the_rest(graph, left, settings, ledger)
        if not left:
            return await _on_lead(graph, device, settings, ledger)
    except _Refused as error:
        return await _leave_all(graph, str(error), settings, ledger)
    segments, uses = [], graph.uses()
    for is_left, nodes in split(graph, left.__contains__):
        own = part(nodes, uses)
        copy = _apart(own, ledger)
        placing = (
            _on_the_rest(copy, {node: left[node] for node in nodes}, settings, ledger)
            if is_left
            else place(copy, settings, ledger)
        )
        segments.append(Segment(own, await placing, is_left))
    return Schedule(graph, segments)


async def _for_threads(graph: Graph, device: Device, settings: Settings) -> dict[Node, str]:
    """All the nodes, if the kernels have the threads to train them sooner."""
    lead, options = settings.backends[0], settings.options
    if (
        settings.by_cost
        and lead.trains_slower_than_threads(device.target, options)
        and gains_by_threads(graph)
        and (threads := await _threads(settings)) > 1
    ):
        why = f"{lead.title} on a CPU trains convolutions and LSTMs more slowly than {threads} threads do"
        return dict.fromkeys(graph.work, why)
    return {}


async def _threads(settings: Settings) -> int:
    """How many the kernels would work on."""
    with suppress(BackendError):
        local = await next(each for each in settings.backends if not each.is_remote).open(settings.options)
        return local.threads.number
    return 1


async def _leave_all(graph: Graph, reason: str, settings: Settings, ledger: Ledger) -> Executable:
    """Compile a graph without the leading backend."""
    if len(settings.backends) == 1:
        raise BackendError(reason)
    return await _on_the_rest(graph, dict.fromkeys(graph.work, reason), settings, ledger)


async def _open(settings: Settings) -> Device:
    lead = settings.backends[0]
    if lead.name in settings.barred:
        raise _Refused(settings.barred[lead.name])
    if lead.is_remote and settings.options.cannot_wait:
        raise _Refused(f"{lead.title} can't be waited for: {settings.options.cannot_wait}")
    try:
        return await lead.open(settings.options)
    except BackendError as error:
        raise _Refused(str(error)) from None


async def _on_lead(graph: Graph, device: Device, settings: Settings, ledger: Ledger) -> Executable:
    """Where the device refuses what its limits allow, learn which nodes, and try again."""
    lead, target, has_retried = settings.backends[0], device.target, False
    while True:
        lowered, left = lead.lower(graph, target, settings.options)
        _check_left({node: why for node, why in left.items() if node.op is not ops.loop}, lowered, settings)
        parts = _parts(lowered, left)
        own = [each for side, each in parts if side is _Side.LEAD]
        try:
            loaded = {each: await device.load(lead.plan(each, target)) for each in own}
            break
        except BackendError as error:
            objection = str(error)
        if (narrower := await lead.narrowed(target, own, settings.options)) is not None:
            target = narrower
        elif has_retried:
            raise _Refused(objection)
        else:  # no node is at fault: sessions share a device, and it may have been lost meanwhile
            has_retried = True
        device = await _open(settings)

    ledger.same(graph.outputs, lowered.outputs)
    segments = []
    for side, each in parts:
        if side is _Side.LEAD:
            ledger.ran(lead.name, each, device)
            segments.append(Segment(each, loaded[each], _Side.LEAD))
        elif side is _Side.REST:
            reasons = {node: left[node] for node in each.work}
            segments.append(
                Segment(each, await _on_the_rest(_apart(each, ledger), reasons, settings, ledger), side)
            )
        else:
            segments.append(await _turned(each, device, settings, ledger))
    return segments[0].executable if parts == [(_Side.LEAD, lowered)] else Schedule(lowered, segments)


def _parts(lowered: Graph, left: Container[Node]) -> list[tuple[_Side, Graph]]:
    """The segments of a graph. Each loop that Python turns is one."""

    def side_of(node: Node) -> _Side:
        return _Side.LEAD if node not in left else _Side.TURNS if node.op is ops.loop else _Side.REST

    uses = lowered.uses()
    parts = [
        (side, part(nodes, uses))
        for side, stretch in split(lowered, side_of)
        for nodes in ([[node] for node in stretch] if side is _Side.TURNS else [stretch])
    ]
    if len(parts) == 1 and parts[0][0] is _Side.LEAD and _has_same_ends(parts[0][1], lowered):
        return [(_Side.LEAD, lowered)]  # it needs no schedule
    return parts


def _has_same_ends(a: Graph, b: Graph) -> bool:
    return Counter(a.inputs) == Counter(b.inputs) and Counter(a.outputs) == Counter(b.outputs)


def _check_left(left: Mapping[Node, str], lowered: Graph, settings: Settings) -> None:
    if left and len(settings.backends) == 1:
        node, reason = next(iter(left.items()))
        others = f" (and {len(left) - 1} more nodes)" if len(left) > 1 else ""
        raise BackendError(f"{settings.backends[0].title} can't run {node}{others}: {reason}")
    if len(left) == len(lowered.work) and len(reasons := {*left.values()}) == 1:
        raise _Refused(*reasons)  # the next backend does better with a graph that wasn't lowered for this one


async def _on_the_rest(
    graph: Graph, reasons: Mapping[Node, str], settings: Settings, ledger: Ledger
) -> Executable:
    lead, following = settings.backends[:2]
    with ledger.falling_back(reasons if following.name != lead.name else {}):
        return await place(graph, settings.without_lead(), ledger)


async def _turned(graph: Graph, device: Device, settings: Settings, ledger: Ledger) -> Segment:
    """The segment of one loop, which takes the loop's own operands, constant or not."""
    (node,) = graph.work
    body = passes.simplify(node["body"])
    ledger.same([*body.inputs, *node.outputs], [*node.inputs, *body.outputs])
    executable = await place(body, settings, ledger, repeats=True)
    places = {y: place for place, y in enumerate(node.outputs)}
    turns = Turns(executable, device, len(places), [places[y] for y in graph.outputs])
    return Segment(Graph(node.inputs, graph.outputs), turns, _Side.LEAD)


def _apart(graph: Graph, ledger: Ledger) -> Graph:
    """A part of a graph, with inputs of its own, so that no rule looks past them."""
    inputs = [Operand(*x.type) for x in graph.inputs]
    outputs = Rewriter(graph, dict(zip(graph.inputs, inputs))).apply(unseal).outputs
    ledger.same([*inputs, *graph.outputs], [*graph.inputs, *outputs])
    return Graph(inputs, outputs)

"""Takes a graph through the passes, and places each of its nodes on a backend."""

import time
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from litewebnn import limits, passes
from litewebnn.backends import executor
from litewebnn.backends.webnn.device import Device
from litewebnn.backends.webnn.lower import lower, prepare
from litewebnn.backends.webnn.plan import make_plan
from litewebnn.errors import ArgumentError, BackendError
from litewebnn.graph import Graph, Node, Operand
from litewebnn.graph.outline import outline
from litewebnn.runtime.report import Fallback, Report
from litewebnn.runtime.schedule import Schedule, assemble
from litewebnn.runtime.segments import Segment, part, split

Backend = Literal["auto", "webnn", "numpy"]
DeviceKind = Literal["cpu", "gpu", "npu"]
Layout = Literal["preferred", "declared"]


class Settings(NamedTuple):
    backend: Backend
    device: DeviceKind | None
    layout: Layout

    @classmethod
    def checked(cls, backend: Backend, device: DeviceKind | None, layout: Layout) -> "Settings":
        settings = cls(backend, device, layout)
        allowed = get_args(Backend), (*get_args(DeviceKind), None), get_args(Layout)
        for name, value, choices in zip(cls._fields, settings, allowed):
            if value not in choices:
                raise ArgumentError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
        return settings


class _Placed(NamedTuple):
    graph: Graph
    schedule: Schedule
    segments: Sequence[Segment]
    reasons: Mapping[Node, str]


async def compile_graph(
    graph: Graph, settings: Settings, carried: int = 0, losses: Sequence[str] = ()
) -> tuple[Schedule, Report]:
    """`carried` is how many of the last outputs are the last inputs of the next run.

    `losses` are how WebNN has failed, one after another, in runs of this graph. It gets one more chance.
    """
    started = time.perf_counter()
    with limits.within_memory("compile the model"):
        graph = passes.simplify(graph)
        try:
            if len(losses) > 1:
                raise BackendError(losses[-1])
            on_numpy = settings.backend == "numpy"
            placed = await (_on_numpy(graph, settings) if on_numpy else _on_webnn(graph, settings, carried))
        except BackendError as error:
            if settings.backend == "webnn":
                raise
            placed = await _on_numpy(graph, settings, reason=str(error))
    backends = {node: backend for backend, part in placed.segments for node in part.nodes}
    report = Report(
        tuple(
            (segment.backend, sum(not node.is_constant for node in segment.graph.nodes))
            for segment in placed.segments
        ),
        tuple(Fallback(str(node), reason) for node, reason in placed.reasons.items() if not node.is_constant),
        (time.perf_counter() - started) * 1000,
        (outline(placed.graph, backends.__getitem__),),
        tuple(losses),
    )
    if losses:
        warnings.warn(f"the model was compiled again: {report}", RuntimeWarning, stacklevel=2)
    return placed.schedule, report


async def _on_numpy(graph: Graph, settings: Settings, reason: str | None = None) -> _Placed:
    graph = executor.lower(graph, convert_layout=settings.layout == "preferred")
    segments = split(graph, on_numpy=set(graph.nodes))
    return _Placed(
        graph, await assemble(graph, segments), segments, dict.fromkeys(graph.nodes, reason) if reason else {}
    )


async def _on_webnn(graph: Graph, settings: Settings, carried: int) -> _Placed:
    """Build what the limits allow. Where the browser refuses even so, learn which nodes, and try again."""
    device = await Device.open(settings.device)
    target = device.target
    graph = prepare(graph, target, convert_layout=settings.layout == "preferred")
    while True:
        lowered, reasons = lower(graph, target)
        if reasons and settings.backend == "webnn":
            device.close()
            node, reason = next(iter(reasons.items()))
            others = f" (and {len(reasons) - 1} more nodes)" if len(reasons) > 1 else ""
            raise BackendError(f"WebNN can't run {node}{others}: {reason}")
        if len(reasons) == len(lowered.nodes) and len(whys := {*reasons.values()}) == 1:
            device.close()
            raise BackendError(*whys)  # NumPy is faster on a graph that was lowered for it
        segments = split(lowered, on_numpy=reasons)
        try:
            return _Placed(lowered, await assemble(lowered, segments, device, carried), segments, reasons)
        except BackendError:
            device.close()  # a failed build may have lost the context
            uses = lowered.uses()
            refused: dict[Node, str] = {}
            for segment in segments:
                if segment.backend == "webnn":
                    refused |= await _refused(segment.graph.nodes, uses, settings)
            if not refused:
                raise
        target = target.refusing(refused)
        device = await Device.open(settings.device)


async def _refused(nodes: Sequence[Node], uses: Counter[Operand], settings: Settings) -> dict[Node, str]:
    """The nodes that keep `nodes` from building, found by halving, with the browser's objection to each."""
    graph = part(nodes, uses)
    device = await Device.open(settings.device)
    try:
        await device.build(
            make_plan(graph, lambda x: f"tensor{id(x)}", on_host=(), port_type=device.target.port_type)
        )
        return {}
    except BackendError as error:
        objection = str(error)
    finally:
        device.close()
    middle = len(nodes) // 2
    found: dict[Node, str] = {}
    for half in (nodes[:middle], nodes[middle:]) if middle else ():
        found |= await _refused(half, uses, settings)
    # Where each half builds alone, NumPy takes a node between them, which keeps them apart.
    return found or {nodes[middle]: objection}

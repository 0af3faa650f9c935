"""Where a compile would put a graph in the usual browser. The compiler finds it, on devices that load nothing."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

from litewebnn import passes
from litewebnn.backends import TITLES
from litewebnn.backends.plan import Plan
from litewebnn.backends.protocol import Backend, Options, Threads
from litewebnn.errors import BackendError
from litewebnn.graph import Graph, Node
from litewebnn.runtime.compiler import place
from litewebnn.runtime.report import Ledger, Report
from litewebnn.runtime.settings import Settings


class Forecast(NamedTuple):
    """`parts` are the graphs that the devices would get, each with its backend's title."""

    report: Report
    parts: list[tuple[str, Graph]]


async def forecast(graph: Graph, settings: Settings) -> Forecast:
    graph, ledger = passes.simplify(graph), Ledger()
    await place(graph, replace(settings, backends=tuple(map(Imagined, settings.backends))), ledger)
    return Forecast(ledger.report(graph, 0, (), 0), [(TITLES[name], part) for name, part in ledger.parts])


class Imagined(Backend):
    """It decides and plans as the real backend does, for a `target`, or else for the usual one."""

    def __init__(self, real: Backend, target: Any = None):
        self.name, self.title, self.is_remote = real.name, real.title, real.is_remote
        self._real, self._target = real, target

    async def open(self, options: Options) -> "_Idle":
        return _Idle(self._real, self._target or self._real.usual_target())

    def lower(self, graph: Graph, target: Any, options: Options) -> tuple[Graph, dict[Node, str]]:
        return self._real.lower(graph, target, options)

    def plan(self, graph: Graph, target: Any) -> Plan:
        return self._real.plan(graph, target)

    def widens_weights(self, options: Options) -> bool:
        return self._real.widens_weights(options)


async def _nothing(*_: Any, **__: Any) -> NoReturn:
    raise BackendError("an imagined device runs nothing")


@dataclass
class Planned:
    """What an imagined device has loaded."""

    backend: Backend
    plan: Plan
    size, run = 0, _nothing


@dataclass
class _Idle:
    backend: Backend
    target: Any
    threads, caveat, hold = Threads(), "", _nothing

    async def load(self, plan: Plan) -> Planned:
        return Planned(self.backend, plan)

"""Where a compile would put a graph in the usual browser. The compiler finds it, on devices that load nothing."""

from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from litewebnn import passes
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
    graph, ledger, parts = passes.simplify(graph), Ledger(), list[tuple[str, Graph]]()
    backends = tuple(_Imagined(backend, parts) for backend in settings.backends)
    await place(graph, settings._replace(backends=backends), ledger)
    return Forecast(ledger.report(graph, 0, (), 0), parts)


class _Imagined(Backend):
    """It decides as the real backend does, and notes what it would plan."""

    def __init__(self, real: Backend, parts: list[tuple[str, Graph]]):
        self.name, self.title, self.is_remote = real.name, real.title, real.is_remote
        self._real, self._parts = real, parts

    async def open(self, options: Options) -> "_Idle":
        return _Idle(self._real.usual_target())

    def lower(self, graph: Graph, target: Any, options: Options) -> tuple[Graph, dict[Node, str]]:
        return self._real.lower(graph, target, options)

    def plan(self, graph: Graph, target: Any) -> Plan:
        self._parts.append((self.title, graph))
        return Plan([], [], [], None)

    def widens_weights(self, options: Options) -> bool:
        return self._real.widens_weights(options)


@dataclass
class _Idle:
    """A device, and all that it loads."""

    target: Any
    size: int = 0
    threads = Threads()

    async def load(self, plan: Plan) -> "_Idle":
        return self

    async def run(self, *_: Any, **__: Any) -> NoReturn:
        raise BackendError("a forecast runs nothing")

    hold = run

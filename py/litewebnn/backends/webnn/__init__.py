"""WebNN: what a browser can do and gets wrong, lowering for that, the plan, and the device."""

from collections import Counter
from collections.abc import Sequence
from weakref import WeakValueDictionary

from litewebnn.backends.plan import Plan
from litewebnn.backends.protocol import Backend, DeviceKind, Options
from litewebnn.backends.webnn.device import Context
from litewebnn.backends.webnn.lower import lower
from litewebnn.backends.webnn.plan import make_plan
from litewebnn.backends.webnn.target import Target
from litewebnn.errors import BackendError
from litewebnn.graph import Graph, Node, Operand
from litewebnn.passes.segments import part


class WebNN(Backend):
    name, title, is_remote = "webnn", "WebNN", True
    copies_weights = True

    def __init__(self) -> None:
        self._contexts: WeakValueDictionary[DeviceKind | None, Context] = WeakValueDictionary()

    async def open(self, options: Options) -> Context:
        context = self._contexts.get(options.device)
        if not context or not context.is_sound():
            context = self._contexts[options.device] = await Context.open(options.device)
        return context

    def lower(self, graph: Graph, target: Target, options: Options) -> tuple[Graph, dict[Node, str]]:
        return lower(graph, target, options.layout == "preferred")

    def plan(self, graph: Graph, target: Target) -> Plan:
        return make_plan(graph, target)

    def usual_target(self) -> Target:
        return Target.usual()

    async def narrowed(self, target: Target, refused: Sequence[Graph], options: Options) -> Target | None:
        found: dict[Node, str] = {}
        for graph in refused:
            found |= await _at_fault(graph.work, graph.uses(), options)
        return target.refusing(found) if found else None

    def trains_slower_than_threads(self, target: Target, options: Options) -> bool:
        return target.is_litert and self.widens_weights(options)

    def widens_weights(self, options: Options) -> bool:
        return options.device in (None, "cpu")  # Chromium takes the CPU unless it is asked for another


async def _at_fault(nodes: Sequence[Node], uses: Counter[Operand], options: Options) -> dict[Node, str]:
    """The nodes that keep `nodes` from building, found by halving, with the browser's objection to each."""
    context = await Context.open(options.device)  # one of its own, since a failed build may lose it
    try:
        await context.load(make_plan(part(nodes, uses), context.target))
        return {}
    except BackendError as error:
        objection = str(error)
    finally:
        context.close()
    middle = len(nodes) // 2
    found: dict[Node, str] = {}
    for half in (nodes[:middle], nodes[middle:]) if middle else ():
        found |= await _at_fault(half, uses, options)
    # Where each half builds alone, the fallback takes a node between them, which keeps them apart.
    return found or {nodes[middle]: objection}

"""The kernels' steps for a graph. A loop is two jumps among them, and a call of the host is a stop."""

from typing import Any

from litewebnn import ops
from litewebnn.backends import host
from litewebnn.backends.wasm.emitters.movement import copy_whole
from litewebnn.backends.wasm.records import HostCall, Jump
from litewebnn.backends.wasm.selection import Step, Work, emitter_of
from litewebnn.graph import Graph, Node, Operand
from litewebnn.passes import assembly, memory
from litewebnn.passes.assembly import Emitted, Reuse
from litewebnn.passes.epilogues import Chain, chains


class WasmAssembly(assembly.Assembly[Step]):
    def __init__(self, graph: Graph):
        self.loops: list[memory.Life] = []
        self.calls: dict[int, dict[str, Any]] = {}
        """The call of each `host` node, by its first step."""
        super().__init__(graph)

    def _emit_all(self, graph: Graph) -> list[Emitted[Step]]:
        return [
            Emitted(nodes, [x for node in nodes for x in node.inputs], nodes[-1].outputs, work)
            for nodes, work in chains(graph, _emit)
        ]

    def _copy(self, source: Operand, result: Operand) -> Step:
        return copy_whole(source, result)

    def _add_inside(self, node: Node) -> None:
        if node.op is ops.loop:
            self._add_loop(node)
        if node.op is ops.subgraph:
            self._add_subgraph(node)
        if node.op is ops.host:
            self._add_call(node)

    def _add_call(self, node: Node) -> None:
        self.calls[len(self.steps)] = host.described(node)
        self._add("host", [Step("call", HostCall(x)) for x in (*node["inputs"], *node.outputs)])

    def _add_subgraph(self, node: Node) -> None:
        graph = node["graph"]
        self._homes.update(zip(graph.inputs, map(self.home, node.inputs)))
        self._add_graph(graph, donated=())
        self._homes.update(zip(node.outputs, map(self.home, graph.outputs)))

    def _add_loop(self, node: Node) -> None:
        """Add a loop's body between two jumps. The loop's outputs hold its state, from before the first iteration."""
        body, state, start = node["body"], node.outputs, len(self.steps)
        self._homes.update(zip(body.inputs, map(self.home, [*state, *node["fixed"]])))
        self._add("loop", [Step("jump", Jump(state[0], when=0, distance=0))])
        self._add_graph(body, donated=body.inputs[: len(state)])
        moves = [(y, slot) for y, slot in zip(body.outputs, state) if self.home(y) != self.home(slot)]
        blocks = {self.home(slot).operand for slot in state}
        # A value that lies in the state's own memory is copied aside first, as when two trade places.
        aside = {y: Operand(*y.type) for y, _ in moves if self.home(y).operand in blocks}
        copies = [
            *map(copy_whole, aside, aside.values()),
            *(copy_whole(aside.get(y, y), slot) for y, slot in moves),
        ]
        length = len(self.steps) + len(copies) - start
        self._add("loop", [*copies, Step("jump", Jump(state[0], when=1, distance=-length))])
        self.steps[start] = Step("jump", Jump(state[0], when=0, distance=length))
        self.loops.append(memory.Life(start, start + length))


def _emit(node: Node, chain: Chain) -> Work:
    if node.op is ops.loop:
        return [*map(Reuse, node.outputs, node["state"])]
    if node.op in (ops.subgraph, ops.host):
        return []
    emit = emitter_of(node)
    assert emit
    return emit(node, chain)

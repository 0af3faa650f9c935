"""Lays a graph's steps end to end, loops included, and decides which tensors share memory."""

from collections.abc import Collection, Sequence

from litewebnn import ops
from litewebnn.backends.wasm.emitters.movement import copy_whole
from litewebnn.backends.wasm.records import At, Jump
from litewebnn.backends.wasm.selection import Reuse, Step, View, Work, emitter_of
from litewebnn.graph import Graph, Node, Operand
from litewebnn.passes import memory
from litewebnn.passes.epilogues import Chain, chains

_MAY_FAIL = (ops.require, ops.loop, ops.subgraph)


class Assembly:
    """A block is an operand with memory of its own. Any other has its `home` in one."""

    def __init__(self, graph: Graph):
        self.steps: list[Step] = []
        self.work: list[tuple[str, int]] = []
        """What each stretch of steps does, and how many they are."""
        self.loops: list[memory.Life] = []
        self.checks: dict[int, Sequence[str]] = {}
        """The words of each step that can fail."""
        self.outputs: list[Operand] = []
        """The block of each output. It is an input's, if the output is that input updated in place."""
        self._homes: dict[Operand, At] = {}
        self._updated: set[Operand] = set()
        self._add_graph(graph, spare=graph.inputs, is_outermost=True)
        for y in graph.outputs:
            block = self.home(y).operand
            is_free = not block.is_constant and (block not in graph.inputs or y in self._updated)
            if not is_free or block.nbytes != y.nbytes or block in self.outputs:
                block = Operand(*y.type)
                self._add(f"copy of {y.type}", [copy_whole(y, block)])
            self.outputs.append(block)

    def home(self, x: Operand | At) -> At:
        operand, offset = x if isinstance(x, At) else (x, 0)
        block, start = self._homes.get(operand) or (operand, 0)
        return At(block, start + offset)

    def _add(self, label: str, steps: Sequence[Step]) -> None:
        self.steps += steps
        self.work += [(label, len(steps))] if steps else []

    def _add_graph(self, graph: Graph, spare: Collection[Operand], is_outermost: bool = False) -> None:
        """Of the inputs, it may overwrite the `spare` ones."""
        tasks = chains(graph, _emit)
        reads = [[x for node in nodes for x in node.inputs] for nodes, _ in tasks]
        last_reads = {x: life.last for x, life in memory.lives([*reads, graph.outputs]).items()}
        last_risk = max((i for i, (nodes, _) in enumerate(tasks) if nodes[0].op in _MAY_FAIL), default=-1)
        outer = {self.home(x).operand for x in graph.inputs if x not in spare}
        needed_until = {self.home(x).operand: last_reads.get(x, -1) for x in spare}

        def may_overwrite(source: Operand, result: Operand, now: int) -> bool:
            block = self.home(source).operand
            if (
                block.is_constant
                or block in outer
                or block.nbytes != source.nbytes
                or needed_until[block] > now
            ):
                return False
            if is_outermost and block in graph.inputs and (now <= last_risk or result not in graph.outputs):
                return False  # a run that fails or is cancelled must leave its inputs as they were
            return [self.home(x).operand for x in reads[now]].count(block) == 1

        for now, (nodes, work) in enumerate(tasks):
            steps = []
            for item in work:
                if isinstance(item, Step):
                    steps.append(item)
                elif isinstance(item, View):
                    self._homes[item.result] = self.home(item.at)
                elif may_overwrite(item.source, item.result, now):
                    self._homes[item.result] = self.home(item.source)
                    self._updated.add(item.result)
                else:
                    steps.append(copy_whole(item.source, item.result))
            if nodes[0].op is ops.require:
                self.checks[len(self.steps)] = nodes[0]["words"]
            self._add(" + ".join([str(nodes[0]), *(node.op.name for node in nodes[1:])]), steps)
            if nodes[0].op is ops.loop:
                self._add_turns(nodes[0])
            if nodes[0].op is ops.subgraph:
                self._add_subgraph(nodes[0])
            for y in nodes[-1].outputs:
                block = self.home(y).operand
                needed_until[block] = max(needed_until.get(block, -1), last_reads.get(y, -1))

    def _add_subgraph(self, node: Node) -> None:
        graph = node["graph"]
        self._homes.update(zip(graph.inputs, map(self.home, node.inputs)))
        self._add_graph(graph, spare=())
        self._homes.update(zip(node.outputs, map(self.home, graph.outputs)))

    def _add_turns(self, node: Node) -> None:
        """The loop's outputs hold its state, from before the first turn."""
        body, state, start = node["body"], node.outputs, len(self.steps)
        self._homes.update(zip(body.inputs, map(self.home, [*state, *node["fixed"]])))
        self._add("loop", [Step("jump", Jump(state[0], when=0, distance=0))])
        self._add_graph(body, spare=body.inputs[: len(state)])
        moves = [(y, slot) for y, slot in zip(body.outputs, state) if self.home(y) != self.home(slot)]
        blocks = {self.home(slot).operand for slot in state}
        aside = {
            y: Operand(*y.type) for y, _ in moves if self.home(y).operand in blocks
        }  # as when two trade places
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
    if node.op is ops.subgraph:
        return []
    emit = emitter_of(node)
    assert emit
    return emit(node, chain)

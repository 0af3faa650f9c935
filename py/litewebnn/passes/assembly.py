"""Lays a graph's steps end to end, and decides which tensors are views of others or take their place."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Generic, NamedTuple, TypeVar

from litewebnn import ops
from litewebnn.graph import Graph, Node, Operand
from litewebnn.graph.ir import in_order

S = TypeVar("S")

_MAY_FAIL = (ops.require, ops.loop, ops.subgraph, ops.host)


class At(NamedTuple):
    """The address of an operand's byte number `offset`."""

    operand: Operand
    offset: int = 0


class View(NamedTuple):
    """A note that `result` is a stretch of another operand's memory, and needs no step."""

    result: Operand
    at: At


class Reuse(NamedTuple):
    """A note that `result` starts out as `source`: in its memory if nothing else needs that, and else as a copy."""

    result: Operand
    source: Operand


class Emitted(NamedTuple, Generic[S]):
    """Nodes that run as one, and the steps that were emitted for them. A profile names them after the first."""

    nodes: Sequence[Node]
    reads: Sequence[Operand]
    results: Sequence[Operand]
    work: Sequence[S | View | Reuse]


def checks_first(graph: Graph) -> list[Node]:
    """The nodes that a run computes, in an order in which checks come as early as they can."""
    checks = [node.output for node in graph.work if node.op is ops.require]
    order = in_order([*checks, *graph.outputs], known={*graph.inputs}) if checks else graph.nodes
    return [node for node in order if not node.is_constant]


class Assembly(ABC, Generic[S]):
    """A graph's steps in order. A block is an operand with memory of its own, and any other has its `home` in one."""

    def __init__(self, graph: Graph):
        self.steps: list[S] = []
        self.work: list[tuple[str, int]] = []
        """What each stretch of steps does, and how many they are."""
        self.checks: dict[int, Sequence[str]] = {}
        """The words of the error message of each step that can fail."""
        self.outputs: list[Operand] = []
        """The block of each output. It is an input's, if the output is that input updated in place."""
        self._homes: dict[Operand, At] = {}
        self._updated: set[Operand] = set()
        self._add_graph(graph, donated=graph.inputs, is_outermost=True)
        input_places = {x: place for place, x in enumerate(graph.inputs)}
        taken: set[Operand] = set()
        for y in graph.outputs:
            block = self.home(y).operand
            is_free = not block.is_constant and (block not in input_places or y in self._updated)
            if not is_free or block.nbytes != y.nbytes or block in taken:
                block = Operand(*y.type)
                self._add(f"copy of {y.type}", [self._copy(y, block)])
            self.outputs.append(block)
            taken.add(block)
        self.in_place = [*map(input_places.get, self.outputs)]
        """For each output, the input whose place it takes."""

    @abstractmethod
    def _emit_all(self, graph: Graph) -> Sequence[Emitted[S]]:
        """The graph's nodes as steps, in the order of `checks_first`."""

    @abstractmethod
    def _copy(self, source: Operand, result: Operand) -> S: ...

    def _add_inside(self, node: Node) -> None:
        """Add the steps of the graph that a node holds, on a backend that takes such nodes."""

    def home(self, x: Operand | At) -> At:
        if isinstance(x, Operand):
            return self._homes.get(x) or At(x)
        block, start = self.home(x.operand)
        return At(block, start + x.offset)

    def _add(self, label: str, steps: Sequence[S]) -> None:
        self.steps += steps
        self.work += [(label, len(steps))] if steps else []

    def _add_graph(self, graph: Graph, donated: Collection[Operand], is_outermost: bool = False) -> None:
        """Add the steps of a graph, which may overwrite its `donated` inputs."""
        emitted = self._emit_all(graph)
        reads = [each.reads for each in emitted]
        last_reads = {x: now for now, operands in enumerate([*reads, graph.outputs]) for x in operands}
        last_risk = max((i for i, each in enumerate(emitted) if each.nodes[0].op in _MAY_FAIL), default=-1)
        inputs, outputs = {*graph.inputs}, {*graph.outputs}
        outer = {self.home(x).operand for x in inputs.difference(donated)}
        needed_until = {self.home(x).operand: last_reads.get(x, -1) for x in donated}

        def may_overwrite(source: Operand, result: Operand, now: int) -> bool:
            block = self.home(source).operand
            is_ours = not block.is_constant and block not in outer
            if not is_ours or block.nbytes != source.nbytes or needed_until[block] > now:
                return False
            if is_outermost and block in inputs and (now <= last_risk or result not in outputs):
                return False  # a run that fails or is cancelled must leave its inputs as they were
            return [self.home(x).operand for x in reads[now]].count(block) == 1

        for now, ((first, *others), _, results, work) in enumerate(emitted):
            steps: list[S] = []
            for item in work:
                if isinstance(item, View):
                    self._homes[item.result] = self.home(item.at)
                elif not isinstance(item, Reuse):
                    steps.append(item)
                elif may_overwrite(item.source, item.result, now):
                    self._homes[item.result] = self.home(item.source)
                    self._updated.add(item.result)
                else:
                    steps.append(self._copy(item.source, item.result))
            if first.op is ops.require:
                self.checks[len(self.steps)] = first["words"]
            self._add(" + ".join([str(first), *[node.op.name for node in others]]), steps)
            self._add_inside(first)
            for y in results:
                block = self.home(y).operand
                needed_until[block] = max(needed_until.get(block, -1), last_reads.get(y, -1))

"""Makes a new graph from an old one by small rules. Every pass is built on this."""

from collections.abc import Callable, Iterable, Mapping

from litewebnn.graph.ir import Graph, Node, Operand, as_list, in_order, labelled

Replacement = Operand | list[Operand] | None
Rule = Callable[[Node], Replacement]
"""Gives what should stand for a node's outputs, or None to leave the node."""


class Rewriter:
    """Visits nodes from the inputs on, so a rule sees operands that have been rewritten already.

    The nodes that a rule makes are visited in their turn: rules must not undo each other.
    """

    def __init__(self, graph: Graph, given: Mapping[Operand, Operand] = {}):
        self._graph = graph
        self._uses = graph.uses()
        self._new = dict(given)

    def is_shared(self, operand: Operand) -> bool:
        """Whether several read `operand`, so that merging its node into one would repeat work."""
        return self._uses[operand] > 1

    def apply(self, *rules: Rule) -> Graph:
        return Graph(self._graph.inputs, self._visit(self._graph.outputs, rules))

    def _visit(self, outputs: Iterable[Operand], rules: tuple[Rule, ...]) -> list[Operand]:
        for old in in_order(outputs, known=self._new):
            with labelled(old.label):
                node = old
                if any(self._current(operand) is not operand for operand in old.inputs):
                    node = Node(old.op, old.mapped(self._current), old.types)
                found = next((result for rule in rules if (result := rule(node)) is not None), None)
            results = node.outputs if found is None else self._visit(as_list(found), rules)
            for before, after in zip(old.outputs, results, strict=True):
                assert before.type == after.type, f"a rule changed the type of {old}"
                self._new[before] = self._new[after] = after
                if after is not before:
                    self._uses[after] += self._uses[before]
        return [self._current(operand) for operand in outputs]

    def _current(self, operand: Operand) -> Operand:
        return self._new.get(operand, operand)


def rewrite(graph: Graph, *rules: Rule) -> Graph:
    """Replace each node by the result of the first rule that has one."""
    return Rewriter(graph).apply(*rules)


def substituted(graph: Graph, given: Mapping[Operand, Operand]) -> tuple[Operand, ...]:
    """The outputs of a copy of `graph` that reads other operands in the place of some inputs."""
    return Rewriter(graph, given).apply().outputs

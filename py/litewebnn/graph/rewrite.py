"""Makes a new graph from an old one by small rules. Every pass is built on this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from litewebnn.graph.ir import LABEL, Graph, Node, Operand, Operator, as_list, in_order, labelled

Replacement = Operand | list[Operand] | None
Rule = Callable[[Node], Replacement]
"""A function that gives what should stand for a node's outputs, or None to leave the node."""


@dataclass(frozen=True)
class OperatorRule:
    """A rule for the nodes of some operators. It is found by the operator, so other nodes cost it nothing."""

    operators: frozenset[Operator]
    rewrite: Callable[..., Replacement]

    def __call__(self, node: Node) -> Replacement:
        return self.rewrite(node) if node.op in self.operators else None

    def given(self, **settings: Any) -> "OperatorRule":
        """The rule with its parameters after the node filled in."""
        return OperatorRule(self.operators, partial(self.rewrite, **settings))


def rule_for(*operators: Operator) -> Callable[[Callable[..., Replacement]], OperatorRule]:
    """A decorator for a rule that sees only the nodes of these operators."""
    return partial(OperatorRule, frozenset(operators))


def first_of(*rules: Rule) -> Rule:
    """A rule that gives the result of the first of `rules` that has one."""
    by_operator: dict[Operator, list[Rule]] = {}

    def first(node: Node) -> Replacement:
        if (candidates := by_operator.get(node.op)) is None:
            candidates = by_operator[node.op] = [
                rule.rewrite if isinstance(rule, OperatorRule) else rule
                for rule in rules
                if not isinstance(rule, OperatorRule) or node.op in rule.operators
            ]
        for rule in candidates:
            if (found := rule(node)) is not None:
                return found
        return None

    return first


class Rewriter:
    """Visits nodes from the inputs on, so a rule sees operands that have been rewritten already.

    The nodes that a rule makes are visited too, so rules must not undo each other.
    """

    def __init__(self, graph: Graph, given: Mapping[Operand, Operand] = {}):
        self._graph = graph
        self._uses = dict(graph.uses())
        self._new = dict(given)

    def is_shared(self, operand: Operand) -> bool:
        """Whether several read `operand`, so that merging its node into one would repeat work."""
        return self._uses.get(operand, 0) > 1

    def apply(self, *rules: Rule) -> Graph:
        """The rewritten graph. If nothing changes it is the same graph, which knows its order of nodes already."""
        graph = self._graph
        nodes = in_order(graph.outputs, known=self._new) if self._new else graph.nodes
        with labelled(""):  # this restores the label that each visit sets
            self._visit(nodes, first_of(*rules))
        outputs = tuple(map(self._current, graph.outputs))
        return graph if outputs == graph.outputs else Graph(graph.inputs, outputs)

    def _visit(self, nodes: Iterable[Node], rule: Rule) -> None:
        new, current = self._new, self._current
        for old in nodes:
            LABEL.set(old.label)
            node = old
            for x in old.inputs:
                if x in new and new[x] is not x:
                    node = Node(old.op, old.mapped(current), old.types)
                    break
            if (found := rule(node)) is not None:
                results = as_list(found)
                assert [(y.shape, y.dtype) for y in results] == [*old.types], (
                    f"a rule changed the type of {old}"
                )
                if unvisited := [y for y in results if y.node and y not in new]:
                    self._visit(in_order(unvisited, known=new), rule)
                self._replace(old, [current(y) for y in results])
            elif node is not old:
                self._replace(old, node.outputs)
            else:
                for y in old.outputs:
                    new[y] = y

    def _replace(self, node: Node, results: Sequence[Operand]) -> None:
        """Let `results` stand for the outputs of `node`, and have their readers too."""
        new, uses = self._new, self._uses
        for place, before in enumerate(node.outputs):
            after = results[place]
            new[before] = new[after] = after
            if after is not before:
                uses[after] = uses.get(after, 0) + uses.get(before, 0)

    def _current(self, operand: Operand) -> Operand:
        return self._new.get(operand, operand)


def rewrite(graph: Graph, *rules: Rule) -> Graph:
    """Replace each node by the result of the first rule that has one."""
    return Rewriter(graph).apply(*rules)


def substituted(graph: Graph, given: Mapping[Operand, Operand]) -> tuple[Operand, ...]:
    """The outputs of a copy of `graph` that reads other operands in the place of some inputs."""
    return Rewriter(graph, given).apply().outputs

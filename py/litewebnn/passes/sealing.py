"""Marks a call as settled, for a rule whose result would otherwise be rewritten again, or undone."""

from copy import copy
from typing import TypeVar

from litewebnn.graph.ir import OPERATORS, Node, Operand, Operator
from litewebnn.graph.rewrite import Replacement

Op = TypeVar("Op", bound=Operator)


def sealed(op: Op, folds: bool = True) -> Op:
    """An operator that computes what `op` does, and is the same WebNN call, but that no rule for `op` matches.

    Rules know an operator by its identity. Unless it `folds`, it even stays where its inputs are constant.
    """
    twin = copy(op)
    twin.folds = folds
    return twin


def is_folded(x: Operand) -> bool:
    """Whether `x` reaches a device as a constant, computed ahead of time."""
    return x.is_constant and (not x.node or x.node.op.folds)


def unseal(node: Node) -> Replacement:
    """The rewrite rule for a graph that goes on to another backend, whose rules must see each call for what it is."""
    plain = OPERATORS[node.op.name]
    return None if node.op is plain else plain(**node.arguments)

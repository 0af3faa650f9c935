"""Reverse-mode differentiation of a graph. The gradients are operands too, so they compile like any others."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from litewebnn.errors import AutogradError
from litewebnn.graph import shapes
from litewebnn.graph.ir import Node, Operand, in_order, labelled


def gradients(
    outputs: Sequence[Operand], seeds: Sequence[Operand | None], inputs: Sequence[Operand]
) -> list[Operand | None]:
    """The gradient of each of `inputs`, given those of `outputs`. None is for one that they don't depend on."""
    totals: dict[Operand, Operand] = {}
    _propagate(outputs, seeds, set(inputs), set(inputs), totals)
    return [totals.get(x) for x in inputs]


def zeros_like(x: Operand) -> Operand:
    return Operand.of(np.zeros(*x.type))


def same_as(function: Callable[..., Operand]) -> Callable[..., Operand | None]:
    """The derivative of an operator of one operand, which computes the same as `function` of its arguments."""
    return lambda g, y, x, **options: gradients([function(x, **options)], [g], [x])[0]


def _propagate(
    outputs: Sequence[Operand],
    seeds: Sequence[Operand | None],
    ends: Collection[Operand],
    varying: set[Operand],
    totals: dict[Operand, Operand],
) -> None:
    """Add to the `totals` of those `ends` that are `varying`."""

    def add(x: Operand, gradient: Operand | None) -> None:
        if gradient and x in varying:
            gradient = _unbroadcast(gradient, x)
            totals[x] = totals[x] + gradient if x in totals else gradient

    nodes = in_order(outputs, known=ends)
    for node in nodes:
        if not varying.isdisjoint(node.inputs):
            varying.update(y for y in node.outputs if y.dtype.kind in "fc")
    for y, seed in zip(outputs, seeds, strict=True):
        add(y, seed)
    for node in reversed(nodes):
        given = [None if y in ends else totals.pop(y, None) for y in node.outputs]
        if not any(given):
            continue
        with labelled(node.label):
            if node.op.for_training and (respelled := node.op.for_training(node)):
                _propagate(respelled, given, set(node.inputs), varying, totals)
            elif node.op.derive:
                for x, gradient in zip(node.inputs, _derived(node, given)):
                    add(x, gradient)
            elif node.op.define:
                _propagate(node.expand(), given, set(node.inputs), varying, totals)
            else:
                raise AutogradError(f"{node} has no derivative")


def _derived(node: Node, given: Sequence[Operand | None]) -> Sequence[Operand | None]:
    assert node.op.derive
    seeds = [g or zeros_like(y) for g, y in zip(given, node.outputs)]
    ends = (seeds, node.outputs) if node.op.gives_list else (seeds[0], node.output)
    args, options = node.op.split(node.arguments)
    found = node.op.derive(*ends, *args, **options)
    return found if isinstance(found, Sequence) else [found]


def _unbroadcast(gradient: Operand, x: Operand) -> Operand:
    """Sum over the axes along which `x` was repeated."""
    shape = shapes.at_rank(x.shape, gradient.rank)
    if axes := [axis for axis, size in enumerate(gradient.shape) if size != shape[axis]]:
        gradient = gradient.reduce_sum(axes=axes)
    return gradient if gradient.shape == x.shape else gradient.reshape(x.shape)

"""Factories for the operators that are rows of a table."""

from collections.abc import Callable
from typing import Any, ParamSpec

import numpy as np

from litewebnn.graph import Operand, Primitive, Result, primitive, shapes
from litewebnn.graph.dtypes import DTypeSet
from litewebnn.graph.primitive import common_dtype

P = ParamSpec("P")
Kernel = Callable[..., Any]
Derivative = Callable[..., Any]
MASK = np.dtype(np.uint8)


def row(
    name: str,
    doc: str,
    rule: Callable[P, Result],
    kernel: Kernel | None,
    traits: primitive,
    derive: Derivative | None = None,
) -> Primitive[P, Operand]:
    """The operator `name`, from a rule that it shares with the other rows of its table."""
    rule.__name__, rule.__doc__ = name, doc
    op = traits(rule)
    op.compute, op.derive = kernel, derive
    return op


def unary(
    name: str, takes: DTypeSet, kernel: Kernel, doc: str, derive: Derivative, wgsl: str | None = None
) -> Primitive[[Operand], Operand]:
    def rule(input: Operand) -> Result:
        return Result(input.shape, input.dtype)

    return row(name, doc, rule, kernel, primitive(takes, elementwise=True, wgsl=wgsl), derive)


def predicate(
    name: str, takes: DTypeSet, kernel: Kernel, doc: str, wgsl: str, webnn: str | bool = True
) -> Primitive[[Operand], Operand]:
    def rule(a: Operand) -> Result:
        return Result(a.shape, MASK)

    return row(
        name,
        f"{doc} Gives uint8 ones and zeros.",
        rule,
        kernel,
        primitive(takes, webnn=webnn, elementwise=True, wgsl=wgsl),
    )


def binary(
    name: str, takes: DTypeSet, kernel: Kernel, doc: str, derive: Derivative, wgsl: str | None = None
) -> Primitive[[Operand, Operand], Operand]:
    def rule(a: Operand, b: Operand) -> Result:
        return Result(shapes.broadcast(a.shape, b.shape), common_dtype(a=a, b=b))

    return row(
        name,
        f"{doc} The operands broadcast.",
        rule,
        kernel,
        primitive(takes, elementwise=True, wgsl=wgsl),
        derive,
    )


def relation(
    name: str, takes: DTypeSet, kernel: Kernel, doc: str, wgsl: str
) -> Primitive[[Operand, Operand], Operand]:
    def rule(a: Operand, b: Operand) -> Result:
        common_dtype(a=a, b=b)
        return Result(shapes.broadcast(a.shape, b.shape), MASK)

    doc = f"{doc} The operands broadcast. Gives uint8 ones and zeros."
    return row(name, doc, rule, kernel, primitive(takes, elementwise=True, wgsl=wgsl))

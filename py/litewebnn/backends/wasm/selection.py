"""Which kernel does a node. The files of `emitters/` register an emitter for each operator that has one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm.records import Record, Type
from litewebnn.graph import Dims, Node, Operand
from litewebnn.graph.dtypes import name_of
from litewebnn.passes.assembly import Reuse, View
from litewebnn.passes.epilogues import Chain

ELEMENT = 6
"""The cost of reading and writing an element."""


class Step(NamedTuple):
    """One call of a kernel. `cost` is roughly its time in multiply-adds, and each thread needs `scratch` bytes."""

    kernel: str
    record: Record
    cost: int = 0
    scratch: int = 0


Work = Sequence[Step | View | Reuse]
Emitter = Callable[[Node, Chain], Work]
Test = Callable[[Node], object]

_NUMERIC_KINDS = set("biufc")
_EMITTERS: dict[str, list[tuple[Sequence[Test], Emitter]]] = {}


def emits(*names: str, when: Sequence[Test]) -> Callable[[Emitter], Emitter]:
    """Register an emitter, for the nodes of some operators that pass each of the tests."""

    def register(emit: Emitter) -> Emitter:
        for name in names:
            _EMITTERS.setdefault(name, []).append((when, emit))
        return emit

    return register


def emitter_of(node: Node) -> Emitter | None:
    for tests, emit in () if node.has_empty_tensor else _EMITTERS.get(node.op.name, ()):
        for test in tests:
            if not test(node):
                break
        else:
            return emit
    return None


def has_kernel(node: Node) -> bool:
    if node.op is ops.loop:
        operands = (*node.inputs, *node["body"].outputs)
        return is_numeric(node) and all(x.size for x in operands) and all(map(has_kernel, node["body"].work))
    if node.op is ops.host:
        return is_numeric(node) and not node.has_empty_tensor
    if node.op is ops.subgraph:
        return is_numeric(node) and not node.has_empty_tensor and all(map(has_kernel, node["graph"].work))
    return emitter_of(node) is not None


def is_float(node: Node) -> bool:
    return {x.dtype.char for x in node.inputs + node.outputs} == {"f"}


def is_numeric(node: Node) -> bool:
    return _NUMERIC_KINDS.issuperset([x.dtype.kind for x in node.inputs])


def is_bytes(x: Operand) -> bool:
    return x.dtype in (np.int8, np.uint8)


def type_of(x: Operand) -> Type:
    return Type[name_of(x.dtype).upper()]


def rounded_up(count: int, unit: int) -> int:
    return count + -count % unit


def nest(sizes: Sequence[int], *steps: Sequence[int], depth: int) -> list[Dims]:
    """`depth` sizes and then each list of steps, with the axes merged that all of them cross evenly.

    It is empty if more axes than that are left.
    """
    merged: list[list[int]] = []
    for axis in zip(sizes, *steps, strict=True):
        if merged and all(outer == inner * axis[0] for outer, inner in zip(merged[-1][1:], axis[1:])):
            merged[-1] = [merged[-1][0] * axis[0], *axis[1:]]
        elif axis[0] > 1:
            merged.append(list(axis))
    if len(merged) > depth:
        return []
    padding = [[1] * (1 + len(steps))] * (depth - len(merged))
    return [tuple(map(int, column)) for column in zip(*padding, *merged)]

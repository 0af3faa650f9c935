"""Emitters for operators that move elements, of any type. Most are boxes to copy, and some need no copy."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm.elementwise import type_of
from litewebnn.backends.wasm.records import At, Copy, Gather
from litewebnn.backends.wasm.selection import Reuse, Step, View, Work, emits, is_numeric, nest, steps_of
from litewebnn.graph import Dims, Node, Operand, constant, shapes
from litewebnn.passes.epilogues import Chain


class Box(NamedTuple):
    """Steps count elements. Those in the target are by default its own."""

    source: At
    source_steps: Sequence[int]
    target: At
    sizes: Sequence[int]
    target_steps: Sequence[int] | None = None

    @property
    def width(self) -> int:
        """The bytes that the kernel moves as one."""
        return 1 if self.source.operand.dtype.itemsize % 4 else 4

    def loops(self) -> list[Dims]:
        cells = self.source.operand.dtype.itemsize // self.width
        target_steps = steps_of(self.target.operand.shape) if self.target_steps is None else self.target_steps
        steps = ([*(step * cells for step in own), 1] for own in (self.source_steps, target_steps))
        return nest([*self.sizes, cells], *steps, depth=5)


def copy(box: Box) -> Step:
    sizes, x_steps, y_steps = box.loops()
    return Step("copy", Copy(box.source, box.target, box.width, sizes, x_steps, y_steps))


def copy_whole(source: Operand, target: Operand) -> Step:
    return copy(Box(At(source), [1], At(target), [source.size], [1]))


def _at(x: Operand, places: Sequence[int]) -> At:
    return At(x, x.dtype.itemsize * sum(place * step for place, step in zip(places, steps_of(x.shape))))


def _pieces(whole: Operand, parts: Sequence[Operand], axis: int) -> list[At]:
    """Where each part begins in the whole."""
    starts = accumulate((part.shape[axis] for part in parts[:-1]), initial=0)
    return [_at(whole, [*[0] * axis, start]) for start in starts]


def _boxes(node: Node) -> list[Box]:
    op, x, y, steps = node.op, node.input, node.output, steps_of(node.input.shape)
    if op is ops.transpose:
        return [Box(At(x), [steps[axis] for axis in node["permutation"]], At(y), y.shape)]
    if op is ops.expand:
        return [Box(At(x), [0] * (y.rank - x.rank) + steps, At(y), y.shape)]
    if op is ops.tile:
        sizes = tuple(size for pair in zip(node["repetitions"], x.shape) for size in pair)
        return [Box(At(x), [own for step in steps for own in (0, step)], At(y), sizes, steps_of(sizes))]
    if op is ops.reverse:
        last = [(size - 1) * (axis in node["axes"]) for axis, size in enumerate(x.shape)]
        return [Box(_at(x, last), [-step if end else step for step, end in zip(steps, last)], At(y), y.shape)]
    if op is ops.slice:
        return [Box(_at(x, node["starts"]), [*map(math.prod, zip(steps, node["strides"]))], At(y), y.shape)]
    if op is ops.pad:
        filler = Box(At(constant(node["value"], x.dtype)), [0] * x.rank, At(y), y.shape)
        return [filler, Box(At(x), steps, _at(y, node["beginning_padding"]), x.shape)]
    if op is ops.split:
        parts = zip(_pieces(x, node.outputs, node["axis"]), node.outputs)
        return [Box(start, steps, At(part), part.shape) for start, part in parts]
    parts = zip(_pieces(y, node.inputs, node["axis"]), node.inputs)
    return [Box(At(part), steps_of(part.shape), start, part.shape) for start, part in parts]


def _is_boxes(node: Node) -> bool:
    return node["mode"] in (None, "constant") and all(box.loops() for box in _boxes(node))


@emits(
    "transpose", "expand", "tile", "reverse", "slice", "pad", "split", "concat", when=[is_numeric, _is_boxes]
)
def _move(node: Node, chain: Chain) -> Work:
    def moved(box: Box) -> Step | View:
        result = box.target.operand
        is_stretch = node.op in (ops.slice, ops.split) and all(
            size == 1 or step == own
            for size, step, own in zip(box.sizes, box.source_steps, steps_of(result.shape))
        )
        return View(result, box.source) if is_stretch else copy(box)

    return [*map(moved, _boxes(node))]


@emits("reshape", when=[is_numeric])
def _reshape(node: Node, chain: Chain) -> Work:
    return [View(node.output, At(node.input))]


def _update_box(node: Node) -> Box:
    return Box(At(node["update"]), steps_of(node["update"].shape), At(node.output), node["update"].shape)


@emits(
    "update_slice",
    when=[is_numeric, lambda node: node["starts"].dtype == np.int32 and _update_box(node).loops()],
)
def _update(node: Node, chain: Chain) -> Work:
    x, box = node.input, _update_box(node)
    cells = np.multiply(steps_of(x.shape), x.dtype.itemsize // box.width)
    bounds = constant(np.stack([np.subtract(x.shape, box.sizes), cells], 1), "int32")
    record = copy(box).record
    assert isinstance(record, Copy)
    return [
        Reuse(node.output, x),
        Step("copy", record._replace(starts=node["starts"], bounds=bounds, rank=x.rank)),
    ]


@emits("gather", when=[is_numeric, lambda node: node["indices"].dtype in ("int32", "int64")])
def _gather(node: Node, chain: Chain) -> Work:
    (x, indices), (outer, size, inner) = node.inputs, shapes.around(node.input.shape, node["axis"])
    row = inner * x.dtype.itemsize
    return [Step("gather", Gather(x, node.output, indices, type_of(indices), outer, size, row, indices.size))]

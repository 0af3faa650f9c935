"""Emitters for operators that move elements, of any type. Most are boxes to copy, and some need no copy."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm import packing
from litewebnn.backends.wasm.records import At, Copy, Gather
from litewebnn.backends.wasm.selection import (
    ELEMENT,
    Step,
    Work,
    emits,
    is_numeric,
    nest,
    type_of,
)
from litewebnn.graph import Dims, Node, Operand, constant, shapes
from litewebnn.passes.assembly import Reuse, View
from litewebnn.passes.epilogues import Chain
from litewebnn.passes.strides import steps_of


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


def copy(box: Box, in_fours: bool = True) -> Step:
    """Bytes go four at a time where they can."""
    (sizes, x_steps, y_steps), width = box.loops(), box.width
    moving = [step for steps in (x_steps, y_steps) for size, step in zip(sizes[:-1], steps) if size > 1]
    if (
        width == x_steps[-1] == y_steps[-1] == 1
        and not any(each % 4 for each in (sizes[-1], *moving))
        and in_fours
    ):
        steps = ([*(step // 4 for step in own[:-1]), 1] for own in (x_steps, y_steps))
        (sizes, x_steps, y_steps), width = nest([*sizes[:-1], sizes[-1] // 4], *steps, depth=5), 4
    return Step(
        "copy",
        Copy(box.source, box.target, width, sizes, x_steps, y_steps),
        ELEMENT * math.prod(sizes) * width // 4,
    )


def copy_whole(source: Operand, target: Operand) -> Step:
    return copy(Box(At(source), [1], At(target), [source.size], [1]))


def _at(x: Operand, places: Sequence[int]) -> At:
    return At(x, x.dtype.itemsize * sum(place * step for place, step in zip(places, steps_of(x.shape))))


def _pieces(whole: Operand, parts: Sequence[Operand], axis: int) -> list[At]:
    """Where each part begins in the whole."""
    starts = accumulate((part.shape[axis] for part in parts[:-1]), initial=0)
    return [_at(whole, [*[0] * axis, start]) for start in starts]


def _borders(node: Node) -> Iterator[Box]:
    """What a pad adds: along each axis in turn, around what those before it have left."""
    x, y, before, value = (
        node.input,
        node.output,
        node["beginning_padding"],
        constant(node["value"], node.input.dtype),
    )
    for axis, size in enumerate(x.shape):
        for start, count in (0, before[axis]), (before[axis] + size, node["ending_padding"][axis]):
            if count:
                sizes = (*x.shape[:axis], count, *y.shape[axis + 1 :])
                yield Box(At(value), [0] * x.rank, _at(y, [*before[:axis], start]), sizes)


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
        return [*_borders(node), Box(At(x), steps, _at(y, node["beginning_padding"]), x.shape)]
    if op is ops.split:
        parts = zip(_pieces(x, node.outputs, node["axis"]), node.outputs)
        return [Box(start, steps, At(part), part.shape) for start, part in parts]
    parts = zip(_pieces(y, node.inputs, node["axis"]), node.inputs)
    return [Box(At(part), steps_of(part.shape), start, part.shape) for start, part in parts]


def _is_boxes(node: Node) -> bool:
    """Whether a node copies boxes that each take at most five loops. Four axes always do, but a tile's count twice."""
    has_few_axes = node.output.rank <= 4 and node.op is not ops.tile
    return node["mode"] in (None, "constant") and (has_few_axes or all(box.loops() for box in _boxes(node)))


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


@emits("reshape", "bitcast", when=[is_numeric])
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
    step = copy(box, in_fours=False)
    assert isinstance(step.record, Copy)
    moved = step.record._replace(starts=node["starts"], bounds=bounds, rank=x.rank)
    return [Reuse(node.output, x), step._replace(record=moved)]


def _by_rows(kernel: str, x: Operand, y: Operand, indices: Operand, shape: Dims) -> Step:
    outer, size, inner = shape
    record = Gather(x, y, indices, type_of(indices), outer, size, inner * x.dtype.itemsize, indices.size)
    return Step(kernel, record, ELEMENT * outer * indices.size * (inner + 4))


def _has_signed_indices(node: Node) -> bool:
    return node.inputs[1].dtype in ("int32", "int64")


@emits("gather", when=[is_numeric, _has_signed_indices])
def _gather(node: Node, chain: Chain) -> Work:
    return [
        _by_rows(
            "gather", node.input, node.output, node["indices"], shapes.around(node.input.shape, node["axis"])
        )
    ]


@emits("scatter_nd", when=[is_numeric, _has_signed_indices, lambda node: node["indices"].shape[-1] == 1])
def _scatter(node: Node, chain: Chain) -> Work:
    (x, indices, updates), y = node.inputs, node.output
    return [Reuse(y, x), _by_rows("scatter", updates, y, indices, shapes.around(x.shape, 0))]


@emits("scatter_add", when=[lambda node: node.input.dtype == np.float32, _has_signed_indices])
def _scatter_add(node: Node, chain: Chain) -> Work:
    (terms, places), y = node.inputs, node.output
    clear = copy(Box(At(packing.zeros(1)), [0], At(y), [y.size], [1]))
    return [clear, _by_rows("scatter_add", terms, y, places, y.shape)]

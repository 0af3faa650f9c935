"""Strided access, by which a kernel reads what was transposed, sliced or repeated without a copy."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Dims, Node, Operand

Axis = tuple[tuple[int, int], ...]
"""Nested loops, each with its size and its step. Heads that share their keys take two, and a single cell none."""


def steps_of(shape: Dims) -> list[int]:
    """How many elements apart neighbours are along each axis; 0 along one of size 1, which may broadcast."""
    return [math.prod(shape[axis + 1 :]) * (size > 1) for axis, size in enumerate(shape)]


class Strided(NamedTuple):
    """An order of access to an operand's elements: nested loops for each axis, from the element `start`."""

    axes: tuple[Axis, ...]
    start: int = 0

    @classmethod
    def whole(cls, shape: Dims) -> "Strided":
        return cls(tuple(_merged([loop]) for loop in zip(shape, steps_of(shape))))

    @property
    def shape(self) -> Dims:
        return tuple(math.prod(size for size, _ in axis) for axis in self.axes)

    @property
    def loops(self) -> Axis:
        """The fewest nested loops that visit the same elements."""
        return _merged([loop for axis in self.axes for loop in axis])

    def matrix_steps(self) -> tuple[int, ...]:
        """The strides of the last two axes, or nothing if one of them takes several loops."""
        last = self.axes[-2:]
        return tuple(axis[0][1] if axis else 1 for axis in last) if max(map(len, last)) <= 1 else ()

    def offsets(self) -> Array:
        """The offset of each matrix's first element."""
        offsets = np.array(self.start)
        for size, step in (loop for axis in self.axes[:-2] for loop in axis):
            offsets = np.add.outer(offsets, np.arange(size) * step)
        return offsets.reshape(self.shape[:-2])

    def after(self, node: Node) -> "Strided | None":
        shape = node.output.shape
        if node.op is ops.transpose:
            return self._replace(axes=tuple(self.axes[axis] for axis in node["permutation"]))
        if node.op is ops.expand:
            return self.expanded(shape)
        return self._reshaped(shape) if node.op is ops.reshape else self._sliced(node)

    def expanded(self, shape: Dims) -> "Strided":
        axes = ((),) * (len(shape) - len(self.axes)) + self.axes
        return self._replace(axes=tuple(axis or _merged([(size, 0)]) for axis, size in zip(axes, shape)))

    def _reshaped(self, shape: Dims) -> "Strided | None":
        loops, axes = [*self.loops], []
        for wanted in shape:
            axis = []
            while wanted > 1:
                size, step = loops.pop(0)
                if size % wanted and wanted % size:
                    return None
                if size > wanted:
                    loops.insert(0, (size // wanted, step))
                    size, step = wanted, step * size // wanted
                axis.append((size, step))
                wanted //= size
            axes.append(tuple(axis))
        return self._replace(axes=tuple(axes))

    def _sliced(self, node: Node) -> "Strided | None":
        if any(len(axis) > 1 for axis in self.axes):
            return None
        steps = [axis[0][1] if axis else 0 for axis in self.axes]
        loops = zip(node.output.shape, map(math.prod, zip(steps, node["strides"])))
        return Strided(
            tuple(_merged([loop]) for loop in loops),
            self.start + sum(map(math.prod, zip(steps, node["starts"]))),
        )


def _merged(loops: Sequence[tuple[int, int]]) -> Axis:
    merged: list[tuple[int, int]] = []
    for size, step in loops:
        if merged and merged[-1][1] == size * step:
            merged[-1] = merged[-1][0] * size, step
        elif size > 1:
            merged.append((size, step))
    return tuple(merged)


class StridedRead(NamedTuple):
    source: Operand
    access: Strided
    factor: Operand | None = None


def readings(x: Operand, scaled_from: float = math.inf) -> Iterator[StridedRead]:
    """Each strided read that gives `x`, the earliest source first. A large product with a number becomes a factor."""
    if not x.is_constant and (node := x.made_by(ops.transpose, ops.reshape, ops.expand, ops.slice)):
        for reading in readings(node.input, scaled_from):
            if access := reading.access.after(node):
                yield reading._replace(access=access)
    elif not x.is_constant and x.size > scaled_from and (node := x.made_by(ops.mul)):
        source, factor = sorted(node.inputs, key=lambda operand: operand.is_constant)
        if factor.is_constant and factor.size == 1 and source.shape == x.shape:
            yield from (reading._replace(factor=ops.reshape(factor, [])) for reading in readings(source))
    yield StridedRead(x, Strided.whole(x.shape))

"""Runs a graph on the SIMD kernels, in memory that is planned once, and on NumPy's for what they lack."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np

from litewebnn import ops
from litewebnn.backends import timing
from litewebnn.backends.simd import arena
from litewebnn.backends.simd.instructions import SLACK, WORDS, At, Field, roomy
from litewebnn.backends.simd.library import Kernels
from litewebnn.backends.simd.selection import Task, select
from litewebnn.graph import Array, Graph, Node, Operand

Values = dict[Operand, Array]
Step = Callable[[Values], object]


class Machine:
    """Neighbouring kernels run in one call, so a run does no Python for them."""

    def __init__(self, graph: Graph, kernels: Kernels):
        self._graph, self._kernels = graph, kernels
        self._tasks = select(graph)
        self._held: list[Array] = []
        """What the instructions point at."""
        self._views = self._lay_out()
        read_by_numpy = [x for task in self._tasks if task.instructions is None for x in task.nodes[0].inputs]
        self._fixed = self._views | {
            x: x.evaluate() for x in {*read_by_numpy, *graph.outputs} if x.is_constant
        }
        self._last_readers = {x: task for task in self._tasks for node in task.nodes for x in node.inputs}
        self._steps = [*self._batched()]

    def _lay_out(self) -> Values:
        """A view of the arena for each operand that a kernel touches. A reshape's is that of its input."""
        homes: dict[Operand, Operand] = {}
        for task in self._tasks:
            if task.instructions is not None and task.nodes[0].op is ops.reshape:
                x = task.nodes[0].input
                homes[task.nodes[0].output] = homes.setdefault(x, x)
            for field in (field for instruction in task.instructions or () for field in instruction):
                if isinstance(field, At) and not field.operand.is_constant:
                    homes.setdefault(field.operand, field.operand)
        touched = [[x for node in task.nodes for x in (*node.inputs, *node.outputs)] for task in self._tasks]
        lives: dict[Operand, arena.Life] = {}
        for step, operands in enumerate([self._graph.inputs, *touched, self._graph.outputs]):
            for home in (homes[x] for x in operands if x in homes):
                lives[home] = arena.Life(lives[home].first if home in lives else step, step, home.size)
        offsets, size = arena.place(lives)
        memory = np.zeros(size + SLACK, np.float32)
        return {
            x: memory[offsets[home] : offsets[home] + x.size].reshape(x.shape) for x, home in homes.items()
        }

    def _batched(self) -> Iterator[tuple[list[Task], Step, list[Step]]]:
        """Runs of tasks, each with a step that does them all, and with a step for each alone."""
        for is_numpy, group in groupby(self._tasks, lambda task: task.instructions is None):
            tasks = list(group)
            if is_numpy:
                for task in tasks:
                    spent = {x for x in task.nodes[0].inputs if self._last_readers[x] is task} - {
                        *self._graph.outputs
                    }
                    step = partial(self._compute, task.nodes[0], spent)
                    yield [task], step, [step]
                continue
            words = [
                [b"".join(map(self._word, i)).ljust(4 * WORDS, b"\0") for i in task.instructions or ()]
                for task in tasks
            ]
            address = self._address(np.frombuffer(b"".join(b"".join(own) for own in words), np.int32))
            starts = np.cumsum([0, *map(len, words)]).tolist()
            alone = [self._call(address + 4 * WORDS * start, len(own)) for start, own in zip(starts, words)]
            yield tasks, self._call(address, starts[-1]), alone

    def _call(self, address: int, count: int) -> Step:
        kernels = self._kernels
        return lambda values: kernels(address, count)

    def _address(self, array: Array) -> int:
        self._held.append(array)
        return int(array.__array_interface__["data"][0])

    def _word(self, field: Field) -> bytes:
        if isinstance(field, At):
            array = (
                roomy(field.operand.evaluate()) if field.operand.is_constant else self._views[field.operand]
            )
            return struct.pack("<I", self._address(array) + 4 * field.offset)
        if isinstance(field, np.ndarray):
            return struct.pack("<I", self._address(field))
        return struct.pack("<f" if isinstance(field, float) else "<i", field or 0)

    def _compute(self, node: Node, spent: set[Operand], values: Values) -> None:
        reads_arena = any(x in self._views for x in node.inputs)
        for operand, array in zip(node.outputs, node.compute(values)):
            if operand in self._views:
                self._views[operand][...] = array
            else:  # a view of the arena would not outlast the buffer's life
                values[operand] = array.copy() if reads_arena and array.base is not None else array
        for operand in spent:
            del values[operand]

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        """The outputs, which may be views that the next run overwrites."""
        values = dict(self._fixed)
        for operand, array in zip(self._graph.inputs, arrays, strict=True):
            if operand in values:
                values[operand][...] = array
            else:
                values[operand] = array
        with np.errstate(all="ignore"):
            for tasks, together, alone in self._steps:
                if not timing.is_on():
                    together(values)
                    continue
                for task, step in zip(tasks, alone):
                    with timing.timed("numpy" if task.instructions is None else "simd", task.nodes):
                        step(values)
        return [values[x] for x in self._graph.outputs]

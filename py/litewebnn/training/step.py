"""Compiles a loss, its gradients, their clipping and the optimizer's update into one graph."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from litewebnn import ops
from litewebnn.autograd.cell import bring_back
from litewebnn.autograd.data import as_content, check_ids
from litewebnn.autograd.tensor import Tensor
from litewebnn.autograd.tracing import Trace
from litewebnn.errors import ArgumentError, AutogradError, BackendError, located
from litewebnn.graph import Array, Graph, Operand, TensorType
from litewebnn.graph.gradients import gradients
from litewebnn.optim import Optimizer, Update, checked
from litewebnn.runtime.compiler import Backend, DeviceKind, Settings
from litewebnn.runtime.loop import Loop, compile_loop
from litewebnn.runtime.report import Report

_SHAPES_KEPT = 8


def compile_step(
    loss_fn: Callable[..., Tensor],
    optimizer: Optimizer,
    backend: Backend = "auto",
    max_norm: float = 0,
    *,
    device: DeviceKind | None = None,
) -> "CompiledStep":
    """A training step: `loss = await step(x, y)` differentiates `loss_fn` and moves the optimizer's parameters.

    `loss_fn` takes tensors and gives the loss. It is traced once for each set of shapes, so its Python runs only
    then. Gradients are scaled down if their joint norm is above `max_norm`, unless that is 0. `backend` and
    `device` are as for `Model.compile`.
    """
    if not callable(loss_fn) or not isinstance(optimizer, Optimizer):
        raise ArgumentError("compile_step takes a function that gives the loss, and then an optimizer")
    settings = Settings.checked(backend, device, "preferred")
    return CompiledStep(loss_fn, optimizer, settings, checked("max_norm", max_norm, "0 or more"))


class CompiledStep:
    """Keeps the weights and moments between steps. Until `sync`, reading them raises `AutogradError`."""

    def __init__(
        self, loss_fn: Callable[..., Tensor], optimizer: Optimizer, settings: Settings, max_norm: float
    ):
        self.optimizer = optimizer
        self.report = Report((), (), 0)
        """Where the nodes of the latest step were placed, and why."""
        self._loss_fn, self._settings, self._max_norm = loss_fn, settings, max_norm
        self._programs: dict[tuple[TensorType, ...], _Program] = {}
        self._is_closed = False
        self._turn = asyncio.Lock()

    def __call__(self, *inputs: ArrayLike) -> Coroutine[Any, Any, float]:
        """Take one step, and give the loss from before it. One that fails changes nothing.

        The inputs are copied at once. Floats take the parameters' data type, and integers become `TokenIds`.
        """
        if self._is_closed:
            raise BackendError("the step is closed")
        floats, arrays = max(p.dtype for p in self.optimizer.params), []
        for i, data in enumerate(inputs):
            with located(f"input {i}"):
                arrays.append(as_content(data, floats))
        return self._in_turn(arrays)

    async def _in_turn(self, arrays: list[Array]) -> float:
        async with self._turn:
            types = tuple(TensorType(array.shape, array.dtype) for array in arrays)
            program = self._programs.pop(types, None)
            if not program or not program.is_current():
                await self._bring_back()
                program = _Program(self.optimizer)
                await program.compile(self._loss_fn, types, self._max_norm, self._settings)
            self._programs[types], self.report = program, program.report
            if len(self._programs) > _SHAPES_KEPT:
                del self._programs[next(iter(self._programs))]
            return await program.run(arrays)

    async def sync(self) -> None:
        """Bring the weights and moments back, to read, save or use them eagerly. Steps may go on afterwards."""
        async with self._turn:
            await self._bring_back()

    async def _bring_back(self) -> None:
        await bring_back(self.optimizer.cells(range(len(self.optimizer.params))))

    def close(self) -> None:
        """Refuse new steps, and free the compiled graphs. The last weights stay until `sync` has fetched them."""
        self._is_closed = True
        self._programs.clear()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.sync()
        finally:
            self.close()


class _Program:
    """The step for one set of shapes, and the keeper of its cells after it has run."""

    _loop: Loop
    report: Report

    def __init__(self, optimizer: Optimizer):
        self._optimizer = optimizer
        self._held: Sequence[Array | None] = ()
        """The cells' arrays when the loop's state was last the same."""

    async def compile(
        self, loss_fn: Callable[..., Tensor], types: Sequence[TensorType], max_norm: float, settings: Settings
    ) -> None:
        optimizer, inputs, trace = self._optimizer, [Operand(*type) for type in types], Trace(trains=True)
        with trace.running():
            result = loss_fn(*map(Tensor._result, inputs))
            if not isinstance(result, Tensor) or result.numel != 1 or result.dtype.kind != "f":
                raise AutogradError(f"the loss must be a tensor of one float, not {result!r:.80}")
            loss = result.operand()
            free = {i: p.operand() for i, p in enumerate(optimizer.params) if p.requires_grad}
        found = gradients([loss], [loss.like(np.ones(loss.shape))], [*free.values()])
        grads = {i: g for i, g in zip(free, found) if g}
        if not grads:
            raise AutogradError("the loss depends on none of the optimizer's parameters that aren't frozen")

        self._chosen, self._cells = [*grads], optimizer.cells(grads)
        state = [trace.operand(cell, is_frozen=False) for cell in self._cells]
        sample = optimizer.rates(grads)
        rates = Operand(sample.shape, sample.dtype)
        following = Update(type(optimizer).rule, len(grads), max_norm)(rates, *grads.values(), *state)
        ends = [extreme(ids) for ids, _ in trace.limits for extreme in (ops.reduce_min, ops.reduce_max)]
        read = Graph([], [loss]).uses()
        others = {
            cell: x for cell, x in trace.cells.items() if x in read and not x.is_constant and x not in state
        }
        self._others, self._draws = [*others], [*trace.draws.values()]
        self._limits, self._watched = [limit for _, limit in trace.limits for _ in range(2)], trace.watched
        graph = Graph([*inputs, rates, *others.values(), *trace.draws, *state], [loss, *ends, *following])
        self._loop, self.report = await compile_loop(graph, settings, carried=len(state))

    def is_current(self) -> bool:
        return all(read() is value for read, value in self._watched)

    async def run(self, arrays: Sequence[Array]) -> float:
        held = self._held or [None] * len(self._cells)
        if not all(
            cell.keeper is self or (not cell.keeper and cell.array is own)
            for cell, own in zip(self._cells, held)
        ):
            await bring_back(self._cells)
            state = [cell.read() for cell in self._cells]
            self._loop.write(state)
            self._held = state
        await bring_back(self._others)
        rates, others = self._optimizer.rates(self._chosen), (cell.read() for cell in self._others)
        loss, *ends = await self._loop.run([*arrays, rates, *others, *(draw() for draw in self._draws)])
        for end, limit in zip(ends, self._limits):
            check_ids(end, limit)
        self._loop.advance()
        self._optimizer.count_step()
        self._held = ()
        for cell in self._cells:
            cell.keeper = self
        return float(loss.item())

    async def give_back(self) -> None:
        self._held = state = await self._loop.read()
        for cell, array in zip(self._cells, state):
            if cell.keeper is self:
                cell.write(array)

"""Compiles a loss, its gradients, their clipping and the optimizer's update into one graph."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from litewebnn import limits, ops
from litewebnn.autograd.cell import bring_back
from litewebnn.autograd.data import as_content, check_ids
from litewebnn.autograd.tensor import Tensor
from litewebnn.errors import ArgumentError, AutogradError, BackendError, DeviceLost, located
from litewebnn.graph import Array, Graph, Operand, TensorType
from litewebnn.graph.gradients import gradients
from litewebnn.graph.rewrite import substituted
from litewebnn.optim.base import Optimizer, Update, checked, joint_norm
from litewebnn.runtime.compiler import Backend, DeviceKind, Settings
from litewebnn.runtime.loop import Loop, compile_loop
from litewebnn.runtime.report import Report
from litewebnn.runtime.waiting import Closing
from litewebnn.training.forms import Form
from litewebnn.training.recording import Recorder, Recording

_PROGRAMS_KEPT = 8


def compile_step(
    loss_fn: Callable[..., Tensor],
    optimizer: Optimizer,
    backend: Backend = "auto",
    max_norm: float = 0,
    *,
    device: DeviceKind | None = None,
) -> "CompiledStep":
    """A training step: `loss = await step(x, y)` differentiates `loss_fn` and moves the optimizer's parameters.

    `loss_fn` takes tensors and gives the loss. It is traced for each set of shapes, and again whenever a value that
    it reads may have changed, so a step follows variables and noise as eager code does. Gradients are scaled down
    if their joint norm is above `max_norm`, unless that is 0. `backend` and `device` are as for `Model.compile`.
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
        self._settings, self._max_norm = settings, max_norm
        self._recorder = Recorder(loss_fn, optimizer)
        self._programs: dict[Form, _Program] = {}
        self._is_closed = False
        self._turn = asyncio.Lock()

    def __call__(self, *inputs: ArrayLike) -> Coroutine[Any, Any, float]:
        """Take one step, and give the loss from before it. One that fails, or isn't finite, changes no weight.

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
            with limits.within_memory("take the step"):
                recording = await self._recorder.recording(types)
            losses: list[str] = []
            while True:
                try:
                    with limits.within_memory("take the step"):
                        if (loss := await (await self._program(recording, losses)).run(arrays)) is not None:
                            return loss
                except DeviceLost as error:
                    losses.append(str(error))
                    self._programs.clear()

    async def _program(self, recording: Recording, losses: Sequence[str]) -> "_Program":
        program = self._programs.pop(recording.form, None)
        if not program or not program.adopt(recording):
            if not program:
                self._recorder.note_compile(recording)
            await self._bring_back()
            program = _Program(self.optimizer, recording, program.varying if program else [])
            await program.compile(program.graph(self._max_norm), self._settings, losses)
        self._programs[recording.form], self.report = program, program.report
        if len(self._programs) > _PROGRAMS_KEPT:
            del self._programs[next(iter(self._programs))]
        return program

    async def sync(self) -> None:
        """Bring the weights and moments back, to read, save or use them eagerly. Steps may go on afterwards."""
        async with self._turn:
            await self._bring_back()

    async def _bring_back(self) -> None:
        await bring_back(self.optimizer.cells(range(len(self.optimizer.params))))

    def close(self) -> Awaitable[None]:
        """Refuse new steps, and free the compiled graphs. Await it to wait for the accepted ones.

        The last weights stay until `sync` has fetched them.
        """
        self._is_closed = True
        self._recorder.clear()
        self._programs.clear()
        return Closing(self._turn)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.sync()
        finally:
            self.close()


class _Program:
    """The step for one form of the loss, and the keeper of its cells after it has run."""

    _loop: Loop
    report: Report

    def __init__(self, optimizer: Optimizer, recording: Recording, varying: list[int]):
        self._optimizer, self._recording = optimizer, recording
        self.varying = varying
        """The places of the loss's constants that have been seen to change. They are inputs."""
        self._held: list[int] = []
        """The versions of the cells that the loop has."""

    async def compile(self, graph: Graph, settings: Settings, losses: Sequence[str]) -> None:
        self._loop, self.report = await compile_loop(graph, settings, len(self._cells), losses)

    def adopt(self, recording: Recording) -> bool:
        """Run with the values of another recording of this form. It can't if more of them are `varying` now."""
        if recording is not self._recording:
            if more := recording.form.changes(self._recording.form, but=self.varying):
                self.varying = [*self.varying, *more]
                return False
            self._recording = recording
        return True

    def graph(self, max_norm: float) -> Graph:
        """Add the gradients and the update to the loss, and note what a run has to feed it."""
        optimizer, recording = self._optimizer, self._recording
        trace, free, constants = recording.trace, recording.free, recording.form.constants
        varying = {constants[i]: Operand(*constants[i].type) for i in self.varying}
        loss, *ids = substituted(recording.graph, varying)
        found = gradients([loss], [loss.like(np.ones(loss.shape))], [*free.values()])
        grads = {i: g for i, g in zip(free, found) if g}
        if not grads:
            raise AutogradError("the loss depends on none of the optimizer's parameters that aren't frozen")

        self._chosen, self._cells = [*grads], optimizer.cells(grads)
        state = [trace.cells.get(cell) or Operand(cell.array.shape, cell.array.dtype) for cell in self._cells]
        sample = optimizer.rates(grads)
        rates = Operand(sample.shape, sample.dtype)
        following = Update(type(optimizer).rule, len(grads), max_norm)(rates, *grads.values(), *state)
        ends = [extreme(x) for x in ids for extreme in (ops.reduce_min, ops.reduce_max)]
        read = Graph([], [loss]).uses()
        others = {
            cell: x for cell, x in trace.cells.items() if x in read and not x.is_constant and x not in state
        }
        self._others = [*others]
        norm = joint_norm([*grads.values()], rates.dtype)
        return Graph(
            [*recording.inputs, rates, *others.values(), *trace.draws, *varying.values(), *state],
            [loss, norm, *ends, *following],
        )

    def _versions(self) -> list[int]:
        return [cell.version for cell in self._cells]

    async def run(self, arrays: Sequence[Array]) -> float | None:
        """The loss, or None if something else changed the weights meanwhile, so that the step must be taken again."""
        while kept := [
            cell for cell in self._others + self._cells * (self._held != self._versions()) if cell.keeper
        ]:
            await bring_back(kept)
        if self._held != self._versions():
            self._loop.write([cell.read() for cell in self._cells])
            self._held = self._versions()
        rates, others = self._optimizer.rates(self._chosen), (cell.read() for cell in self._others)
        loss, norm, *ends = await self._loop.run(
            [*arrays, rates, *others, *self._recording.feeds(self.varying)]
        )
        if self._held != self._versions():
            return None
        for i, end in enumerate(ends):
            check_ids(end, self._recording.trace.limits[i // 2][1])
        if not np.isfinite(loss + norm):
            raise AutogradError(
                f"the loss is {loss.item():g} and the gradients' norm {norm:g}, so no weight was changed"
            )
        self._loop.advance()
        self._optimizer.count_step()
        for cell in self._cells:
            cell.keeper, cell.version = self, cell.version + 1
        self._held = self._versions()
        return float(loss.item())

    async def give_back(self) -> None:
        versions = self._held
        try:
            state = await self._loop.read()
        except DeviceLost as error:
            raise BackendError(
                f"the weights since the last sync are lost, so restore a checkpoint: {error}"
            ) from None
        for cell, version, array in zip(self._cells, versions, state):
            if cell.version == version:
                cell.array, cell.keeper = array, None

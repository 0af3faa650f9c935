"""Compiles a loss, its gradients, their clipping and the optimizer's update into one graph."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from litewebnn import limits
from litewebnn.autograd.cell import LOST, Cell, bring_back
from litewebnn.autograd.data import MASK, as_content
from litewebnn.backends.protocol import DeviceKind
from litewebnn.cache import Cache
from litewebnn.errors import ArgumentError, AutogradError, BackendError, RangeError, TensorLost, located
from litewebnn.graph import Array, Graph, Operand, TensorType
from litewebnn.graph.gradients import gradients
from litewebnn.graph.rewrite import substituted
from litewebnn.io import resident
from litewebnn.optim.base import Optimizer, Update, checked, joint_norm
from litewebnn.passes import learning
from litewebnn.runtime.compiled import Compiled
from litewebnn.runtime.report import Report
from litewebnn.runtime.settings import Choice, Settings
from litewebnn.runtime.waiting import Closing
from litewebnn.training import results
from litewebnn.training.forms import Form
from litewebnn.training.recording import Recorder, Recording


def compile_step(
    loss_fn: Callable[..., Any],
    optimizer: Optimizer,
    backend: Choice = "auto",
    max_norm: float = 0,
    *,
    device: DeviceKind | None = None,
    threads: int | None = None,
) -> "CompiledStep":
    """A training step: `loss = await step(x, y)` differentiates `loss_fn` and moves the optimizer's parameters.

    `loss_fn` takes tensors and gives the loss, or a tuple that starts with it, or a dict with a "loss". It is traced
    for each set of shapes, and again whenever a value that it reads may have changed, so a step follows variables
    and noise as eager code does. Gradients are scaled down if their joint norm is above `max_norm`, unless that is
    0. `backend`, `device` and `threads` are as for `Model.compile`.
    """
    if not callable(loss_fn) or not isinstance(optimizer, Optimizer):
        raise ArgumentError("compile_step takes a function that gives the loss, and then an optimizer")
    settings = Settings.checked(backend, device, threads=threads)
    return CompiledStep(loss_fn, optimizer, settings, checked("max_norm", max_norm, "0 or more"))


class CompiledStep:
    """Keeps the weights, moments and buffers between steps. Until `sync`, reading them raises `AutogradError`."""

    def __init__(
        self, loss_fn: Callable[..., Any], optimizer: Optimizer, settings: Settings, max_norm: float
    ):
        self.optimizer = optimizer
        self.report = Report((), (), 0)
        """Where the nodes of the latest step were placed, and why."""
        self._settings, self._max_norm = settings, max_norm
        self._recorder = Recorder(loss_fn, optimizer)
        self._programs: Cache[Form, _Program] = Cache()
        self._buffers: set[Cell] = set()
        self._is_closed = False
        self._turn = asyncio.Lock()

    def __call__(self, *inputs: ArrayLike) -> Coroutine[Any, Any, Any]:
        """Take one step, and give the loss from before it. One that fails, or isn't finite, changes no weight.

        The inputs are copied at once. Floats take the parameters' data type, and integers become `TokenIds`.
        Tensors that the function gives beside the loss come as arrays, in their places.
        """
        if self._is_closed:
            raise BackendError("the step is closed")
        floats, arrays = max(p.dtype for p in self.optimizer.params), []
        for i, data in enumerate(inputs):
            with located(f"input {i}"):
                arrays.append(as_content(data, floats))
        return self._in_turn(arrays)

    async def _in_turn(self, arrays: list[Array]) -> Any:
        async with self._turn:
            types = tuple(TensorType(array.shape, array.dtype) for array in arrays)
            with limits.within_memory("take the step"):
                recording, shown = await self._recorder.recording(types), None
                self._buffers.update(recording.trace.updates)
                while shown is None:
                    program = await self._program(recording)
                    try:
                        shown = await program.run(arrays)
                    except RangeError as error:
                        raise AutogradError(str(error)) from None
                    except TensorLost as error:
                        raise BackendError(f"{LOST}: {error}") from None
                    finally:
                        self.report = program.compiled.report
            return results.with_loss(results.mapped(shown.__getitem__, recording.layout), shown[0].item())

    async def _program(self, recording: Recording) -> "_Program":
        program = self._programs.get(recording.form)
        if program and program.adopt(recording):
            return program
        if not program:
            self._recorder.note_compile(recording)
        program = _Program(self.optimizer, recording, program.varying if program else [])
        program.compiled = await Compiled.of(program.graph(self._max_norm), self._settings)
        return self._programs.put(recording.form, program, program.compiled.size)

    async def sync(self) -> None:
        """Bring the weights, moments and buffers back, to read, save or use eagerly. Steps may go on afterwards."""
        async with self._turn:
            await bring_back([*self.optimizer.cells(range(len(self.optimizer.params))), *self._buffers])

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
    """The step for one form of the loss."""

    compiled: Compiled

    def __init__(self, optimizer: Optimizer, recording: Recording, varying: list[int]):
        self._optimizer, self._recording = optimizer, recording
        self.varying = varying
        """The places of the loss's constants that have been seen to change. They are inputs."""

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
        outputs = learning.prepare(Graph([], substituted(recording.graph, varying))).outputs
        count = len(recording.shown)
        loss, shown, updates = outputs[0], outputs[:count], outputs[count:]
        found = gradients([loss], [loss.like(np.ones(loss.shape))], [*free.values()])
        grads = {i: g for i, g in zip(free, found) if g}
        if not grads:
            raise AutogradError("the loss depends on none of the optimizer's parameters that aren't frozen")

        trained = optimizer.cells(grads)
        self._chosen, self._cells = [*grads], [*trained, *trace.updates]
        state = [trace.cells.get(cell) or Operand(cell.array.shape, cell.array.dtype) for cell in self._cells]
        sample = optimizer.rates(grads)
        rates = Operand(sample.shape, sample.dtype)
        following = Update(optimizer.rule, len(grads), max_norm)(
            rates, *grads.values(), *state[: len(trained)]
        )
        read = Graph([], outputs).uses()
        others = {
            cell: x for cell, x in trace.cells.items() if x in read and not x.is_constant and x not in state
        }
        self._others = [*others]
        norm = joint_norm([*grads.values()], rates.dtype)
        return Graph(
            [*recording.inputs, rates, *others.values(), *trace.draws, *varying.values(), *state],
            [norm, *shown, *following, *updates],
        )

    def _versions(self) -> list[int]:
        return [cell.version for cell in self._cells]

    async def run(self, arrays: Sequence[Array]) -> list[Array] | None:
        """What the function gives, or None if the weights changed meanwhile, so that it must be taken again."""
        versions, others = self._versions(), (cell.latest for cell in self._others)
        inputs = [*arrays, self._optimizer.rates(self._chosen), *others, *self._recording.feeds(self.varying)]
        # The state is never spent, so a step that fails leaves it as it was.
        state, count = [cell.latest for cell in self._cells], 1 + len(self._recording.shown)
        outputs = await self.compiled.run([*inputs, *state], keep=range(count, count + len(state)), spent=())
        norm, loss, *rest = await resident.read(outputs[:count])
        if versions != self._versions():
            return None
        if not np.isfinite(loss + norm):
            raise AutogradError(
                f"the loss is {loss.item():g} and the gradients' norm {norm:g}, so no weight was changed"
            )
        self._optimizer.count_step()
        for cell, value in zip(self._cells, outputs[count:]):
            cell.advance(value)
        return [loss, *(x.astype(bool) if x.dtype == MASK else x for x in rest)]

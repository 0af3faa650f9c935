"""Compiles a loss, its gradients, their clipping and the optimizer's update into one graph."""

import asyncio
import warnings
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from litewebnn import limits
from litewebnn.autograd.cell import LOST, Cell, bring_back
from litewebnn.autograd.data import MASK, as_content
from litewebnn.autograd.unwrapping import unwrapped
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
from litewebnn.runtime.schedule import Usage
from litewebnn.runtime.settings import Choice, Settings
from litewebnn.runtime.waiting import Closing
from litewebnn.training import results
from litewebnn.training.forms import Form
from litewebnn.training.recording import Recorder, Recording

_MANY_COMPILES, _FEW_STEPS = 5, 50


def compile_step(
    loss_fn: Callable[..., Any],
    optimizer: Optimizer,
    backend: Choice = "auto",
    max_norm: float = 0,
    *,
    device: DeviceKind | None = None,
    threads: int | None = None,
    static: bool = False,
) -> "CompiledStep":
    """A training step: `loss = await step(x, y)` differentiates `loss_fn` and moves the optimizer's parameters.

    `loss_fn` takes tensors and gives the loss, or a tuple that starts with it, or a dict with a "loss". It is traced
    at every step, so a step follows variables and noise as eager code does. With `static=True` it is traced once for
    each set of shapes, as in JAX, and the Python values that it read stay as they were then. Gradients are scaled
    down if their joint norm is above `max_norm`, unless that is 0. `backend`, `device` and `threads` are as for
    `Model.compile`.
    """
    if not callable(loss_fn) or not isinstance(optimizer, Optimizer):
        raise ArgumentError("compile_step takes a function that gives the loss, and then an optimizer")
    if not isinstance(static, bool | np.bool_):
        raise ArgumentError(f"static must be True or False, not {static!r:.60}")
    settings = Settings.checked(backend, device, threads=threads)
    return CompiledStep(loss_fn, optimizer, settings, checked("max_norm", max_norm, "0 or more"), static)


class CompiledStep:
    """Keeps the weights, moments and buffers between steps. Until `sync`, reading them raises `AutogradError`."""

    def __init__(
        self,
        loss_fn: Callable[..., Any],
        optimizer: Optimizer,
        settings: Settings,
        max_norm: float,
        static: bool,
    ):
        self.optimizer = optimizer
        self.report = Report((), (), 0)
        """Where the nodes of the latest step were placed, and why."""
        self._programs: _Programs | None = _Programs(
            Recorder(loss_fn, optimizer, static), optimizer, settings, max_norm
        )
        """The compiled programs, or None once closed. Each accepted step holds them too, so they outlast it."""
        self._buffers: set[Cell] = set()
        self._lock = asyncio.Lock()

    def __call__(self, *inputs: ArrayLike) -> Coroutine[Any, Any, Any]:
        """Take one step, and give the loss from before it. One that fails, or isn't finite, changes no weight.

        The inputs are copied at once. Floats take the parameters' data type, and integers become `TokenIds`.
        Tensors that the function gives beside the loss come as arrays, in their places.
        """
        if self._programs is None:
            raise BackendError("the step is closed")
        floats, arrays = max(p.dtype for p in self.optimizer.params), []
        for i, data in enumerate(inputs):
            with located(f"input {i}"):
                arrays.append(as_content(unwrapped(data), floats))
        return self._take_step(self._programs, arrays)

    async def _take_step(self, programs: "_Programs", arrays: list[Array]) -> Any:
        async with self._lock:
            types = tuple(TensorType(array.shape, array.dtype) for array in arrays)
            with limits.within_memory("take the step"):
                program, recording = await programs.prepare(types)
                self._buffers.update(recording.buffers)
                shown = None
                while shown is None:
                    try:
                        shown = await program.run(recording, arrays)
                    except RangeError as error:
                        raise AutogradError(str(error)) from None
                    except TensorLost as error:
                        raise BackendError(f"{LOST}: {error}") from None
                    finally:
                        self.report = program.compiled.report
            return results.with_loss(results.mapped(shown.__getitem__, recording.layout), shown[0].item())

    async def sync(self) -> None:
        """Bring the weights, moments and buffers back, to read, save or use eagerly. Steps may go on afterwards."""
        async with self._lock:
            await bring_back([*self.optimizer.cells(range(len(self.optimizer.params))), *self._buffers])

    def close(self) -> Awaitable[None]:
        """Refuse new steps, and free the compiled graphs once the accepted ones have ended. Await it to wait for that.

        The last weights stay until `sync` has fetched them.
        """
        self._programs = None
        return Closing(self._lock)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.sync()
        finally:
            self.close()


class _Programs:
    """A compiled step for each form that the loss has had."""

    def __init__(self, recorder: Recorder, optimizer: Optimizer, settings: Settings, max_norm: float):
        self._recorder, self._optimizer = recorder, optimizer
        self._settings, self._max_norm = settings, max_norm
        self._kept: Cache[Form, _Program] = Cache()
        self._recompiles = deque[int](maxlen=_MANY_COMPILES)
        """The latest steps at which the loss took a new form for shapes that it had seen."""

    async def prepare(self, types: tuple[TensorType, ...]) -> tuple["_Program", Recording]:
        """Record the loss for inputs of these types, and find or compile the program that runs that recording."""
        recording, last = await self._recorder.record(types)
        program, varying = self._kept.get(recording.form), []
        if program:
            changed = recording.form.changes(program.form, but=program.varying)
            if not changed:
                return program, recording
            varying = [*program.varying, *changed]
        elif last and last.form != recording.form:
            self._note_recompile(recording.form, last.form)
        program = _Program(self._optimizer, recording.form, varying)
        graph = program.graph(recording, self._max_norm)
        # The state stays on its device, and is never donated, so a step that fails leaves it as it was.
        usage = Usage(kept=range(1 + len(recording.shown), len(graph.outputs)))
        program.compiled = await Compiled.of(graph, self._settings, usage)
        return self._kept.put(recording.form, program, program.compiled.size), recording

    def _note_recompile(self, new: Form, old: Form) -> None:
        """Warn if the loss keeps giving new graphs, since each compile takes far longer than a step."""
        steps = self._recompiles
        steps.append(self._optimizer.step_count)
        if len(steps) == _MANY_COMPILES and steps[-1] - steps[0] < _FEW_STEPS:
            warnings.warn(
                f"the step is compiled again and again, as the loss keeps changing {new.difference(old)}. "
                "Pass what varies as an input, and compute with that tensor: minimum and maximum for a bound, "
                "where for a branch, a mask for a slice",
                stacklevel=4,
            )


class _Program:
    """The step for one form of the loss. It runs any recording of that form whose fixed constants are the same."""

    compiled: Compiled

    def __init__(self, optimizer: Optimizer, form: Form, varying: list[int]):
        self._optimizer, self.form = optimizer, form
        self.varying = varying
        """The places of the loss's constants that have been seen to change. They are inputs."""

    def graph(self, recording: Recording, max_norm: float) -> Graph:
        """Add the gradients and the update to the loss, and note which parameters they reach."""
        optimizer, free, constants = self._optimizer, recording.free, recording.form.constants
        varying = {constants[i]: Operand(*constants[i].type) for i in self.varying}
        outputs = learning.prepare(Graph([], substituted(recording.graph, varying))).outputs
        count = len(recording.shown)
        loss, shown, updates = outputs[0], outputs[:count], outputs[count:]
        found = gradients([loss], [loss.like(np.ones(loss.shape))], [*free.values()])
        grads = {i: g for i, g in zip(free, found) if g}
        if not grads:
            raise AutogradError("the loss depends on none of the optimizer's parameters that aren't frozen")

        self._chosen, cells = [*grads], recording.trace.cells
        trained = [
            cells.get(cell) or Operand(cell.array.shape, cell.array.dtype) for cell in optimizer.cells(grads)
        ]
        sample = optimizer.rates(grads)
        rates = Operand(sample.shape, sample.dtype)
        following = Update(optimizer.rule, len(grads), max_norm)(rates, *grads.values(), *trained)
        read = Graph([], outputs).uses()
        self._idle = [i for i, x in free.items() if i not in grads and x in read]
        """The parameters that the loss reads, but gives no gradient."""
        others = [*(free[i] for i in self._idle), *recording.others.values()]
        fed = [*recording.inputs, rates, *others, *recording.trace.draws, *varying.values()]
        norm = joint_norm([*grads.values()], rates.dtype)
        return Graph([*fed, *trained, *recording.buffers.values()], [norm, *shown, *following, *updates])

    async def run(self, recording: Recording, arrays: Sequence[Array]) -> list[Array] | None:
        """What the function gives, or None if the weights changed meanwhile, so that it must be taken again."""
        optimizer = self._optimizer
        cells = [*optimizer.cells(self._chosen), *recording.buffers]
        others = [*(optimizer.params[i].cell for i in self._idle), *recording.others]
        versions = [cell.version for cell in cells]
        inputs = [*arrays, optimizer.rates(self._chosen), *(cell.latest for cell in others)]
        inputs += recording.feeds(self.varying)
        state, count = [cell.latest for cell in cells], 1 + len(recording.shown)
        outputs = await self.compiled.run([*inputs, *state])
        norm, loss, *rest = await resident.read(outputs[:count])
        if versions != [cell.version for cell in cells]:
            return None
        if not np.isfinite(loss + norm):
            raise AutogradError(
                f"the loss is {loss.item():g} and the gradients' norm {norm:g}, so no weight was changed"
            )
        optimizer.count_step()
        for cell, value in zip(cells, outputs[count:]):
            cell.advance(value)
        return [loss, *(x.astype(bool) if x.dtype == MASK else x for x in rest)]

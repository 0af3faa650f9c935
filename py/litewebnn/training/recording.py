"""Keeps the trace of a loss up to date with the Python values that it reads."""

import warnings
from collections import deque
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

from litewebnn.autograd.cell import Cell, bring_back
from litewebnn.autograd.randomness import rng
from litewebnn.autograd.tensor import Parameter, Tensor
from litewebnn.autograd.tracing import Trace
from litewebnn.cache import Cache
from litewebnn.errors import AutogradError
from litewebnn.graph import Array, Graph, Operand, TensorType
from litewebnn.graph.rewrite import substituted
from litewebnn.optim.base import Optimizer
from litewebnn.training import results
from litewebnn.training.forms import Form
from litewebnn.training.reads import Reads
from litewebnn.training.snapshot import Snapshot

_MANY_COMPILES, _FEW_STEPS = 5, 50


class Recording:
    """One run of a loss."""

    def __init__(
        self,
        loss_fn: Callable[..., Any],
        types: Sequence[TensorType],
        params: Sequence[Parameter],
        restless: Container[Cell],
    ):
        self.inputs = [Operand(*type) for type in types]
        self.trace = trace = Trace(trains=True, restless=restless)
        self.shown: list[Operand] = []
        """The loss, and then the other tensors that the function gives."""
        self.layout = trace.run(lambda: self._laid_out(loss_fn(*map(Tensor._result, self.inputs))))
        """What the function gives, with places in `shown` for its tensors."""
        self.free = trace.run(lambda: {i: p.operand() for i, p in enumerate(params) if p.requires_grad})
        fixed, outputs = trace.fix_idle_buffers(), [*self.shown, *trace.updates.values()]
        cells = {cell: x for cell, x in trace.cells.items() if not x.is_constant}
        inputs = [*self.inputs, *cells.values(), *trace.draws]
        self.graph = Graph(inputs, substituted(Graph(inputs, outputs), fixed) if fixed else outputs)
        """It gives what is `shown`, and then the buffers' new values."""
        self.form = Form(self.graph, ((*cells,), (*self.free,), (*trace.updates,)))

    def _laid_out(self, given: Any) -> Any:
        def place(item: Any) -> int:
            if not isinstance(item, Tensor):
                raise AutogradError(f"beside the loss, a step gives only tensors, not {item!r:.80}")
            self.shown.append(item.operand())
            return len(self.shown) - 1

        loss = results.loss_of(given)
        if not isinstance(loss, Tensor) or loss.numel != 1 or loss.dtype.kind != "f":
            raise AutogradError(
                "the loss must be a tensor of one float, alone, first in a tuple or as 'loss' in a dict, "
                f"not {loss!r:.80}"
            )
        place(loss)
        return results.mapped(lambda item: 0 if item is loss else place(item), given)

    def changed_weights(self) -> list[Cell]:
        """The frozen ones, and the buffers, that are no longer as the graph has them."""
        return [cell for cell, version in self.trace.constants.items() if cell.version != version]

    def feeds(self, varying: Iterable[int]) -> list[Array]:
        """New dropout masks, and the values of some of the constants."""
        masks = [draw() for draw in self.trace.draws.values()]
        return [*masks, *(self.form.constants[i].evaluate() for i in varying)]


class Recorder:
    """Runs the loss at most once for a step, and not at all while it is sure to do what it did before."""

    def __init__(self, loss_fn: Callable[..., Any], optimizer: Optimizer):
        self._loss_fn, self._optimizer = loss_fn, optimizer
        self._kept: Cache[tuple[TensorType, ...], tuple[Recording, list[Snapshot]]] = Cache()
        self._restless: set[Cell] = set()
        """Frozen weights that have changed. As inputs they need no new trace when they do so again."""
        self._is_predictable = True
        self._replaced: Form | None = None
        """The form of the recording that the latest one took the place of."""
        self._compiles = deque[int](maxlen=_MANY_COMPILES)

    async def recording(self, types: tuple[TensorType, ...]) -> Recording:
        old, snapshots = self._kept.get(types) or (None, [])
        changed = old.changed_weights() if old else []
        if old and snapshots and not changed and all(snapshot.holds() for snapshot in snapshots):
            self._replaced = None
            return old
        self._restless.update(changed)
        await bring_back(p.cell for p in self._optimizer.params if not p.requires_grad)
        self._replaced = old.form if old else None
        recording, _ = self._kept.put(types, self._record(types), size=0)
        return recording

    def _record(self, types: Sequence[TensorType]) -> tuple[Recording, list[Snapshot]]:
        """With what must hold for it to be used again, or with nothing if it can't be."""
        reads = Reads(self._loss_fn) if self._is_predictable else None
        before = Snapshot(reads.readers) if reads and reads.are_complete else None
        self._is_predictable, random = before is not None, rng().bit_generator.state
        recording = Recording(self._loss_fn, types, self._optimizer.params, self._restless)
        # A function that changes what it reads does something else the next time.
        if not before or not before.holds() or rng().bit_generator.state != random:
            return recording, []
        return recording, [before, Snapshot(recording.trace.readers)]

    def note_compile(self, recording: Recording) -> None:
        """Say so if the function keeps giving new graphs, since each takes far longer than a step."""
        if self._replaced is None or self._replaced == recording.form:
            return
        self._compiles.append(self._optimizer.step_count)
        if len(self._compiles) == _MANY_COMPILES and self._compiles[-1] - self._compiles[0] < _FEW_STEPS:
            warnings.warn(
                f"the step is compiled again and again, as the loss keeps changing "
                f"{recording.form.difference(self._replaced)}. Pass what varies as an input, and compute with "
                "that tensor: minimum and maximum for a bound, where for a branch, a mask for a slice",
                stacklevel=4,
            )

    def clear(self) -> None:
        self._kept.clear()

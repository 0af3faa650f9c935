"""Traces a loss for a step: each time, or once for each set of shapes."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

from litewebnn.autograd.cell import Cell, bring_back
from litewebnn.autograd.tensor import Parameter, Tensor
from litewebnn.autograd.tracing import Trace
from litewebnn.cache import Cache
from litewebnn.errors import AutogradError
from litewebnn.graph import Array, Graph, Operand, TensorType
from litewebnn.graph.rewrite import substituted
from litewebnn.optim.base import Optimizer
from litewebnn.training import results
from litewebnn.training.forms import Form


class Recording:
    """One trace of a loss. It shares what hasn't changed with the `previous` one, for inputs of the same types."""

    trace: Trace
    graph: Graph
    """The graph, whose outputs are the tensors that are `shown`, and then the buffers' new values."""
    form: Form
    _ends: tuple[Any, ...]

    def __init__(
        self,
        loss_fn: Callable[..., Any],
        types: Sequence[TensorType],
        params: Sequence[Parameter],
        mutable: Container[Cell],
        previous: "Recording | None" = None,
    ):
        self.trace = trace = Trace(
            trains=True, mutable=mutable, previous=previous.trace if previous else None
        )
        self.inputs = [*map(trace.input, types)]
        self.shown: list[Operand] = []
        """The loss, and then the other tensors that the function gives."""
        self.layout = trace.run(lambda: self._laid_out(loss_fn(*map(Tensor._result, self.inputs))))
        """The function's result, with an index into `shown` in the place of each tensor."""
        self.free = trace.run(lambda: {i: p.operand() for i, p in enumerate(params) if p.requires_grad})
        """The optimizer's parameters that aren't frozen, by their indices in it."""
        fixed, outputs = trace.fix_idle_buffers(), [*self.shown, *trace.updates.values()]
        self.buffers = {
            cell: trace.cells.get(cell) or trace.input(new.type) for cell, new in trace.updates.items()
        }
        """The old values of the buffers that it changes."""
        state = {*(params[i].cell for i in self.free), *self.buffers}
        self.others = {cell: x for cell, x in trace.cells.items() if not x.is_constant and cell not in state}
        """The other weights and buffers that are inputs. The step doesn't change them."""
        groups = self.inputs, self.free.values(), self.buffers.values(), self.others.values(), trace.draws
        inputs = [x for group in groups for x in group]
        self._ends = inputs, outputs, fixed, (tuple(self.free), tuple(map(len, groups)))
        if previous and previous._ends == self._ends:
            self.graph, self.form = previous.graph, previous.form
        else:
            self.graph = Graph(inputs, substituted(Graph(inputs, outputs), fixed) if fixed else outputs)
            self.form = Form(self.graph, context=self._ends[-1])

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
        """The frozen weights and the buffers that are no longer as the graph has them."""
        return [cell for cell, version in self.trace.constants.items() if cell.version != version]

    def feeds(self, varying: Iterable[int]) -> list[Array]:
        """New dropout masks, and the values of some of the constants."""
        masks = [draw() for draw in self.trace.draws.values()]
        return [*masks, *(self.form.constants[i].evaluate() for i in varying)]


class Recorder:
    """Runs the loss once for each step, or if it is `static`, only when the last recording won't do."""

    def __init__(self, loss_fn: Callable[..., Any], optimizer: Optimizer, static: bool):
        self._loss_fn, self._params, self._static = loss_fn, optimizer.params, static
        self._latest: Cache[tuple[TensorType, ...], Recording] = Cache()
        self._mutable: set[Cell] = set()
        """Frozen weights that have changed. They are inputs from then on, and stay on their device."""

    async def record(self, types: tuple[TensorType, ...]) -> tuple[Recording, Recording | None]:
        """The recording for inputs of these types, and the one that the last such step used."""
        last = self._latest.get(types)
        changed = last.changed_weights() if last else []
        free = [i for i, p in enumerate(self._params) if p.requires_grad]
        if self._static and last and not changed and [*last.free] == free:
            return last, last
        self._mutable.update(changed)
        await bring_back(p.cell for p in self._params if not p.requires_grad and p.cell not in self._mutable)
        recording = Recording(self._loss_fn, types, self._params, self._mutable, last)
        return self._latest.put(types, recording, size=0), last

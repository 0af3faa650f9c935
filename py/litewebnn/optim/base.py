"""What optimizers share. A rule is a function of operands, which eager steps and compiled steps both use."""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from litewebnn import ops
from litewebnn.autograd import eager, habits
from litewebnn.autograd.cell import Cell
from litewebnn.autograd.tensor import Parameter
from litewebnn.errors import AutogradError, located
from litewebnn.graph import Array, DType, Operand

_RANGES: dict[str, Callable[[float], bool]] = {
    "above 0": lambda x: 0 < x < math.inf,
    "0 or more": lambda x: x >= 0,
    "from 0 to below 1": lambda x: 0 <= x < 1,
    "from 0 to 1": lambda x: 0 <= x <= 1,
}


def checked(name: str, value: Any, within: str) -> float:
    if not isinstance(value, numbers.Real) or not _RANGES[within](float(value)):
        raise AutogradError(f"{name} must be {within}, not {value!r}")
    return float(value)


def joint_norm(grads: Sequence[Operand], dtype: DType) -> Operand:
    first, *rest = (ops.cast_to(ops.reduce_sum_square(g), dtype) for g in grads)
    return ops.sqrt(sum(rest, first))


@dataclass(frozen=True)
class Update:
    """The function from a vector of rates, `count` gradients and their parameters' cells to the cells' next values.

    `rule` takes the rates that all share and then its parameter's own, the gradient, and that parameter's cells.
    """

    rule: Callable[..., Sequence[Operand]]
    count: int
    max_norm: float

    def __call__(self, vector: Operand, *operands: Operand) -> list[Operand]:
        grads, cells = operands[: self.count], operands[self.count :]
        if self.max_norm:
            norm = joint_norm(grads, vector.dtype)
            scale = ops.where(
                ops.greater(norm, norm.like(self.max_norm)), self.max_norm / (norm + 1e-6), norm.like(1)
            )
            grads = tuple(g * ops.cast_to(scale, g.dtype) for g in grads)
        rates = [ops.reshape(ops.cut(vector, 0, i, 1), []) for i in range(vector.size)]
        shared, own, width = rates[: -self.count], rates[-self.count :], len(cells) // self.count
        results: list[Operand] = []
        for i, g in enumerate(grads):
            results += self.rule(
                *(ops.cast_to(x, g.dtype) for x in (*shared, own[i])), g, *cells[i * width :][:width]
            )
        return results


class Optimizer(ABC):
    """What the optimizers share. A step skips the parameters that have no gradient."""

    rule: Callable[..., Sequence[Operand]]

    def __init__(self, params: Iterable[Parameter], lr: float, moments: int):
        self.params = tuple(params) if isinstance(params, Iterable) else ()
        if any(isinstance(p, dict) for p in self.params):
            raise AutogradError(
                "there are no parameter groups: use an optimizer for each, or the `weight_decays` of AdamW"
            )
        if not self.params or not all(isinstance(p, Parameter) for p in self.params):
            raise AutogradError("an optimizer needs a list of parameters, such as module.parameters()")
        if len({*map(id, self.params)}) < len(self.params):
            raise AutogradError("a parameter is given twice")
        self.set_learning_rate(lr)
        self._steps = 0
        self._cells = [
            [p.cell, *(Cell(np.broadcast_to(p.dtype.type(0), p.shape)) for _ in range(moments))]
            for p in self.params
        ]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise habits.missing(type(self).__name__, name, habits.OF_OPTIMIZERS)

    @property
    def learning_rate(self) -> float:
        return self._lr

    def set_learning_rate(self, lr: float) -> None:
        """Set the learning rate from the next step on, eager or compiled."""
        self._lr = checked("lr", lr, "above 0")

    @property
    def step_count(self) -> int:
        return self._steps

    def zero_grad(self) -> None:
        """Forget the parameters' gradients, which become None."""
        for parameter in self.params:
            parameter.zero_grad()

    def step(self) -> None:
        """Move each parameter by its gradient."""
        self.step_with_grad_clip(0)

    def step_with_grad_clip(self, max_norm: float) -> None:
        """`step`, with the gradients scaled down if their joint norm is above `max_norm`. 0 turns that off."""
        grads = {i: p.grad._array() for i, p in enumerate(self.params) if p.grad is not None}
        update, cells = (
            Update(self.rule, len(grads), checked("max_norm", max_norm, "0 or more")),
            self.cells(grads),
        )
        if grads:
            results = eager.evaluate(
                update, [self.rates(grads), *grads.values(), *(cell.read() for cell in cells)]
            )
            for cell, array in zip(cells, results, strict=True):
                cell.write(array)
        self.count_step()

    def cells(self, chosen: Iterable[int]) -> list[Cell]:
        """The value and the moments of each of the `chosen` parameters."""
        return [cell for i in chosen for cell in self._cells[i]]

    def rates(self, chosen: Iterable[int]) -> Array:
        """The numbers of the next step: those that all share, and then one for each of the `chosen` parameters."""
        shared, own = self._rates()
        return np.array([*shared, *(own[i] for i in chosen)], max(p.dtype for p in self.params))

    def count_step(self) -> None:
        self._steps += 1

    @abstractmethod
    def _rates(self) -> tuple[Sequence[float], Sequence[float]]: ...

    @abstractmethod
    def checkpoint(self) -> Any:
        """An independent copy of all that the optimizer knows, but for the parameters' values."""

    @abstractmethod
    def restore(self, checkpoint: Any) -> None:
        """Go on from a checkpoint, bit for bit. One that doesn't fit changes nothing."""

    def _moments(self) -> list[list[Array]]:
        """Copies of each kind of moment, with one for each parameter."""
        return [[np.array(cell.read(), order="C") for cell in kind] for kind in [*zip(*self._cells)][1:]]

    def _restore_moments(self, *kinds: Sequence[Array]) -> None:
        """Write the moments of a checkpoint. If one doesn't fit, none changes."""
        if counts := {*map(len, kinds)} - {len(self.params)}:
            raise AutogradError(f"the checkpoint is of {counts.pop()} parameters, not {len(self.params)}")
        with located("the checkpoint's moments", AutogradError):
            moments = [[*map(p.fitted, arrays)] for p, *arrays in zip(self.params, *kinds)]
        for cells, arrays in zip(self._cells, moments):
            for cell, array in zip(cells[1:], arrays):
                cell.write(array)

    def _check_kind(self, checkpoint: Any, kind: type) -> None:
        if type(checkpoint) is not kind:
            raise AutogradError(f"{type(self).__name__} can't go on from a {type(checkpoint).__name__}")
        if not isinstance(step := vars(checkpoint)["step"], int) or step < 0:
            raise AutogradError(f"step must be an integer of 0 or more, not {step!r}")

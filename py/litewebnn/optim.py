"""Optimizers, and a schedule for their learning rate.

An optimizer's rule is a function of operands, which eager steps and compiled steps share.
"""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from litewebnn import ops
from litewebnn.autograd import eager
from litewebnn.autograd.cell import Cell
from litewebnn.autograd.tensor import Parameter
from litewebnn.errors import AutogradError, located
from litewebnn.graph import Array, DType, Operand

__all__ = [
    "SGD",
    "AdamW",
    "AdamWCheckpoint",
    "AdamWConfig",
    "Optimizer",
    "SGDCheckpoint",
    "WarmupCosine",
    "sgd_step",
]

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
    """From one vector of rates, `count` gradients and then their parameters' cells, the cells' next values.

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

    @property
    def learning_rate(self) -> float:
        return self._lr

    def set_learning_rate(self, lr: float) -> None:
        """It holds from the next step on, eager or compiled."""
        self._lr = checked("lr", lr, "above 0")

    @property
    def step_count(self) -> int:
        return self._steps

    def zero_grad(self) -> None:
        for parameter in self.params:
            parameter.zero_grad()

    def step(self) -> None:
        """Move each parameter by its gradient."""
        self.step_with_grad_clip(0)

    def step_with_grad_clip(self, max_norm: float) -> None:
        """`step`, with the gradients scaled down if their joint norm is above `max_norm`. 0 turns that off."""
        grads = {i: p.grad._array() for i, p in enumerate(self.params) if p.grad is not None}
        update, cells = (
            Update(type(self).rule, len(grads), checked("max_norm", max_norm, "0 or more")),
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

    def _check_kind(self, checkpoint: Any, kind: type) -> None:
        if not isinstance(checkpoint, kind):
            raise AutogradError(f"{type(self).__name__} can't go on from a {type(checkpoint).__name__}")
        if not isinstance(step := vars(checkpoint)["step"], int) or step < 0:
            raise AutogradError(f"step must be an integer of 0 or more, not {step!r}")


@dataclass(frozen=True)
class SGDCheckpoint:
    lr: float
    step: int


class SGD(Optimizer):
    """p -= lr * grad."""

    def __init__(self, params: Iterable[Parameter], lr: float):
        super().__init__(params, lr, moments=0)

    @staticmethod
    def rule(lr: Operand, g: Operand, p: Operand) -> Sequence[Operand]:
        return [p - lr * g]

    def _rates(self) -> tuple[Sequence[float], Sequence[float]]:
        return [], [self._lr] * len(self.params)

    def checkpoint(self) -> SGDCheckpoint:
        return SGDCheckpoint(self._lr, self._steps)

    def restore(self, checkpoint: SGDCheckpoint) -> None:
        self._check_kind(checkpoint, SGDCheckpoint)
        self.set_learning_rate(checkpoint.lr)
        self._steps = checkpoint.step


def sgd_step(params: Iterable[Parameter], lr: float) -> None:
    """Subtract `lr * grad` from each parameter that has a gradient."""
    SGD(params, lr).step()


@dataclass(frozen=True)
class AdamWConfig:
    lr: float = 1e-3
    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        ranges = "above 0", "from 0 to below 1", "from 0 to below 1", "above 0", "0 or more"
        for (name, value), within in zip(list(vars(self).items()), ranges, strict=True):
            vars(self)[name] = checked(name, value, within)


@dataclass(frozen=True, eq=False)
class AdamWCheckpoint:
    """`m`, `v` and `weight_decays` have an item for each parameter."""

    m: list[Array]
    v: list[Array]
    lr: float
    beta1: float
    beta2: float
    eps: float
    weight_decays: list[float]
    step: int
    beta1_power: float
    beta2_power: float


class AdamW(Optimizer):
    """Adam with decoupled weight decay, as PyTorch's. `weight_decays` has one for each parameter, if they differ."""

    def __init__(
        self,
        params: Iterable[Parameter],
        config: AdamWConfig | None = None,
        weight_decays: Iterable[float] | None = None,
    ):
        config = AdamWConfig() if config is None else config
        if not isinstance(config, AdamWConfig):
            raise AutogradError(f"expected an AdamWConfig, not {config!r:.60}")
        super().__init__(params, config.lr, moments=2)
        self._config, self._powers = config, (1.0, 1.0)
        self._decays = self._checked_decays(
            [config.weight_decay] * len(self.params) if weight_decays is None else weight_decays
        )

    @classmethod
    def from_checkpoint(cls, params: Iterable[Parameter], checkpoint: AdamWCheckpoint) -> Self:
        optimizer = cls(params)
        optimizer.restore(checkpoint)
        return optimizer

    @staticmethod
    def rule(*operands: Operand) -> Sequence[Operand]:
        beta1, rest1, beta2, rest2, size, eps, kept, g, p, m, v = operands
        m, v = beta1 * m + rest1 * g, beta2 * v + rest2 * (g * g)
        return kept * p - size * (m / (ops.sqrt(v) + eps)), m, v

    def _rates(self) -> tuple[Sequence[float], Sequence[float]]:
        """Both bias corrections go into the step's size and its epsilon."""
        beta1, beta2, (power1, power2) = self._config.beta1, self._config.beta2, self._next_powers()
        root = math.sqrt(1 - power2)
        shared = [beta1, 1 - beta1, beta2, 1 - beta2, self._lr * root / (1 - power1), self._config.eps * root]
        return shared, [1 - self._lr * decay for decay in self._decays]

    def _next_powers(self) -> tuple[float, float]:
        return self._powers[0] * self._config.beta1, self._powers[1] * self._config.beta2

    def count_step(self) -> None:
        super().count_step()
        self._powers = self._next_powers()

    def checkpoint(self) -> AdamWCheckpoint:
        m, v = ([np.array(cells[i].read(), order="C") for cells in self._cells] for i in (1, 2))
        config = self._config
        return AdamWCheckpoint(
            m,
            v,
            self._lr,
            config.beta1,
            config.beta2,
            config.eps,
            [*self._decays],
            self._steps,
            *self._powers,
        )

    def restore(self, checkpoint: AdamWCheckpoint) -> None:
        self._check_kind(checkpoint, AdamWCheckpoint)
        if not len(checkpoint.m) == len(checkpoint.v) == len(self.params):
            raise AutogradError(
                f"the checkpoint is of {len(checkpoint.m)} parameters, not {len(self.params)}"
            )
        config = AdamWConfig(checkpoint.lr, checkpoint.beta1, checkpoint.beta2, checkpoint.eps)
        decays = self._checked_decays(checkpoint.weight_decays)
        first, second = (
            checked(name, vars(checkpoint)[name], "from 0 to 1") for name in ("beta1_power", "beta2_power")
        )
        with located("the checkpoint's moments", AutogradError):
            moments = [(p.fitted(m), p.fitted(v)) for p, m, v in zip(self.params, checkpoint.m, checkpoint.v)]
        for cells, arrays in zip(self._cells, moments):
            for cell, array in zip(cells[1:], arrays):
                cell.write(array)
        self._config, self._lr, self._decays = config, config.lr, decays
        self._steps, self._powers = checkpoint.step, (first, second)

    def _checked_decays(self, given: Iterable[float]) -> list[float]:
        decays = [checked("a weight decay", decay, "0 or more") for decay in given]
        if len(decays) != len(self.params):
            raise AutogradError(f"there are {len(decays)} weight decays for {len(self.params)} parameters")
        return decays


@dataclass(frozen=True)
class WarmupCosine:
    """A learning rate that climbs to `peak` over `warmup` steps, and falls along a cosine until step `steps`.

    From there on it is `peak * floor`. Call it with a step's number, from 0.
    """

    peak: float
    warmup: int
    steps: int
    floor: float = 0.1

    def __post_init__(self) -> None:
        checked("peak", self.peak, "above 0")
        checked("floor", self.floor, "from 0 to 1")
        if checked("warmup", self.warmup, "0 or more") > checked("steps", self.steps, "above 0"):
            raise AutogradError(f"a warm-up of {self.warmup} doesn't fit in {self.steps} steps")

    def __call__(self, step: int) -> float:
        if checked("step", step, "0 or more") < self.warmup:
            return self.peak * (step + 1) / self.warmup
        done = 1 if step >= self.steps else (step - self.warmup) / (self.steps - self.warmup)
        share = self.floor + (1 - self.floor) * (1 + math.cos(math.pi * done)) / 2
        return self.peak * max(share, 1e-12)  # a learning rate is never 0

"""Gradient descent, with momentum and weight decay."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from litewebnn.autograd.tensor import Parameter
from litewebnn.errors import AutogradError
from litewebnn.graph import Array, Operand
from litewebnn.optim.base import Optimizer, checked


@dataclass(frozen=True, eq=False)
class SGDCheckpoint:
    """The state of `SGD`. With momentum, `m` has each parameter's velocity."""

    lr: float
    step: int
    momentum: float = 0.0
    weight_decay: float = 0.0
    nesterov: bool = False
    m: list[Array] = field(default_factory=list)


class SGD(Optimizer):
    """p -= lr * v, where v = momentum * v + grad + weight_decay * p. With `nesterov` it looks a step ahead."""

    def __init__(
        self,
        params: Iterable[Parameter],
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ):
        self._settings = _checked(momentum, weight_decay, nesterov)
        super().__init__(params, lr, moments=1 if momentum else 0)
        self.rule = _with_momentum if momentum else _plain

    def _rates(self) -> tuple[Sequence[float], Sequence[float]]:
        (momentum, decay, nesterov), lr = self._settings, self._lr
        if not momentum:
            return [1 - lr * decay], [lr] * len(self.params)
        return [momentum, decay, lr if nesterov else 0], [lr * momentum if nesterov else lr] * len(
            self.params
        )

    def checkpoint(self) -> SGDCheckpoint:
        return SGDCheckpoint(self._lr, self._steps, *self._settings, *self._moments())

    def restore(self, checkpoint: SGDCheckpoint) -> None:
        self._check_kind(checkpoint, SGDCheckpoint)
        settings = _checked(checkpoint.momentum, checkpoint.weight_decay, checkpoint.nesterov)
        lr = checked("lr", checkpoint.lr, "above 0")
        if bool(settings[0]) != bool(self._settings[0]):
            raise AutogradError(f"the checkpoint has a momentum of {settings[0]}, not {self._settings[0]}")
        self._restore_moments(*([checkpoint.m] if checkpoint.momentum else []))
        self._settings, self._lr, self._steps = settings, lr, checkpoint.step


def _checked(momentum: float, weight_decay: float, nesterov: bool) -> tuple[float, float, bool]:
    if nesterov and not momentum:
        raise AutogradError("nesterov needs a momentum")
    return (
        checked("momentum", momentum, "from 0 to 1"),
        checked("weight_decay", weight_decay, "0 or more"),
        bool(nesterov),
    )


def _plain(kept: Operand, lr: Operand, g: Operand, p: Operand) -> Sequence[Operand]:
    return [kept * p - lr * g]


def _with_momentum(*operands: Operand) -> Sequence[Operand]:
    momentum, decay, of_gradient, of_velocity, g, p, v = operands
    g = g + decay * p
    v = momentum * v + g
    return p - (of_gradient * g + of_velocity * v), v


def sgd_step(params: Iterable[Parameter], lr: float) -> None:
    """Subtract `lr * grad` from each parameter that has a gradient."""
    SGD(params, lr).step()

"""Plain gradient descent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from litewebnn.autograd.tensor import Parameter
from litewebnn.graph import Operand
from litewebnn.optim.base import Optimizer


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

"""AdamW and Adam, with their settings and their checkpoints."""

import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from litewebnn import ops
from litewebnn.autograd.tensor import Parameter
from litewebnn.errors import AutogradError
from litewebnn.graph import Array, Operand
from litewebnn.optim.base import Optimizer, checked

_NEAR_ZERO = 2.0**-40, 2.0**-24, 2.0**-14
"""A number that float16 lacks, its least subnormal one, and its least normal one."""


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


class AdamCheckpoint(AdamWCheckpoint):
    """The state of `Adam`, whose weight decays mean something else than those of `AdamW`."""


class AdamW(Optimizer):
    """Adam with decoupled weight decay. `weight_decays` has one for each parameter, if they differ.

    Its settings are PyTorch's keywords, whose `weight_decay` is 0.01 by default, or an `AdamWConfig`, whose is 0.
    With neither, it takes `AdamWConfig()`.
    """

    _checkpoint_type = AdamWCheckpoint

    def __init__(
        self,
        params: Iterable[Parameter],
        config: AdamWConfig | float | None = None,
        weight_decays: Iterable[float] | None = None,
        *,
        lr: float | None = None,
        betas: tuple[float, float] | None = None,
        eps: float | None = None,
        weight_decay: float | None = None,
    ):
        if isinstance(config, numbers.Real) and lr is None:
            if weight_decays is not None:
                raise AutogradError("after a learning rate, give the other settings by keyword")
            config, lr = None, float(config)
        if betas is not None and np.shape(betas) != (2,):
            raise AutogradError(f"betas must be two numbers, not {betas!r:.60}")
        keywords = {"lr": lr, "eps": eps, "weight_decay": weight_decay}
        given = {name: value for name, value in keywords.items() if value is not None}
        given.update(zip(("beta1", "beta2"), () if betas is None else betas))
        if config is None:
            config = AdamWConfig(**{"weight_decay": 0.01} | given) if given else AdamWConfig()
        elif given or not isinstance(config, AdamWConfig):
            raise AutogradError(f"expected an AdamWConfig or else keywords, not {config!r:.60}")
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
        """AdamW's update. In float16, as an NPU may compute, `eps` and the squares of small gradients are 0.

        A device finds that out by a `probe`. It then takes the least epsilon that it has, and moves no weight by
        more than the learning rate.
        """
        beta1, rest1, beta2, rest2, size, eps, most, infinity, probe, subnormal, normal, kept, g, p, m, v = (
            operands
        )
        is_wide, least = (
            ops.greater(probe, -probe),
            ops.where(ops.greater(subnormal, probe), subnormal, normal),
        )
        eps, most = ops.where(is_wide, eps, ops.max(eps, least)), ops.where(is_wide, infinity, most)
        m, v = beta1 * m + rest1 * g, beta2 * v + rest2 * (g * g)
        return kept * p - size * ops.min(ops.max(m / (ops.sqrt(v) + eps), -most), most), m, v

    def _rates(self) -> tuple[Sequence[float], Sequence[float]]:
        """The rates of the next step. Both bias corrections go into the step's size and its epsilon."""
        beta1, beta2, (power1, power2) = self._config.beta1, self._config.beta2, self._next_powers()
        root = math.sqrt(1 - power2)
        shared = [beta1, 1 - beta1, beta2, 1 - beta2, self._lr * root / (1 - power1), self._config.eps * root]
        return [*shared, (1 - power1) / root, math.inf, *_NEAR_ZERO], self._decay_rates()

    def _decay_rates(self) -> Sequence[float]:
        """The rate that `rule` gets for each parameter: the share of it that the decay leaves."""
        return [1 - self._lr * decay for decay in self._decays]

    def _next_powers(self) -> tuple[float, float]:
        return self._powers[0] * self._config.beta1, self._powers[1] * self._config.beta2

    def count_step(self) -> None:
        super().count_step()
        self._powers = self._next_powers()

    def checkpoint(self) -> AdamWCheckpoint:
        (m, v), config = self._moments(), self._config
        return self._checkpoint_type(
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
        self._check_kind(checkpoint, self._checkpoint_type)
        config = AdamWConfig(checkpoint.lr, checkpoint.beta1, checkpoint.beta2, checkpoint.eps)
        decays = self._checked_decays(checkpoint.weight_decays)
        first, second = (
            checked(name, vars(checkpoint)[name], "from 0 to 1") for name in ("beta1_power", "beta2_power")
        )
        self._restore_moments(checkpoint.m, checkpoint.v)
        self._config, self._lr, self._decays = config, config.lr, decays
        self._steps, self._powers = checkpoint.step, (first, second)

    def _checked_decays(self, given: Iterable[float]) -> list[float]:
        decays = [checked("a weight decay", decay, "0 or more") for decay in given]
        if len(decays) != len(self.params):
            raise AutogradError(f"there are {len(decays)} weight decays for {len(self.params)} parameters")
        return decays


class Adam(AdamW):
    """PyTorch's Adam. Unlike `AdamW`, it adds `weight_decay * p` to the gradient, before the moments see it."""

    _checkpoint_type = AdamCheckpoint

    def __init__(
        self,
        params: Iterable[Parameter],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ):
        super().__init__(params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)

    @staticmethod
    def rule(*operands: Operand) -> Sequence[Operand]:
        *shared, decay, g, p, m, v = operands
        return AdamW.rule(*shared, decay.like(1), g + decay * p, p, m, v)

    def _decay_rates(self) -> Sequence[float]:
        return self._decays

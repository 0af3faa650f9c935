"""LSTM and GRU, in layers and in one or both directions."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from litewebnn import ops
from litewebnn.autograd.tensor import Tensor, as_tensor, promoted
from litewebnn.errors import ArgumentError
from litewebnn.graph import Operand
from litewebnn.graph.options import integers
from litewebnn.nn.arguments import check_axes, uniform
from litewebnn.nn.layers import Dropout
from litewebnn.nn.module import Module

_OPTIONS = {
    "weight_ih": "weight",
    "weight_hh": "recurrent_weight",
    "bias_ih": "bias",
    "bias_hh": "recurrent_bias",
}
"""PyTorch's name for each weight, and the operators'."""


class _Recurrent(Module):
    _gates: ClassVar[str]

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ):
        integers("the sizes and the number of layers", [input_size, hidden_size, num_layers], least=1)
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.batch_first, self.dropout = batch_first, Dropout(dropout)
        self._directions, self._kinds = ["", "_reverse"][: 1 + bidirectional], [*_OPTIONS][: 4 if bias else 2]
        rows = len(self._gates) * hidden_size
        for layer in range(num_layers):
            depth = hidden_size * len(self._directions) if layer else input_size
            for direction in self._directions:
                for kind, shape in zip(self._kinds, [(rows, depth), (rows, hidden_size), (rows,), (rows,)]):
                    setattr(self, f"{kind}_l{layer}{direction}", uniform(shape, 1 / math.sqrt(hidden_size)))

    def _run(self, x: Tensor, states: Sequence[Any]) -> tuple[Tensor, list[Tensor]]:
        check_axes(self, x, *(("batch", "time") if self.batch_first else ("time", "batch")), self.input_size)
        x, directions, states = (
            x.swapaxes(0, 1) if self.batch_first else x,
            len(self._directions),
            [*map(as_tensor, states)],
        )
        for state in states:
            check_axes(self, state, self.num_layers * directions, x.shape[1], self.hidden_size)
        finals = []
        for layer in range(self.num_layers):
            weights = [
                vars(self)[f"{kind}_l{layer}{direction}"]
                for kind in self._kinds
                for direction in self._directions
            ]
            first = [state[layer * directions : (layer + 1) * directions] for state in states]
            x, *given = promoted(self.dropout(x) if layer else x, *weights, *first)
            x, *last = Tensor.apply(
                _layer, self._gates, directions, x, given[: len(weights)], given[len(weights) :]
            )
            finals.append(last)
        return x.swapaxes(0, 1) if self.batch_first else x, [a.concat(rest) for a, *rest in zip(*finals)]


def _layer(
    gates: str, directions: int, x: Operand, weights: Sequence[Operand], states: Sequence[Operand]
) -> list[Operand]:
    """The outputs [time, batch, directions * size], and the last states."""
    stacks = [ops.stack(weights[i : i + directions]) for i in range(0, len(weights), directions)]
    given: dict[str, Any] = dict(zip(_OPTIONS.values(), stacks))
    given |= zip(("initial_hidden_state", "initial_cell_state"), states)
    (steps, batch, _), size = x.shape, stacks[1].shape[-1]
    given |= {"direction": "both" if directions == 2 else "forward", "layout": gates, "return_sequence": True}
    *last, outputs = (ops.gru if gates == GRU._gates else ops.lstm)(x, steps=steps, hidden_size=size, **given)
    outputs = ops.transpose(outputs, permutation=[0, 2, 1, 3]) if directions == 2 else outputs
    return [ops.reshape(outputs, [steps, batch, directions * size]), *last]


class LSTM(_Recurrent):
    """Long short-term memory. It takes [time, batch, input_size], or the `batch_first`, and gives `outputs, (h, c)`.

    The states are [layers * directions, batch, hidden_size], and start as zeros unless they are given.
    """

    _gates = "ifgo"

    def forward(self, x: Tensor, hx: Sequence[Any] | None = None) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        if hx is not None and not (isinstance(hx, list | tuple) and len(hx) == 2):
            raise ArgumentError(f"an LSTM's state is a pair of h and c, not {hx!r:.60}")
        outputs, (h, c) = self._run(x, hx or ())
        return outputs, (h, c)


class GRU(_Recurrent):
    """A gated recurrent unit. It is used as `LSTM` is, but has the one state `h`, and gives `outputs, h`."""

    _gates = "rzn"

    def forward(self, x: Tensor, hx: Any = None) -> tuple[Tensor, Tensor]:
        outputs, (h,) = self._run(x, () if hx is None else [hx])
        return outputs, h

"""Emitters for Fourier transforms."""

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm.records import Fourier, Magnitude
from litewebnn.backends.wasm.selection import ELEMENT, Step, Work, emits, is_float
from litewebnn.graph import Node, constant
from litewebnn.passes.epilogues import Chain


def _suits_radix_2(node: Node) -> bool:
    is_power = node["length"] > 1 and node["length"].bit_count() == 1
    return is_power and node.input.dtype == np.float32 and node["window"].is_constant


@emits("fourier", when=[_suits_radix_2])
def _fourier(node: Node, chain: Chain) -> Work:
    x, y, length, size = node.input, node.output, node["length"], node.input.shape[-1]
    angles = np.arange(length // 2 + 1) * (-2 * np.pi / length)
    turns = np.stack([np.cos(angles), np.sin(angles)], 1)
    turns[abs(turns) < 1e-15] = 0
    order = np.arange(0, length, 2).reshape([2] * (length.bit_length() - 2)).T.ravel()
    record = Fourier(
        x,
        y,
        window=ops.cast_to(node["window"], "float64"),
        turns=constant(turns),
        order=constant(order, "int32"),
        rows=x.size // size,
        size=size,
        frames=y.shape[-3],
        stride=min(node["stride"], size),
        width=node["window"].size,
        length=length,
    )
    return [Step("fourier", record, 2 * ELEMENT * y.size * length.bit_length(), scratch=16 * length)]


@emits("magnitude", when=[is_float])
def _magnitude(node: Node, chain: Chain) -> Work:
    return [
        Step("magnitude", Magnitude(node.input, node.output, node.output.size), 2 * ELEMENT * node.input.size)
    ]

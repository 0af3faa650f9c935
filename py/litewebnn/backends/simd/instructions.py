"""The instructions of `kernels/kernels.c`. Kinds and fields are in the order that they have there."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.graph import Array, Dims, Operand

Kind = IntEnum(
    "Kind", "CONVOLVE DEPTHWISE MAX_POOL AVERAGE_POOL MULTIPLY UNARY BINARY SUM SOFTMAX COPY GATHER", start=0
)
FUNCTIONS = "clamp round_even abs neg sqrt reciprocal exp sigmoid tanh gelu hard_swish".split()
OPERATIONS = "add sub mul div max min prelu".split()

WORDS = 32
PANEL = 8
MOST_TAPS = 128
SLACK = 16
"""How many floats a kernel may read past the end of an array."""


class At(NamedTuple):
    """The address of an operand's float number `offset`."""

    operand: Operand
    offset: int = 0


Field = int | float | At | Array | None
"""A word of an instruction. An array stands for its address, and None for the null pointer."""

Instruction = Sequence[Field]


def roomy(values: ArrayLike) -> Array:
    """A flat copy of float32 or int32 values, with slack after it."""
    flat = np.ravel(values)
    result = np.zeros(flat.size + SLACK, np.int32 if flat.dtype.kind == "i" else np.float32)
    result[: flat.size] = flat
    return result


def panels(weights: Array) -> Array:
    """Weights whose last axis is the output channels, in panels of `PANEL` channels."""
    *inner, outputs = weights.shape
    whole, rest = divmod(outputs, PANEL)
    packed = np.zeros((whole + bool(rest), *inner, PANEL), np.float32)
    packed[:whole] = np.moveaxis(weights[..., : whole * PANEL].reshape(*inner, whole, PANEL), -2, 0)
    packed[whole:, ..., :rest] = weights[..., whole * PANEL :]
    return packed


def steps_of(shape: Dims) -> list[int]:
    """How many floats apart neighbours are along each axis; 0 along one of size 1, which may broadcast."""
    return [math.prod(shape[axis + 1 :]) * (size > 1) for axis, size in enumerate(shape)]


def loops(sizes: Sequence[int], *steps: Sequence[int], depth: int) -> list[int] | None:
    """`depth` sizes and then each list of steps, with the axes merged that all of them cross evenly."""
    merged: list[list[int]] = []
    for axis in zip(sizes, *steps, strict=True):
        if merged and all(outer == inner * axis[0] for outer, inner in zip(merged[-1][1:], axis[1:])):
            merged[-1] = [merged[-1][0] * axis[0], *axis[1:]]
        elif axis[0] > 1:
            merged.append(list(axis))
    if len(merged) > depth:
        return None
    padding = [[1] * (1 + len(steps))] * (depth - len(merged))
    return [int(number) for column in zip(*padding, *merged) for number in column]

"""Weights in the forms that the kernels read. Each is a graph of constants, computed as a plan is loaded."""

from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm.records import LANE, PANEL, Format
from litewebnn.graph import Operand, constant
from litewebnn.passes import unchecked
from litewebnn.passes.weights import nibbles, padded, quantized

_LEAST_NARROW = 1 << 18
"""Layers with fewer weights than this have them made floats once. Widening them in each run would cost time."""
_LEAST_PRUNED, _MOST_PRUNED, _DENSEST_PRUNED = 256, 1 << 20, 0.45


class Stored(NamedTuple):
    """Weights [groups, outputs, depth], or depth / 2 for nibbles. Integers have `scales` [groups, outputs, blocks]."""

    values: Operand
    format: Format = Format.FLOATS
    scales: Operand | None = None


def zeros(count: int) -> Operand:
    return constant(np.zeros(count, np.float32))


def by_group(x: Operand, groups: int) -> Operand:
    """A value for each output channel, with whole panels for each group."""
    return x if groups == 1 else padded(ops.reshape(x, [groups, x.size // groups]), 1, PANEL)


def panels(weights: Operand, lane: int = 1) -> Operand:
    """[groups, outputs, depth] as [panel][depth / lane][PANEL][lane]."""
    whole = padded(padded(weights, 1, PANEL), 2, lane)
    depth = whole.shape[2]
    # One reshape in the place of two gives the same recipe whether or not a pass has tidied it.
    whole = node.input if (node := whole.made_by(ops.reshape)) else whole
    grid = unchecked.reshape(whole, (whole.size // (depth * PANEL), PANEL, depth // lane, lane))
    return unchecked.transpose(grid, (0, 2, 1, 3))


def for_floats(stored: Stored) -> Operand:
    return stored.values if stored.format is Format.ROWS else panels(stored.values)


def for_integers(stored: Stored) -> Operand:
    return panels(stored.values, LANE)


def integers(whole: Operand, scale: Operand, groups: int, bits: int = 8) -> Stored:
    """`whole` has the output channels first. `scale` is a matrix, with a value for each block of them."""
    outputs, (rows, blocks) = whole.shape[0], scale.shape
    format = (
        Format.NIBBLES if bits <= 4 and whole.size // outputs // blocks % (2 * LANE) == 0 else Format.BYTES
    )
    stored = _two_to_a_byte(whole) if format is Format.NIBBLES else whole
    values = ops.reshape(stored, [groups, outputs // groups, stored.size // outputs])
    scales = ops.expand(ops.reshape(scale, [rows, 1, blocks]), [rows, outputs // rows, blocks])
    return Stored(values, format, ops.reshape(scales, [*values.shape[:2], blocks]))


def _two_to_a_byte(whole: Operand) -> Operand:
    """4-bit weights as a file has them: each byte holds one, and above it the next."""
    if (node := whole.made_by(ops.unpack)) and node["bits"] == 4:
        return node.input
    lower, upper = ops.split(ops.reshape(whole, [whole.size // 2, 2]), 2, axis=1)
    return nibbles(upper, lower)


def narrowest(weights: Operand, groups: int) -> Stored:
    """Constant floats, with the output channels first, in the width that they have in their file."""
    shape = groups, weights.shape[0] // groups, weights.size // weights.shape[0]
    if weights.size >= _LEAST_NARROW:
        if halves := _halves(weights):
            return Stored(ops.reshape(halves, shape), Format.HALVES)
        if parts := dequantized(weights):
            return integers(*parts, groups)
    return Stored(unchecked.reshape(weights, shape))


def pruned(weights: Operand) -> tuple[Operand, Operand, Operand] | None:
    """If most of some floats [outputs, ...] are zeros: the others, where each row's start, and their columns."""
    source = weights
    while node := source.made_by(ops.transpose, ops.reshape, ops.cast):
        source = node.input
    if source.data is None or source.dtype.kind != "f" or not _LEAST_PRUNED <= weights.size <= _MOST_PRUNED:
        return None
    sample = source.data.reshape(-1)[:: source.size // 499 | 1]
    if np.count_nonzero(sample) > _DENSEST_PRUNED * sample.size:
        return None
    values = weights.evaluate().ravel()
    places = np.flatnonzero(
        values != 0
    )  # NumPy searches a row of booleans much faster than a matrix of floats
    rows, columns = np.divmod(places, weights.size // weights.shape[0])
    starts = np.searchsorted(rows, np.arange(weights.shape[0] + 1))
    return (
        constant(np.append(values[places], np.float32(0))),
        constant(starts, "int32"),
        constant(np.append(columns, 0), "uint16"),
    )


def _halves(x: Operand) -> Operand | None:
    """The bits of the finite float16s that `x` was made of."""
    if node := x.made_by(ops.transpose, ops.reshape):
        return (inner := _halves(node.input)) and node.again(input=inner)
    if not (node := x.made_by(ops.cast)) or node.input.dtype != np.float16 or node.input.data is None:
        return None
    return constant(node.input.data.view(np.uint16)) if np.isfinite(node.input.data).all() else None


def dequantized(x: Operand) -> tuple[Operand, Operand] | None:
    """The int8 that `x` was made of, and a column of their scales, if only its first axis has several."""
    if not (parts := quantized(x)) or parts.whole.dtype != np.int8 or parts.zero_point:
        return None
    whole, scale, _ = parts
    return (whole, ops.reshape(scale, [scale.size, 1])) if scale.size == scale.shape[0] else None

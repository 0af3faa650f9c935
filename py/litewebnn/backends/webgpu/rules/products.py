"""The rule that gives matrix products and convolutions to their kernels, with constant weights packed and narrow.

Packed weights are [group][cell of the window][depth / 4][columns / 4] blocks of [4 of the depth][4 columns].
In a block of nibbles, a byte's upper half is from the first two rows, and its lower half from the last two.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.backends.webgpu import fused
from litewebnn.backends.webgpu.device import Target
from litewebnn.backends.webgpu.fused import Side, WindowGeometry
from litewebnn.graph import Dims, Node, Operand, TensorType
from litewebnn.graph.rewrite import Replacement
from litewebnn.ops.windows import relayout
from litewebnn.passes.strides import Strided, readings
from litewebnn.passes.weights import nibbles, padded, quantized
from litewebnn.passes.windows import is_depthwise

_LEAST_HALVED = 64
_MOVES = (ops.transpose, ops.reshape, ops.reverse, ops.slice)


class _Weights(NamedTuple):
    """Weights that stand for (values - zero) * scale. Outputs come first, and `scale` is [outputs or 1, blocks]."""

    values: Operand
    bits: int = 32
    zero: int = 0
    scale: Operand | None = None

    @classmethod
    def of(cls, x: Operand) -> "_Weights":
        """A constant in the width that it has in its file."""
        parts = quantized(x)
        if parts and parts.whole.dtype.itemsize == 1 and parts.scale.dtype == np.float32:
            whole, scale, zero = parts
            if scale.size == scale.shape[0] or (x.rank == 2 and x.shape[1] // scale.shape[1] % 4 == 0):
                return cls(whole, 8, zero, ops.reshape(scale, [scale.shape[0], scale.size // scale.shape[0]]))
        return _unscaled(x) or cls(x)

    def signed(self) -> "_Weights":
        if self.values.dtype != np.uint8:
            return self
        return self._replace(values=ops.cast(self.values - 128, "int8"), zero=self.zero - 128)


def _unscaled(x: Operand) -> _Weights | None:
    """The narrow weights that `x` was widened from, less a zero point. Small float16 ones are floats by now."""
    if node := x.made_by(*_MOVES):
        return (inner := _unscaled(node.input)) and inner._replace(values=node.again(input=inner.values))
    if (node := x.made_by(ops.sub)) and node.input.made_by(ops.cast) and node.input.shape == x.shape:
        inner, zeros = _unscaled(node.input), node["b"].evaluate()
        is_plain = inner and inner.bits == 8 and (zeros == (zero := np.rint(zeros.flat[0]))).all()
        return inner._replace(zero=int(zero)) if inner and is_plain else None
    if (node := x.made_by(ops.cast)) and node.input.dtype in ("int8", "uint8"):
        return _Weights(node.input, 8)
    with np.errstate(over="ignore", invalid="ignore"):
        if node and node.input.dtype == np.float16:
            halves = node.input
        elif x.data is not None and x.size >= _LEAST_HALVED and _are_halves(x.data):
            halves = ops.cast(x, "float16")
        else:
            return None
    return _Weights(halves, 16) if np.isfinite(halves.evaluate()).all() else None


def _are_halves(values: Any) -> bool:
    """Whether float16 holds all the values exactly. For most weights, the first few tell."""
    return all(np.array_equal(part.astype(np.float16), part) for part in (values.flat[:8], values))


def as_kernel(node: Node, target: Target) -> Replacement:
    if node.op is ops.conv2d:
        return _convolution(node, target)
    if node.op is ops.matmul:
        return _matrices(node, target)
    has_constant_weights = node.op is ops.quantized_product and node["weights"].is_constant
    if not has_constant_weights or node.input.dtype != np.float32:
        return None
    weights = _Weights.of(ops.dynamic_weights(node["weights"], node["scale"]))
    y = _dense(node.input, weights._replace(bits=node["bits"]) if weights.bits == 8 else weights, target)
    return y and _biased(y, node["bias"])


def _biased(y: Operand, bias: Operand | None) -> Operand:
    return y + bias if bias else y


def _matrices(node: Node, target: Target) -> Operand | None:
    (a, b), y = node.inputs, node.output
    *batches, rows, columns = y.shape
    depth = a.shape[-1]
    if b.size == depth * columns and (a.rank, b.rank) != (2, 2):
        flat = ops.reshape(a, [a.size // depth, depth]) @ ops.reshape_to(b, [depth, columns])
        return ops.reshape(flat, y.shape)
    if b.is_constant and b.rank == 2:
        return _dense(a, _Weights.of(ops.transpose(b)), target)
    if any(x.nbytes > target.binding_bytes for x in (a, b)):
        return None
    (source, left, _), (weights, right, factor) = (
        _side(a, batches, target),
        _side(b, batches, target, scaled_from=y.size),
    )
    result: Operand = fused.product(
        y.type,
        input=source,
        weights=weights,
        sizes=(math.prod(batches), rows, depth, columns),
        left=left,
        right=right._replace(across=right.along, along=right.across),
    )
    return result * factor if factor else result


def _side(
    x: Operand, batches: Sequence[int], target: Target, scaled_from: float = math.inf
) -> tuple[Operand, Side, Operand | None]:
    """Where the matrices of `x` lie, as a left side, and a factor that is left for the product to take."""
    reads = (each for each in readings(x, scaled_from) if each.access.matrix_steps())
    source, access, factor = next(
        each for each in reads if each.source is x or each.source.nbytes <= target.binding_bytes
    )
    access = access.expanded((*batches, *x.shape[-2:]))
    return source, Side(access.start, Strided(access.axes[:-2]).loops, *access.matrix_steps()), factor


def _dense(a: Operand, weights: _Weights, target: Target) -> Operand | None:
    source, left, _ = _side(a, [], target)
    return _packed(source, a.shape[:1], weights, 1, target, left=left)


def _packed(
    x: Operand, rows: Dims, weights: _Weights, groups: int, target: Target, **how: Any
) -> Operand | None:
    """The product with weights [outputs, ..., depth]. If they are too large to bind, it is that of each half."""
    values, bits, zero, scale = weights = weights.signed()
    outputs, depth = values.shape[0], values.shape[-1]
    scale = scale and _for_each(scale, outputs)
    blocks = _in_blocks(values, groups, bits)
    if x.nbytes > target.binding_bytes or (
        blocks.nbytes > target.binding_bytes and (groups > 1 or outputs <= 4)
    ):
        return None
    if blocks.nbytes > target.binding_bytes:
        half = 4 * -(-outputs // 8)
        halves = [
            _packed(
                x,
                rows,
                _Weights(ops.cut(values, 0, *span), bits, zero, scale and ops.cut(scale, 0, *span)),
                1,
                target,
                **how,
            )
            for span in ((0, half), (half, outputs - half))
        ]
        return ops.concat([*filter(None, halves)], len(rows)) if all(halves) else None
    is_blockwise = scale and scale.shape[1] > 1
    y: Operand = fused.product(
        TensorType((*rows, outputs), x.dtype),
        input=x,
        weights=blocks,
        scales=padded(ops.transpose(scale), 1, 4) if scale and is_blockwise else None,
        sizes=(groups, math.prod(rows), depth, outputs // groups),
        bits=bits,
        zero=zero,
        block=scale and depth // scale.shape[1],
        **how,
    )
    return y * ops.reshape(scale, [outputs]) if scale and not is_blockwise else y


def _in_blocks(values: Operand, groups: int, bits: int) -> Operand:
    outputs, depth = values.shape[0], values.shape[-1]
    cells = values.size // outputs // depth
    whole = padded(padded(ops.reshape(values, [groups, outputs // groups, cells, depth]), 1, 4), 3, 4)
    grid = ops.reshape(whole, [groups, whole.shape[1] // 4, 4, cells * whole.shape[3] // 4, 4])
    blocks = ops.reshape(ops.transpose(grid, permutation=[0, 3, 1, 4, 2]), [whole.size // 16, 16])
    return nibbles(*ops.split(blocks, 2, axis=1)) if bits == 4 else blocks


def _convolution(node: Node, target: Target) -> Operand | None:
    x, y, groups = node.input, node.output, node["groups"]
    filter = relayout(node["filter"], node["filter_layout"], "ohwi")
    (outputs, *cells, depth), pixels = filter.shape, y.size // y.shape[3]
    window = WindowGeometry.of(node, tuple(cells))
    weights = _Weights.of(filter) if filter.is_constant else _Weights(filter)
    how: dict[str, Any] = {
        "left": Side(0, ((groups, depth),) if groups > 1 else (), x.shape[3], 1),
        "window": window,
    }
    if groups == 1 and (*cells, *window.strides) == (1, 1, 1, 1) and not any(node["padding"]):
        del how["window"]
    if filter.is_constant and not is_depthwise(node):
        result = _packed(x, y.shape[:3], weights, groups, target, **how)
        return result and _biased(result, node["bias"])
    if max(x.nbytes, filter.nbytes) > target.binding_bytes:
        return None
    values = relayout(weights.values, "ohwi", "hwio")
    if is_depthwise(node):
        result = fused.depthwise(y.type, input=x, weights=values, zero=weights.zero, window=window)
        result = result * _for_each(weights.scale, outputs).reshape([outputs]) if weights.scale else result
    else:
        right = Side(0, ((groups, outputs // groups),) if groups > 1 else (), 1, outputs)
        sizes = groups, pixels, depth, outputs // groups
        result = fused.product(y.type, input=x, weights=values, sizes=sizes, right=right, **how)
    return _biased(result, node["bias"])


def _for_each(scale: Operand, outputs: int) -> Operand:
    """Scales with a row for each output."""
    rows, blocks = scale.shape
    return ops.reshape(
        ops.expand(ops.reshape(scale, [rows, 1, blocks]), [rows, outputs // rows, blocks]), [outputs, blocks]
    )

"""NumPy's conventions in graph operators: negative axes, -1 in a shape, and vectors in products."""

import math
from collections.abc import Sequence

from litewebnn import ops
from litewebnn.graph import Dims, Operand
from litewebnn.graph.shapes import axis_of

Axes = int | Sequence[int] | None


def axes_of(axes: Axes, rank: int) -> Dims:
    """One axis or several, counted from the start. None stands for all."""
    if axes is None:
        return tuple(range(rank))
    return tuple(axis_of(axis, rank) for axis in (axes if isinstance(axes, Sequence) else [axes]))


def reshape(x: Operand, shape: Dims) -> Operand:
    known = math.prod(size for size in shape if size != -1)
    fits = shape.count(-1) == 1 and known > 0 and x.size % known == 0
    return ops.reshape(x, [x.size // known if size == -1 and fits else size for size in shape])


def matmul(a: Operand, b: Operand) -> Operand:
    """A vector is a row on the left, and a column on the right."""
    product = ops.matmul(
        ops.reshape(a, [1, a.size]) if a.rank == 1 else a, ops.reshape(b, [b.size, 1]) if b.rank == 1 else b
    )
    *batch, rows, columns = product.shape
    kept = [size for size, side in ((rows, a), (columns, b)) if side.rank > 1]
    return ops.reshape_to(product, [*batch, *kept])


def variance(x: Operand, axes: Dims, keep_dimensions: bool, ddof: int) -> Operand:
    centred = x - ops.reduce_mean(x, axes=axes, keep_dimensions=True)
    squares = ops.reduce_sum_square(centred, axes=axes, keep_dimensions=keep_dimensions)
    return ops.divided(squares, max(0, x.size // squares.size - ddof))


def log_softmax(x: Operand, axis: int) -> Operand:
    shifted = x - ops.detach(ops.reduce_max(x, axes=[axis], keep_dimensions=True))
    return shifted - ops.log(ops.reduce_sum(ops.exp(shifted), axes=[axis], keep_dimensions=True))

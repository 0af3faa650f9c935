"""Matrix products."""

import math
import sys

import numpy as np

from litewebnn.graph import Array, Operand, Result, primitive, shapes
from litewebnn.graph.dtypes import FLOATS
from litewebnn.graph.primitive import common_dtype
from litewebnn.ops.movement import reshape_to, transpose

_HAS_BLAS = sys.platform != "emscripten"
_FEW_PRODUCTS = 1 << 14


@primitive(FLOATS)
def matmul(a: Operand, b: Operand) -> Result:
    """The matrix product over the last two axes. The axes before them broadcast."""
    return Result(shapes.matmul(a.shape, b.shape), common_dtype(a=a, b=b))


@matmul.kernel
def matrix_product(a: Array, b: Array) -> Array:
    # Without BLAS, matmul is a naive loop. That of einsum is several times faster over contiguous rows.
    # But it counts its products in 32 bits there.
    by_matmul = (
        _HAS_BLAS
        or a.size * b.size <= _FEW_PRODUCTS
        or math.prod(shapes.matmul(a.shape, b.shape)) * a.shape[-1] > sys.maxsize
    )
    product: Array = a @ b if by_matmul else np.einsum("...ik,...kj->...ij", a, np.ascontiguousarray(b))
    return product


@matmul.derivative
def _matmul_derivative(g: Operand, y: Operand, a: Operand, b: Operand) -> tuple[Operand, Operand]:
    if a.rank == 2 < b.rank:
        return summed_products(g, b), _flipped(a) @ g
    of_a = g @ _flipped(b)
    if b.rank == 2:  # one long product, in the place of many and their sum
        a, g = (reshape_to(x, (x.size // x.shape[-1], x.shape[-1])) for x in (a, g))
    return of_a, _flipped(a) @ g if a.size <= g.size else _flipped(_flipped(g) @ a)


def summed_products(a: Operand, b: Operand) -> Operand:
    """The sum over their batches of `a` times `b` transposed, as one long product."""
    a, b = (reshape_to(x, (math.prod(x.shape[:-2]), *x.shape[-2:])) for x in (a, b))
    rows = reshape_to(transpose(a, permutation=[1, 0, 2]), (a.shape[1], a.shape[0] * a.shape[2]))
    return rows @ reshape_to(_flipped(b), (rows.shape[1], b.shape[1]))


def _flipped(x: Operand) -> Operand:
    return transpose(x, permutation=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


@primitive(FLOATS)
def gemm(
    a: Operand,
    b: Operand,
    *,
    c: Operand | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    a_transpose: bool = False,
    b_transpose: bool = False,
) -> Result:
    """alpha * a @ b + beta * c, for matrices that may be transposed first. `c` broadcasts."""
    shapes.check_rank("matrix a", a.shape, 2)
    shapes.check_rank("matrix b", b.shape, 2)
    shape = shapes.matmul(a.shape[:: -1 if a_transpose else 1], b.shape[:: -1 if b_transpose else 1])
    return Result(shapes.expand(c.shape, shape) if c else shape, common_dtype(a=a, b=b, c=c))


@gemm.definition
def _gemm(
    a: Operand,
    b: Operand,
    alpha: float,
    beta: float,
    a_transpose: bool,
    b_transpose: bool,
    c: Operand | None = None,
) -> Operand:
    product = (transpose(a) if a_transpose else a) @ (transpose(b) if b_transpose else b)
    product = product if alpha == 1 else product * alpha
    return product + (c if beta == 1 else c * beta) if c else product

"""A check on values that only a run can give. Every backend keeps it, and ends the run if it fails."""

from collections.abc import Sequence

import numpy as np

from litewebnn.errors import DTypeError, RangeError
from litewebnn.graph import Array, Operand, Result, primitive
from litewebnn.graph.dtypes import INTEGERS
from litewebnn.ops.elementwise import cast, cast_to, not_equal


@primitive(INTEGERS, webnn=False, public=False)
def require(input: Operand, least: int, most: Sequence[int], words: Sequence[str]) -> Result:
    """The input, if all its values are from `least` to `most`, which has one bound or one for each place in a row.

    Otherwise the run raises `RangeError`, and says the first other value between the two `words`.
    """
    if input.dtype not in ("int32", "int64"):
        raise DTypeError(f"the input must be int32 or int64, not {input.dtype}")
    return Result(input.shape, input.dtype)


@require.kernel
def _require(x: Array, least: int, most: Sequence[int], words: Sequence[str]) -> Array:
    outside = (x < least) | (x > (most if len(most) > 1 else most[0]))
    if outside.any():
        raise RangeError(str(x[outside].flat[0]).join(words))
    return x


def within(x: Operand, least: int, most: int | Sequence[int], before: str, after: str = "") -> Operand:
    """`require` for integers of any type, which it may widen. Constants are checked at once."""
    x = cast_to(x, "int32" if np.can_cast(x.dtype, np.int32) else "int64")
    bounds = most if isinstance(most, Sequence) else [most]
    words = [f"{before} ", after or f", which is not from {least} to {most}"]
    if x.is_constant:
        _require(x.evaluate(), least, bounds, words)
    return x if x.is_constant or not x.size else require(x, least, bounds, words)


def nonzero(x: Operand, before: str) -> Operand:
    """`x`, in a run in which none of it is 0."""
    ones = within(not_equal(x, x.like(0)), 1, 1, before, ", which has no answer")
    return x if ones.is_constant else x * cast(ones, x.dtype)

"""Data types: the families that operators accept, and checked conversion of Python's numbers."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from litewebnn.errors import DTypeError, Error, ShapeError

Array = NDArray[Any]
DType = np.dtype[Any]


class DTypeSet(NamedTuple):
    """A set of data types, by NumPy's character codes, with the words that an error uses for it."""

    words: str
    codes: str

    def __contains__(self, dtype: object) -> bool:
        return isinstance(dtype, np.dtype) and dtype.char in self.codes


FLOATS = DTypeSet("floats", "efd")
SIGNED = DTypeSet("floats or signed integers", FLOATS.codes + "bhilq")
INTEGERS = DTypeSet("integers", "bhilqBHILQ")
NUMBERS = DTypeSet("floats or integers", FLOATS.codes + INTEGERS.codes)
MASKS = DTypeSet("uint8", "B")
ANY = DTypeSet("any data type", NUMBERS.codes + "?FDO")


@cache
def name_of(dtype: DType) -> str:
    """A name such as "float32". NumPy takes microseconds to work it out, and a compile asks for it at every node."""
    return dtype.name


def parse(dtype: DTypeLike) -> DType:
    """The native-endian data type that `dtype` names."""
    try:
        parsed = np.dtype(dtype)
    except (TypeError, ValueError):
        parsed = None
    if dtype is None or parsed is None or parsed.char not in ANY.codes:
        raise DTypeError(f"{dtype!r} is not a data type of tensors")
    return parsed if parsed.isnative else parsed.newbyteorder("=")


def to_array(values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """Copy `values` into an array. Floats may round; nothing wraps, overflows or loses a fraction.

    With no `dtype`, an array keeps its own, and Python's numbers become float32 or int32.
    """
    try:
        given = np.asarray(values)
    except Error:  # a tensor among the values refused
        raise
    except ValueError:
        raise ShapeError("the rows of the values differ in length") from None
    if given.dtype.kind not in "biufc":
        raise DTypeError(f"expected numbers, not {values!r:.60}")
    if dtype is None:
        defaults = {} if hasattr(values, "dtype") else {"f": "float32", "i": "int32"}
        dtype = defaults.get(given.dtype.kind, given.dtype)
    target = parse(dtype)
    if given.dtype.kind == "c" and target.kind != "c":
        raise DTypeError(f"complex numbers don't fit {target}")
    if np.can_cast(given.dtype, target):
        return given.astype(target, order="C")
    with np.errstate(all="ignore"):
        array = given.astype(target, order="C")
    lost = np.isinf(array) & np.isfinite(given) if target.kind in "fc" else array != given
    if np.count_nonzero(lost):
        raise DTypeError(f"{given[lost].flat[0]} doesn't fit {target}")
    return array


@np.errstate(over="ignore")
def _rounded(number: float, dtype: DType) -> float:
    return float(np.asarray(number).astype(dtype).real)


def saturate(number: float, dtype: DType) -> float:
    """The value of `dtype` that WebNN takes `number` for, when it is a bound or a fill."""
    if dtype.kind not in "iu":
        return _rounded(number, dtype)
    limits = np.iinfo(dtype)
    return 0 if number != number else round(min(max(number, limits.min), limits.max))

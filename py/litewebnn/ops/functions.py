"""Any NumPy function as an operator."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Operand, Results, TensorType, primitive
from litewebnn.graph.dtypes import ANY


@primitive(ANY, webnn=False, public=False)
def numpy_function(
    inputs: Sequence[Operand], function: Callable[..., Any], types: Sequence[TensorType]
) -> Results:
    """`function` of the inputs' arrays, which it must not change. It gives an array, or several, of `types`."""
    return Results.of(types)


@numpy_function.kernel
def _call(arrays: Sequence[Array], function: Callable[..., Any], types: Sequence[TensorType]) -> list[Array]:
    results = call_function(function, arrays)
    found, expected = [list(x.shape) for x in results], [list(type.shape) for type in types]
    if found != expected:
        raise ShapeError(f"a NumPy function gave the shapes {found}, where it gave {expected} before")
    return results


def call_function(function: Callable[..., Any], arrays: Sequence[Array]) -> list[Array]:
    """The function's results as a list. It gets read-only views, since others may read the arrays too."""
    results = function(*(np.broadcast_to(array, array.shape) for array in arrays))
    return [*map(np.asarray, results if isinstance(results, list | tuple) else [results])]

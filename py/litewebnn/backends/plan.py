"""A plan, which is all that a device needs to run a graph, and the sharing of weights between plans."""

import json
from collections.abc import Callable, Hashable, Sequence
from hashlib import blake2b
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from litewebnn.graph import Array, Operand, TensorType
from litewebnn.graph.dtypes import name_of
from litewebnn.graph.ir import in_order

T = TypeVar("T")

_MOST_HASHED = 1 << 14


class Plan(NamedTuple):
    """`body` is JSON data for the backend's engine, whose file describes it.

    A weight is a constant operand, not an array: it is computed from the model's file as it is loaded, one at a time.
    """

    inputs: Sequence[TensorType]
    outputs: Sequence[TensorType]
    weights: Sequence[Operand]
    body: Any
    work: Sequence[tuple[str, int]] = ()
    """For a profile: what each stretch of the body's steps does, and how many they are."""

    def data(self) -> dict[str, Any]:
        """What an engine reads."""
        ends = {"inputs": [*map(descriptor, self.inputs)], "outputs": [*map(descriptor, self.outputs)]}
        return ends | {"body": self.body}

    def json(self) -> str:
        return json.dumps(self.data(), separators=(",", ":"))


def descriptor(type: TensorType) -> dict[str, Any]:
    return {"dataType": name_of(type.dtype), "shape": list(type.shape)}


class Shared(Generic[T]):
    """A device's own form of each weight, made once for all the plans that use it, and kept while one does."""

    def __init__(self) -> None:
        self._made: WeakValueDictionary[Hashable, T] = WeakValueDictionary()

    def get(
        self,
        weights: Sequence[Operand],
        make: Callable[[Array], T],
        compute: Callable[[Operand], T | None] | None = None,
    ) -> tuple[list[T], int]:
        """The form of each weight, and the bytes of those that are new.

        The device may `compute` a weight itself. Otherwise NumPy does, and `make` gives the form of that array.
        """
        forms, new = [], 0
        for weight in weights:
            if (form := self._made.get(key := recipe(weight))) is None:
                form = self._made[key] = (compute and compute(weight)) or make(weight.evaluate())
                new += weight.nbytes
            forms.append(form)
        return forms, new


def recipe(weight: Operand, of_any: Operand | None = None) -> Hashable:
    """How a constant is made. Each signature and shape has its own nodes, but they start from the same memory.

    Of the source `of_any` only the type counts, so that the weights of like layers have the same recipe.
    """
    if weight.data is not None:
        return _ingredient(weight.data, weight.size)
    steps: list[Hashable] = []
    numbers: dict[Operand, int] = {}

    def number(x: Operand) -> int:
        if x not in numbers:
            numbers[x] = len(numbers)
            steps.append(x.type if x is of_any else _ingredient(x.evaluate(), weight.size))
        return numbers[x]

    for node in in_order([weight]):
        steps.append((node.op, *node.mapped(number).items()))
        for y in node.outputs:
            numbers[y] = len(numbers)
    return number(weight), *steps


def _ingredient(array: Array, total: int) -> Hashable:
    """Small arrays and scales are made afresh for each graph, so they are known by their values."""
    if array.dtype == object or array.size > max(_MOST_HASHED, total // 8):
        return _Place(array)
    return array.shape, array.dtype, blake2b(np.ascontiguousarray(array).data).digest()


class _Place:
    """A key that is equal for views of the same memory. It holds on to that, so that nothing else can lie there."""

    def __init__(self, array: Array):
        self._array = array
        self._key = array.__array_interface__["data"][0], array.shape, array.strides, array.dtype

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Place) and self._key == other._key

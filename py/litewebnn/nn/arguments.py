"""What the layers' constructors share: sizes, initial weights, and second names for keywords."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from litewebnn.autograd.randomness import rng
from litewebnn.autograd.tensor import Parameter, Tensor
from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import Dims
from litewebnn.graph.options import integers
from litewebnn.graph.shape import Shape

F = TypeVar("F", bound=Callable[..., Any])
Sizes = int | Sequence[int]


def sizes(name: str, given: Sizes, count: int, least: int = 1) -> Dims:
    """A size for each of `count` axes. A single number serves them all."""
    return integers(name, [given] * count if np.ndim(given) == 0 else given, least=least, count=count)


def uniform(shape: Sequence[int], bound: float) -> Parameter:
    return Parameter(rng().uniform(-bound, bound, Shape(shape)), dtype="float32")


def weight_and_bias(shape: Sequence[int], biases: int | None) -> tuple[Parameter, Parameter | None]:
    """A weight and a bias, drawn from PyTorch's initial range, which all the axes but the first decide."""
    bound = 1 / math.sqrt(Shape(shape).numel // shape[0])
    return uniform(shape, bound), uniform([biases], bound) if biases else None


def check_axes(layer: object, x: Tensor, *axes: str | int) -> None:
    """Refuse an input that lacks these axes. One that is given as a number must have that size."""
    if x.ndim != len(axes) or any(
        isinstance(axis, int) and axis != size for axis, size in zip(axes, x.shape)
    ):
        raise ShapeError(f"{type(layer).__name__} takes [{', '.join(map(str, axes))}], not {list(x.shape)}")


def also_named(**names: str) -> Callable[[F], F]:
    """Let a function take each of these keywords for the parameter that it is set to."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def call(*args: Any, **options: Any) -> Any:
            if twice := [name for name in names if name in options and names[name] in options]:
                raise ArgumentError(f"{twice[0]} is another name for {names[twice[0]]}: give just one")
            return function(*args, **{names.get(name, name): value for name, value in options.items()})

        return cast(F, call)

    return decorate

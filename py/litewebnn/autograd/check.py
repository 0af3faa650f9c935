"""Compares a function's gradients with finite differences."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.autograd.tape import no_grad
from litewebnn.autograd.tensor import Parameter, Tensor
from litewebnn.errors import ArgumentError, AutogradError
from litewebnn.graph import Array


def check_gradients(
    function: Callable[..., Tensor], *inputs: ArrayLike, step: float = 1e-6, tolerance: float = 1e-6
) -> float:
    """Raise `AutogradError` unless the gradients of `function` at `inputs` agree with central differences.

    It works in float64, on a fixed random mix of the result's elements, and moves each element of each input by
    `step`. Errors are relative to the largest slope, or to 1 if that is less. It gives the largest.
    """
    if not inputs:
        raise ArgumentError("there is no input to check the gradient of")
    parameters = [Parameter(x, dtype="float64") for x in inputs]
    result = function(*parameters)
    if not isinstance(result, Tensor):
        raise ArgumentError(f"the function must give one tensor, not {result!r:.60}")
    mix = np.random.default_rng(0).uniform(0.5, 1.5, result.shape)
    analytic = (result * mix).sum().gradients(parameters) if result.requires_grad else [None] * len(inputs)

    @no_grad()
    def moved(parameter: Parameter, values: Array, place: tuple[int, ...], distance: float) -> float:
        changed = values.copy()
        changed[place] += distance
        parameter.assign(changed)
        return float((function(*parameters).numpy() * mix).sum())

    worst = 0.0
    for i, (parameter, gradient) in enumerate(zip(parameters, analytic)):
        values, slopes = parameter.numpy(), np.zeros(parameter.shape)
        for place in np.ndindex(values.shape):
            slopes[place] = (
                moved(parameter, values, place, step) - moved(parameter, values, place, -step)
            ) / (2 * step)
        parameter.assign(values)
        found = np.zeros_like(slopes) if gradient is None else gradient.numpy()
        errors = np.abs(found - slopes) / max(1, np.abs(slopes).max())
        if not errors.max() <= tolerance:
            at = np.unravel_index(np.argmax(errors), errors.shape)
            raise AutogradError(
                f"the gradient of input {i} at {[*map(int, at)]} is {found[at]:.9g}, "
                f"but differences give {slopes[at]:.9g}"
            )
        worst = max(worst, float(errors.max()))
    return worst

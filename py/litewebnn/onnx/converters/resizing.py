"""Resizing along any axes. Where each cell samples the input is worked out in float32, as ONNX Runtime does."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from litewebnn import limits, ops
from litewebnn.graph import Array, Operand, constant
from litewebnn.graph.options import integers
from litewebnn.onnx.converters.registry import Call, Ints, Maybe, chosen, converts, padded_to
from litewebnn.ops.resampling import sampled

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


class _Axis(NamedTuple):
    """An axis that goes from `size` cells to `new_size`. Only a crop reads `start` and `end`."""

    size: int
    new_size: int
    scale: float
    start: float = 0
    end: float = 1

    def places(self, mode: str) -> Array:
        """Where among the input's cells each of the output's falls."""
        size, count, scale, start, end = self
        cells, scale = np.arange(count, dtype=np.float32), np.float32(scale).item()
        centres, across = (cells + 0.5) / scale - 0.5, cells * (size - 1) / max(count - 1, 1)
        crop = (
            start * (size - 1) + across * (end - start)
            if count > 1
            else cells + (start + end) * (size - 1) / 2
        )
        forms = {
            "half_pixel": centres,
            "pytorch_half_pixel": centres * (count > 1),
            "half_pixel_symmetric": centres + (size - count / scale) / 2,
            "tf_half_pixel_for_nn": (cells + 0.5) / scale,
            "asymmetric": cells / scale,
            "align_corners": across,
            "tf_crop_and_resize": crop,
        }
        return chosen("the coordinate transformation", mode, forms)


def cubic(distance: Operand, a: float) -> Operand:
    """Keys' weight of a cell at a distance of 0 or more."""
    d = distance.clamp(max_value=2)
    near, far = ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a
    return ops.where(ops.lesser(d, d.like(1)), near, far)


def _filtered(
    x: Operand,
    axis: int,
    places: Array,
    weigh: Callable[[Operand], Operand],
    stretch: float,
    excludes_outside: int,
) -> Operand:
    """Each cell as a weighted mean of those within two steps of `stretch` from its place."""
    size, reach = x.shape[axis], math.ceil(2 * stretch)
    limits.check_shape([len(places), size + 2 * reach])
    taps = np.floor(places).astype(int)[:, None] + np.arange(1 - reach, 1 + reach)
    weights = weigh(constant(abs(taps - places[:, None]) / stretch, "float64")).evaluate()
    weights = weights * ((taps >= 0) & (taps < size)) if excludes_outside else weights
    matrix, totals = np.zeros((len(places), size)), weights.sum(1, keepdims=True)
    np.add.at(
        matrix, (np.arange(len(places))[:, None], taps.clip(0, size - 1)), weights / (totals + (totals == 0))
    )
    if axis == x.rank - 1:
        return ops.reshape(ops.reshape(x, [x.size // size, size]) @ matrix.T, (*x.shape[:-1], len(places)))
    return ops.reshape(matrix @ ops.around(x, axis), (*x.shape[:axis], len(places), *x.shape[axis + 1 :]))


def _as_resample2d(x: Operand, mode: str, places: dict[int, Array]) -> Operand | None:
    """WebNN's own operator, if that samples an image at just these places."""
    axes = (2, 3) if places.keys() <= {2, 3} else (1, 2)
    if x.rank != 4 or not places.keys() <= {*axes}:
        return None
    for axis, own in places.items():
        centres = ((np.arange(len(own)) + 0.5) * x.shape[axis] / len(own) - 0.5).clip(0, x.shape[axis] - 1)
        is_whole = len(own) % x.shape[axis] == 0  # otherwise backends round ties differently
        usual = centres if mode == "linear" else np.rint(centres) if is_whole else -1
        if not np.allclose(own.clip(0, x.shape[axis] - 1), usual, rtol=0, atol=1e-4):
            return None
    sizes = [len(places.get(axis, range(x.shape[axis]))) for axis in axes]
    return ops.resample2d(
        x, mode="linear" if mode == "linear" else "nearest-neighbor", sizes=sizes, axes=axes
    )


def _planned(had: Ints, scales: Sequence[float], sizes: Ints, policy: str) -> list[_Axis]:
    if scales:
        counts = [math.floor(size * np.float32(scale)) for size, scale in zip(had, scales, strict=True)]
    else:
        counts, scales = [*sizes], [count / size for count, size in zip(sizes, had, strict=True)]
        if common := chosen("the policy", policy, {"stretch": None, "not_larger": min, "not_smaller": max}):
            scales = [common(scales)] * len(had)
            counts = [math.floor(size * scales[0] + 0.5) for size in had]
    limits.check_shape(integers("the new sizes", counts, least=1))
    return [*map(_Axis, had, counts, scales)]


@converts("Resize", "Upsample")
def resize(
    op: Call,
    x: Operand,
    *given: Maybe,
    antialias: int = 0,
    axes: Ints | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    scales: Sequence[float] = (),
) -> Operand:
    is_old, transformation = op.opset < 11, coordinate_transformation_mode
    region, factors, sizes = padded_to(3, [None, *given] if is_old else given)
    scales = op.value(factors).tolist() if factors else scales
    along, crops = op.axes(axes, x.rank), transformation == "tf_crop_and_resize"
    planned = _planned(
        [x.shape[axis] for axis in along], scales, op.ints(sizes or ()), keep_aspect_ratio_policy
    )
    if crops and region and region.size:
        planned = [
            _Axis(*each[:3], *ends) for each, ends in zip(planned, op.value(region).reshape(2, -1).T.tolist())
        ]
    changed = {axis: each for axis, each in zip(along, planned) if each[1:] != (each.size, 1, 0, 1)}
    exact = {axis: each.places("asymmetric" if is_old else transformation) for axis, each in changed.items()}

    weights = {
        "nearest": None,
        "linear": lambda d: ops.relu(1 - d),
        "cubic": lambda d: cubic(d, cubic_coeff_a),
    }
    weigh, places = chosen("the mode", mode, weights), exact
    stretches = {axis: max(1, 1 / each.scale) if antialias and weigh else 1 for axis, each in changed.items()}
    if not weigh:
        names = {
            axis: ("ceil" if each.scale < 1 else "floor") if is_old else nearest_mode
            for axis, each in changed.items()
        }
        places = {axis: chosen("the rounding", names[axis], _ROUNDINGS)(exact[axis]) for axis in exact}
    y = ops.cast(x, "float32") if weigh and x.dtype.kind != "f" else x
    if mode != "cubic" and max(stretches.values(), default=1) == 1:
        y = _as_resample2d(y, mode, places) or _sampled(y, places)
    elif weigh:
        for axis in places:
            y = _filtered(y, axis, places[axis], weigh, stretches[axis], exclude_outside)
    for axis, own in exact.items() if crops else ():
        is_inside = ops.along(constant((own >= 0) & (own <= x.shape[axis] - 1), "uint8"), [axis], x.rank)
        y = ops.where(is_inside, y, y.like(extrapolation_value))
    return y if y.dtype == x.dtype else ops.cast(ops.round_even(y), x.dtype)


def _sampled(x: Operand, places: dict[int, Array]) -> Operand:
    for axis in sorted(places, reverse=True):
        x = sampled(x, axis, places[axis])
    return x

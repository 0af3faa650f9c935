"""The layouts and the self-checking options of convolution and pooling."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

from litewebnn.errors import ShapeError


class InputLayout(StrEnum):
    """The order of an image's axes: batch, channels, height and width."""

    NCHW = "nchw"
    NHWC = "nhwc"


class Conv2dFilterLayout(StrEnum):
    """The order of a filter's axes: output channels, input channels, height and width."""

    OIHW = "oihw"
    HWIO = "hwio"
    OHWI = "ohwi"
    IHWO = "ihwo"


@lru_cache
def permutation(source: str, target: str) -> tuple[int, ...]:
    """The transposition from the layout `source` to `target`."""
    return tuple(source.index(axis) for axis in target)


def arrange(items: Sequence[int], source: str, target: str) -> tuple[int, ...]:
    """The items of the axes that `target` names, from those of all the axes of `source`."""
    return tuple([items[axis] for axis in permutation(source, target)])


def integers(name: str, values: Any, *, least: int, count: int | None = None) -> tuple[int, ...]:
    """`values` as a tuple of `count` integers, none of them below `least`."""
    try:
        result = tuple(map(operator.index, values))
    except TypeError:
        result = None
    if result is None or count not in (None, len(result)) or (result and min(result) < least):
        kind = "positive integers" if least == 1 else f"integers of {least} or more"
        shown = repr(values) if result is None else list(result)
        raise ShapeError(f"{name} must be {kind if count is None else f'{count} {kind}'}, not {shown}")
    return result


def choice(name: str, value: Any, layouts: type[StrEnum]) -> Any:
    """The member of `layouts` that `value` names."""
    try:
        return layouts(value)
    except ValueError:
        raise ShapeError(f"{name} must be one of {', '.join(layouts)}, not {value!r}") from None


def _settle(options: "Conv2dOptions | Pool2dOptions", **fields: Any) -> None:
    """Check the fields that all windows have, and store them with the checked `fields`."""
    vars(options).update(
        fields,
        padding=integers("padding", options.padding, least=0, count=4),
        strides=integers("strides", options.strides, least=1, count=2),
        dilations=integers("dilations", options.dilations, least=1, count=2),
    )


@dataclass(frozen=True)
class Conv2dOptions:
    """How a filter slides over an image. Padding is top, bottom, left, right."""

    padding: Sequence[int] = (0, 0, 0, 0)
    strides: Sequence[int] = (1, 1)
    dilations: Sequence[int] = (1, 1)
    groups: int = 1
    input_layout: InputLayout | str = InputLayout.NCHW
    filter_layout: Conv2dFilterLayout | str = Conv2dFilterLayout.OIHW

    def __post_init__(self) -> None:
        if not hasattr(self.groups, "__index__") or self.groups < 1:
            raise ShapeError(f"groups must be a positive integer, not {self.groups!r}")
        _settle(
            self,
            input_layout=choice("input_layout", self.input_layout, InputLayout),
            filter_layout=choice("filter_layout", self.filter_layout, Conv2dFilterLayout),
        )


@dataclass(frozen=True)
class Pool2dOptions:
    """How a window slides over an image. With no `window_dimensions`, it is the whole image."""

    window_dimensions: Sequence[int] | None = None
    padding: Sequence[int] = (0, 0, 0, 0)
    strides: Sequence[int] = (1, 1)
    dilations: Sequence[int] = (1, 1)
    layout: InputLayout | str = InputLayout.NCHW

    def __post_init__(self) -> None:
        window = self.window_dimensions
        if window is not None:
            window = integers("window_dimensions", window, least=1, count=2)
        _settle(self, window_dimensions=window, layout=choice("layout", self.layout, InputLayout))

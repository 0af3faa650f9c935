"""The One Euro filter, which steadies a figure at rest and lags little behind one that moves."""

from math import prod
from typing import NamedTuple

import numpy as np

from litewebnn.graph import Dims, Operand
from litewebnn.tasks.landmarks.records import Layout, Record


class _Setting(NamedTuple):
    """The low-pass filter's cutoff, in hertz, is `at_rest` plus `gain` times the speed."""

    at_rest: float
    gain: float
    is_in_pixels: bool
    """Whether the speed is counted in sizes of the figure."""


_SETTINGS = {
    "points": _Setting(0.05, 80, True),
    "depth": _Setting(0.05, 80, True),
    "world": _Setting(0.1, 40, False),
    "visibility": _Setting(30 / 9 / (2 * np.pi), 0, False),  # a tenth of the way in each 1/30 s
}
"""MediaPipe's, for faces and poses."""
_SPEED_CUTOFF = 1


class Smoother:
    """The filter of the fields that have settings, among those of these shapes."""

    def __init__(self, shapes: dict[str, Dims]):
        self._layout = Layout({name: shape for name, shape in shapes.items() if name in _SETTINGS})
        self.shapes: dict[str, Dims] = dict.fromkeys(("raw", "speed"), (self._layout.width,))
        """The fields in which a figure keeps the filter's state."""

    def smoothed(self, found: Record, last: Record, elapsed: Operand, size: Operand) -> Record:
        """The smooth fields of a figure, and the filter's state. An infinite `elapsed` starts the filter anew."""
        shapes = self._layout.shapes
        rows = np.repeat([_SETTINGS[name] for name in shapes], [*map(prod, shapes.values())], axis=0)
        at_rest, gain, is_in_pixels = rows.T
        raw, period = self._layout.packed(found), 1 / (elapsed * (2 * np.pi))

        def low_passed(value: Operand, before: Operand, cutoff: Operand | float) -> Operand:
            return value + (before - value) * (period / (period + cutoff))

        unit = size.clamp(min_value=1e-6) * is_in_pixels + (1 - is_in_pixels)
        speed = low_passed((raw - last["raw"]) / (unit * elapsed), last["speed"], _SPEED_CUTOFF)
        smooth = low_passed(raw, self._layout.packed(last), speed.abs() * gain + at_rest)
        return self._layout.unpacked(smooth) | {"raw": raw, "speed": speed}

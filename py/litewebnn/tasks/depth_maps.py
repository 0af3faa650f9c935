"""The answer of a task of depth."""

from typing import Any, Literal

import numpy as np

from litewebnn.graph import Array
from litewebnn.tasks.drawing import Mark, Scene
from litewebnn.tasks.pictures import Picture

Nearer = Literal["larger", "smaller", "unknown"]

_SHADES = np.array([(10, 10, 45), (85, 30, 125), (200, 60, 105), (250, 150, 70), (255, 245, 185)])
"""The colours of a drawn map, from dark to bright."""


class Depth:
    """`depth` has the model's own numbers as [height, width], at its own size, for all of the picture.

    `nearer` tells whether a nearer thing has a "larger" number or a "smaller" one, or that this is "unknown".
    """

    def __init__(self, depth: Array, nearer: Nearer, picture: Picture):
        self.depth, self.nearer = depth, nearer
        self.size = self.width, self.height = picture.size

    def to_dict(self) -> dict[str, Any]:
        size = {"width": self.width, "height": self.height}
        return {"kind": "depth", **size, "depth": self.depth, "nearer": self.nearer}

    def scene(self) -> Scene:
        (least, most), bright = self._ends, "large" if self.nearer == "unknown" else "near"
        return Scene(self, [Mark("#ffffff", f"{least:.3g} to {most:.3g}, bright is {bright}")])

    def shown(self, width: int, height: int) -> Array:
        """The map in colours, as RGB pixels of that size."""
        least, most = self._ends
        shares = np.nan_to_num((self.depth - least) / (most - least or 1))
        shares = 1 - shares if self.nearer == "smaller" else shares
        rgb = np.dstack([np.interp(shares, np.linspace(0, 1, len(_SHADES)), shades) for shades in _SHADES.T])
        shaded = Picture(rgb.astype(np.uint8))
        return shaded.pixels(shaded.whole, width, height, outside=None)[..., :3]

    @property
    def _ends(self) -> tuple[float, float]:
        finite = self.depth[np.isfinite(self.depth)]
        return (float(finite.min()), float(finite.max())) if finite.size else (0, 0)

    def _repr_svg_(self) -> str:
        return self.scene().svg()

    def __str__(self) -> str:
        (least, most), (height, width) = self._ends, self.depth.shape
        way = (
            "the file doesn't tell which end is near"
            if self.nearer == "unknown"
            else f"nearer is {self.nearer}"
        )
        return f"a map of {width} by {height}, from {least:.3g} to {most:.3g}; {way}"

    def __repr__(self) -> str:
        return f"<Depth: {self}>"

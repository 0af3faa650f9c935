"""For each LiteRT operator, seeded tiny models that vary its options, its types and its quantization."""

from support.litert_cases import (  # noqa: F401
    custom,
    elementwise,
    hashing,
    layers,
    movement,
    randomness,
    recurrent,
    searching,
    stablehlo,
)
from support.litert_cases.maker import MAKERS, cases

__all__ = ["MAKERS", "cases"]

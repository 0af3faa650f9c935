"""For each LiteRT operator, seeded tiny models that vary its options, its types and its quantization."""

from support.litert_cases import elementwise, layers, movement, recurrent, searching  # noqa: F401
from support.litert_cases.maker import MAKERS, cases

__all__ = ["MAKERS", "cases"]

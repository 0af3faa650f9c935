"""Which kernel does a node."""

from collections.abc import Callable

from litewebnn.backends.webgpu.shader import Shader
from litewebnn.graph import Node, Operand
from litewebnn.passes.table import OperatorTable

Kernel = Callable[[Shader, Node, Operand], int]
"""A function that writes the `main` for a node and stores a later operand. It gives the number of workgroups."""

KERNELS = OperatorTable[Kernel]()


def enough(count: int, unit: int) -> int:
    """How many units hold `count`."""
    return -(-count // unit)


def power_of_two(most: int) -> int:
    """The greatest up to `most`, and at least 1."""
    return 1 << max(most, 1).bit_length() - 1

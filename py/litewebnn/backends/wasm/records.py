"""The arguments of the kernels. This is their one declaration: `kernels/records.h` is generated from it."""

import math
from enum import IntEnum
from typing import Annotated, NamedTuple

from litewebnn.graph import Operand

WORDS = 32
"""The length of a step: the number of its kernel, and then its record."""
PANEL = 8
"""How many output channels a product's weights hold side by side."""
MOST_TAPS = 128
"""The cells of the largest window."""


class At(NamedTuple):
    """The address of an operand's byte number `offset`."""

    operand: Operand
    offset: int = 0


Address = Operand | At | None
Floats = Annotated[Address, "const float *"]
NewFloats = Annotated[Address, "float *"]
Ints = Annotated[Address, "const int *"]
Bytes = Annotated[Address, "const char *"]
NewBytes = Annotated[Address, "char *"]
Four = Annotated[tuple[int, ...], 4]
Five = Annotated[tuple[int, ...], 5]

Function = IntEnum(
    "Function",
    "CLAMP ROUND_EVEN FLOOR CEIL ABS NEG SQRT RECIPROCAL EXP LOG SIN COS SIGMOID TANH GELU HARD_SWISH",
    start=0,
)
Operation = IntEnum(
    "Operation",
    "ADD SUB MUL DIV MAX MIN POW PRELU EQUAL NOT_EQUAL LESSER LESSER_OR_EQUAL LOGICAL_AND LOGICAL_OR LOGICAL_XOR "
    "WHERE CAST",
    start=0,
)
Type = IntEnum("Type", "FLOAT32 INT32 INT8 UINT8 INT64", start=0)


class Finish(NamedTuple):
    """What happens to a sum before it is stored, in this order. A null pointer skips its step."""

    scale: Floats = None
    residual: Floats = None
    low: float = -math.inf
    high: float = math.inf
    slope: Floats = None


class Window(NamedTuple):
    """A window over an nhwc image. By default it is one pixel, and so a matrix product with `width` rows."""

    x: Floats
    y: NewFloats
    width: int
    channels: int
    out_width: int
    outputs: int
    weights: Floats = None
    bias: Floats = None
    zeros: Floats = None
    batch: int = 1
    height: int = 1
    out_height: int = 1
    window_height: int = 1
    window_width: int = 1
    stride_y: int = 1
    stride_x: int = 1
    dilation_y: int = 1
    dilation_x: int = 1
    top: int = 0
    left: int = 0
    finish: Finish = Finish()


class Products(NamedTuple):
    """`length` matrix products with right sides that only a run knows. The window's weights are room for one."""

    window: Window
    b: Floats
    length: int
    a_step: int
    b_step: int


class NarrowProduct(NamedTuple):
    """A matrix product with integer weights. The window's weights are room for `at_once` channels of them as floats."""

    window: Window
    whole: Bytes
    scales: Floats
    bits: int
    block: int
    at_once: int


class Unary(NamedTuple):
    x: Floats
    y: NewFloats
    function: Function
    length: int
    low: float
    high: float


class Binary(NamedTuple):
    """The output is [sizes], and an operand moves by its steps along them. Its last step is 1, or 0 to broadcast."""

    a: Floats
    b: Floats
    y: NewFloats
    operation: Operation
    sizes: Four
    a_steps: Four
    b_steps: Four
    low: float
    high: float


class Term(NamedTuple):
    """An operand of any type, with steps in bytes."""

    x: Bytes = None
    type: Type = Type.INT32
    steps: Four = (0, 0, 0, 0)


class Mixed(NamedTuple):
    """An elementwise operation that isn't of floats alone."""

    y: NewBytes
    type: Type
    operation: Operation
    sizes: Four
    a: Term
    b: Term = Term()
    c: Term = Term()


class Along(NamedTuple):
    """The input is [outer][size][inner], and the kernel works along `size`."""

    x: Floats
    y: NewFloats
    outer: int
    size: int
    inner: int
    divisor: float = 1


class Copy(NamedTuple):
    """A box of [sizes] cells of `width` bytes, which lies in the input and in the output by their steps.

    It moves in the output by each of `rank` starts. `bounds` has the largest of each, and the cells of one step.
    """

    x: Bytes
    y: NewBytes
    width: int
    sizes: Five
    x_steps: Five
    y_steps: Five
    starts: Ints = None
    bounds: Ints = None
    rank: int = 0


class Gather(NamedTuple):
    """Rows of the input, which is [outer][size][inner bytes], at `length` indices. It wraps and clamps them."""

    x: Bytes
    y: NewBytes
    indices: Bytes
    type: Type
    outer: int
    size: int
    inner: int
    length: int


class Check(NamedTuple):
    """Ends the run unless `length` integers are from `least` to `most`, whose `period` values repeat."""

    x: Bytes
    type: Type
    length: int
    least: int
    most: Ints
    period: int


class Jump(NamedTuple):
    """Skips `distance` steps, if whether the flag is set is as `when` says."""

    flag: Bytes
    when: int
    distance: int


Record = Window | Products | NarrowProduct | Unary | Binary | Mixed | Along | Copy | Gather | Check | Jump

KERNELS: dict[str, type[Record]] = {
    **dict.fromkeys(["convolve", "depthwise", "max_pool", "average_pool"], Window),
    **dict.fromkeys(["sum", "largest", "smallest", "softmax"], Along),
    "multiply_matrices": Products,
    "multiply_narrow": NarrowProduct,
    "unary": Unary,
    "binary": Binary,
    "mixed": Mixed,
    "copy": Copy,
    "gather": Gather,
}
CONTROLS: dict[str, type[Record]] = {"check": Check, "jump": Jump}
"""The steps that decide which comes next."""

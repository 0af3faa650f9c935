"""The arguments of the kernels. This is their one declaration: `kernels/records.h` is generated from it."""

import math
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

from litewebnn.graph import Operand
from litewebnn.passes.assembly import At as At

WORDS = 56
"""The length of a step: the number of its kernel, its `Sharing`, and then its record."""
PANEL = 8
"""How many output channels a product's weights hold side by side."""
LANE = 4
"""How many bytes a dot product sums."""
MASKED = -1e30
"""A mask hides a column with this or less: beside any other, its share is 0."""


Address = Operand | At | None
Floats = Annotated[Address, "const float *"]
NewFloats = Annotated[Address, "float *"]
Ints = Annotated[Address, "const int *"]
NewInts = Annotated[Address, "int *"]
Doubles = Annotated[Address, "const double *"]
Bytes = Annotated[Address, "const char *"]
NewBytes = Annotated[Address, "char *"]
Elements = Annotated[Address, "const void *"]
NewElements = Annotated[Address, "void *"]
Four = Annotated[tuple[int, ...], 4]
Five = Annotated[tuple[int, ...], 5]

Function = IntEnum(
    "Function",
    "CLAMP ROUND_EVEN FLOOR CEIL ABS NEG SQRT RECIPROCAL EXP LOG SIN COS SIGMOID TANH GELU HARD_SWISH ELU SILU "
    "GELU_SLOPE",
    start=0,
)
Operation = IntEnum(
    "Operation",
    "ADD SUB MUL DIV MAX MIN POW PRELU EQUAL NOT_EQUAL LESSER LESSER_OR_EQUAL LOGICAL_AND LOGICAL_OR LOGICAL_XOR "
    "WHERE CAST",
    start=0,
)
Type = IntEnum("Type", "FLOAT32 INT32 INT8 UINT8 INT64 FLOAT16 INT16 UINT16 UINT32", start=0)
Format = IntEnum("Format", "FLOATS HALVES BYTES NIBBLES ROWS STRIDED", start=0)
"""How weights are held: in panels of some width, in a row for each output channel, or as any matrix of floats."""


class Sharing(NamedTuple):
    """A step is worth cutting into `grid` parts. Each thread has `scratch_bytes` of `scratch` to work in."""

    grid: int
    scratch: NewBytes
    scratch_bytes: int


class Finish(NamedTuple):
    """What happens to a sum before it is stored, in this order. A null pointer skips its step."""

    scale: Floats = None
    residual: Floats = None
    clamps: int = False
    low: float = -math.inf
    high: float = math.inf
    slope: Floats = None


class Window(NamedTuple):
    """A window over an nhwc image. By default it is one pixel, and so a matrix product with `width` rows.

    `channels` and `outputs` are those of one of the `groups`, and pixels are `x_step` and `y_step` elements apart.
    Integer weights have `scales` for each of `blocks` along their depth. A product takes `at_once` output channels
    through all its pixels. Strided weights have their rows and their columns so many floats apart. One that
    `skips_zeros` leaves out the terms for which neighbouring pixels are all zero.
    """

    x: Elements
    y: NewElements
    width: int
    channels: int
    out_width: int
    outputs: int
    x_step: int
    y_step: int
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
    groups: int = 1
    weights: Bytes = None
    format: Format = Format.FLOATS
    group_bytes: int = 0
    scales: Floats = None
    blocks: int = 1
    at_once: int = 0
    skips_zeros: int = 0
    row_step: int = 0
    column_step: int = 0
    bias: Floats = None
    zeros: Bytes = None
    finish: Finish = Finish()

    @property
    def pixels(self) -> int:
        return self.batch * self.out_height * self.out_width

    @property
    def taps(self) -> int:
        return self.window_height * self.window_width

    @property
    def depth(self) -> int:
        return self.taps * self.channels

    @property
    def products(self) -> int:
        return self.pixels * self.depth * self.y_step


class Products(NamedTuple):
    """`length` matrix products. For each, `offsets` says how many floats on its left and its right side start.

    A run may have fewer `columns` made, or fewer `terms` summed, than the window says.
    """

    window: Window
    offsets: Ints
    length: int
    columns: Ints
    terms: Ints


class Winograd(NamedTuple):
    """A 3 by 3 convolution that takes so many `tiles` at a time, and at most 32."""

    window: Window
    tiles: int


class Sparse(NamedTuple):
    """A pointwise convolution with only the weights that aren't zero. Each has its input channel in `places`, a uint16.

    An output channel's are those from its place in `starts` to the next.
    """

    window: Window
    starts: Ints
    places: Bytes


class Bytewise(NamedTuple):
    """A stored byte is an int8 once the bits of `flip` are turned. The zero point and the bounds are of that int8."""

    zero: int = 0
    low: int = -128
    high: int = 127
    flip: int = 0


class IntegerWindow(NamedTuple):
    """A window over bytes. It gives bytes, or else floats if each of its `items` has a `rounding` of its own.

    A product copies `rows` windows at a time. `totals` has each output channel's int32 sum of weights, laid out as the
    scales are. The kernels note in `verdict` which dot product the weights allow.
    """

    window: Window
    input: Bytewise = Bytewise()
    output: Bytewise = Bytewise()
    weight_zero: int = 0
    totals: Floats = None
    rounding: Floats = None
    items: int = 0
    rows: int = 0
    row_bytes: int = 0
    verdict: int = 0


class Conversion(NamedTuple):
    """From floats to bytes that stand for so many times `scale`, or back."""

    x: Bytes
    y: NewBytes
    length: int
    bytes: Bytewise
    scale: float


class Real(NamedTuple):
    """Bytes that are unsigned once the bits of `flip` are turned. `number` is a sum's factor, or a product's zero."""

    x: Bytes
    steps: Four
    flip: int
    number: int


class Combining(NamedTuple):
    """A sum with `offset`, and `shift` bits of fraction; or a product, times `scale`."""

    y: NewBytes
    sizes: Four
    output: Bytewise
    a: Real
    b: Real
    offset: int = 0
    shift: int = 0
    scale: float = 1


class ByteRows(NamedTuple):
    x: Bytes
    y: NewBytes
    rows: int
    size: int
    flip: int
    gives_place: int


class ByteSums(NamedTuple):
    """The sum of each row of `size` int8. If they `are_nibbles`, each half of a byte counts 16 times its value."""

    x: Bytes
    y: NewInts
    rows: int
    size: int
    are_nibbles: int


class Table(NamedTuple):
    x: Bytes
    y: NewBytes
    table: Bytes
    length: int


class Rounding(NamedTuple):
    """Items of `size` floats as int8. `ranges` has a scale and a zero point for each."""

    x: Floats
    y: NewBytes
    ranges: NewFloats
    items: int
    size: int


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


class MaskedRows(NamedTuple):
    """Rows of `size`, of which so many `columns` count. Each adds the row of the mask that `mask_rows` says."""

    x: Floats
    y: NewFloats
    rows: int
    size: int
    columns: Ints
    mask: Floats
    mask_rows: Ints
    low: float
    high: float


class Normalization(NamedTuple):
    x: Floats
    y: NewFloats
    rows: int
    size: int
    is_centred: int
    epsilon: float
    scale: Floats
    bias: Floats


class Interpolation(NamedTuple):
    """The input is [outer][size][inner]. Each of `length` new cells is its share of the way on from the one `below`."""

    x: Floats
    y: NewFloats
    below: Ints
    shares: Floats
    outer: int
    size: int
    inner: int
    length: int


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
    """Rows of the input, which is [outer][size][inner bytes], at `length` indices. It wraps and clamps them.

    For a scatter, that is the shape of the output.
    """

    x: Bytes
    y: NewBytes
    indices: Bytes
    type: Type
    outer: int
    size: int
    inner: int
    length: int


class Fold(NamedTuple):
    """The input is [outer][size][inner], and the kernel combines what lies along `size`."""

    x: Bytes
    y: NewBytes
    type: Type
    operation: Operation
    is_running: int
    outer: int
    size: int
    inner: int


class Top(NamedTuple):
    """The `k` largest of each row, and their places. Its elements are floats or int32."""

    x: Floats
    y: NewFloats
    places: NewInts
    type: Type
    rows: int
    size: int
    k: int


class Suppression(NamedTuple):
    """`rows` of scores for `size` boxes. The rest is as in `ops.suppress`."""

    boxes: Floats
    scores: Floats
    overlap: Floats
    least: Floats
    sigma: Floats
    places: NewInts
    y: NewFloats
    counts: NewInts
    rows: int
    size: int
    most: int


class Fourier(NamedTuple):
    """Each row of `size` samples has `frames` of `width`. `length` is a power of two.

    `turns` has a cosine and a sine for each frequency, and `order` the even places by their reversed bits.
    """

    x: Floats
    y: NewFloats
    window: Doubles
    turns: Doubles
    order: Ints
    rows: int
    size: int
    frames: int
    stride: int
    width: int
    length: int


class Magnitude(NamedTuple):
    x: Floats
    y: NewFloats
    length: int


class Recurrence(NamedTuple):
    """An LSTM of `size` units, whose cells start as `c`. The way there writes `cs` and `gates`, for the way back."""

    steps: int
    size: int
    batch: int
    backward: int
    weights: Floats
    c: Floats
    cs: NewFloats
    gates: NewFloats


class History(NamedTuple):
    recurrence: Recurrence
    fed: Floats
    h: Floats
    hs: NewFloats


class Gradients(NamedTuple):
    recurrence: Recurrence
    of_hs: Floats
    of_cs: Floats
    of_sums: NewFloats
    of_h: NewFloats
    of_c: NewFloats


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


class HostCall(NamedTuple):
    """Stops the run for a call of its host, which takes one such step for each input and then for each output."""

    value: NewBytes


Record = tuple[Any, ...]

KERNELS: dict[str, type[Record]] = {
    **dict.fromkeys(["convolve", "depthwise", "max_pool", "average_pool"], Window),
    **dict.fromkeys(
        ["multiply_integers", "depthwise_bytes", "average_bytes", "average_image_bytes", "largest_bytes"],
        IntegerWindow,
    ),
    **dict.fromkeys(
        ["sum", "largest", "smallest", "place_of_largest", "running_sum", "softmax", "visible"], Along
    ),
    **dict.fromkeys(["gather", "scatter", "scatter_add"], Gather),
    **dict.fromkeys(["measure", "round_items"], Rounding),
    "multiply_matrices": Products,
    "winograd": Winograd,
    **dict.fromkeys(["quantize", "dequantize"], Conversion),
    **dict.fromkeys(["add_bytes", "multiply_bytes"], Combining),
    "largest_in_rows": ByteRows,
    "sum_bytes": ByteSums,
    "multiply_sparse": Sparse,
    "look_up": Table,
    "masked_softmax": MaskedRows,
    "normalize": Normalization,
    "interpolate": Interpolation,
    "unary": Unary,
    "binary": Binary,
    "mixed": Mixed,
    "wide": Mixed,
    "fold": Fold,
    "top_k": Top,
    "suppress": Suppression,
    "fourier": Fourier,
    "magnitude": Magnitude,
    "copy": Copy,
    "lstm_history": History,
    "lstm_gradients": Gradients,
}
CONTROLS: dict[str, type[Record]] = {"check": Check, "jump": Jump, "call": HostCall}
"""The steps that decide which comes next."""

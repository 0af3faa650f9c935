"""Generated from the operators by `python dev.py generate`."""

from collections.abc import Sequence
from typing import Literal

from numpy.typing import DTypeLike

from litewebnn.graph import Operand

class Operators:
    def abs(self, input: Operand, *, label: str = "") -> Operand:
        """The absolute value."""
    def add(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """a + b. The operands broadcast."""
    def arg_max(
        self,
        input: Operand,
        axis: int,
        *,
        keep_dimensions: bool = False,
        output_data_type: DTypeLike = "int32",
        label: str = "",
    ) -> Operand:
        """The index of the first greatest element along `axis`."""
    def arg_min(
        self,
        input: Operand,
        axis: int,
        *,
        keep_dimensions: bool = False,
        output_data_type: DTypeLike = "int32",
        label: str = "",
    ) -> Operand:
        """The index of the first least element along `axis`."""
    def average_pool2d(
        self,
        input: Operand,
        *,
        window_dimensions: Sequence[int] | None = None,
        padding: Sequence[int] = (0, 0, 0, 0),
        strides: Sequence[int] = (1, 1),
        dilations: Sequence[int] = (1, 1),
        layout: str = "nchw",
        output_shape_rounding: Literal["floor", "ceil"] = "floor",
        output_sizes: Sequence[int] | None = None,
        label: str = "",
    ) -> Operand:
        """The mean of each window, by default of the whole image. Padding doesn't count.

        `padding` is top, bottom, left, right, and `layout` is "nchw" or "nhwc". Rounding the output's
        shape up lets in a last window that hangs over the edge; `output_sizes` chooses that by axis."""
    def batch_normalization(
        self,
        input: Operand,
        mean: Operand,
        variance: Operand,
        *,
        scale: Operand | None = None,
        bias: Operand | None = None,
        axis: int = 1,
        epsilon: float = 1e-05,
        label: str = "",
    ) -> Operand:
        """(x - mean) / sqrt(variance + epsilon) * scale + bias, each of them a vector along `axis`."""
    def cast(self, input: Operand, data_type: DTypeLike, *, label: str = "") -> Operand:
        """Convert to another data type.

        A float becomes an integer by rounding toward zero. If that doesn't fit, NumPy and Chromium give
        the nearest that does; WebNN leaves it open. An integer that doesn't fit keeps its low bits."""
    def ceil(self, input: Operand, *, label: str = "") -> Operand:
        """Round up."""
    def clamp(
        self,
        input: Operand,
        *,
        min_value: float | None = None,
        max_value: float | None = None,
        label: str = "",
    ) -> Operand:
        """Limit each element to the range from `min_value` to `max_value`. An absent or NaN bound is open."""
    def concat(self, inputs: Sequence[Operand], axis: int, *, label: str = "") -> Operand:
        """Join tensors along `axis`."""
    def conv2d(
        self,
        input: Operand,
        filter: Operand,
        *,
        padding: Sequence[int] = (0, 0, 0, 0),
        strides: Sequence[int] = (1, 1),
        dilations: Sequence[int] = (1, 1),
        groups: int = 1,
        input_layout: str = "nchw",
        filter_layout: str = "oihw",
        bias: Operand | None = None,
        label: str = "",
    ) -> Operand:
        """Slide filters over images, and add a `bias` per output channel.

        `padding` is top, bottom, left, right. `input_layout` is "nchw" or "nhwc", and `filter_layout`
        is "oihw", "hwio", "ohwi" or "ihwo". With as many `groups` as input channels, it is depthwise."""
    def conv_transpose2d(
        self,
        input: Operand,
        filter: Operand,
        *,
        padding: Sequence[int] = (0, 0, 0, 0),
        strides: Sequence[int] = (1, 1),
        dilations: Sequence[int] = (1, 1),
        output_padding: Sequence[int] = (0, 0),
        output_sizes: Sequence[int] | None = None,
        groups: int = 1,
        input_layout: str = "nchw",
        filter_layout: Literal["iohw", "hwoi", "ohwi"] = "iohw",
        bias: Operand | None = None,
        label: str = "",
    ) -> Operand:
        """The transpose of `conv2d`: each input cell adds a scaled copy of the filter to the output.

        `padding` (top, bottom, left, right) is cut from the result, and `output_padding` is added at
        its bottom and right. `output_sizes`, a height and a width, stands in for `output_padding`."""
    def cos(self, input: Operand, *, label: str = "") -> Operand:
        """The cosine of an angle in radians."""
    def cumulative_sum(
        self, input: Operand, axis: int, *, exclusive: bool = False, reversed: bool = False, label: str = ""
    ) -> Operand:
        """Running totals along `axis`: without the element itself if `exclusive`, from the end if
        `reversed`."""
    def dequantize_linear(
        self, input: Operand, scale: Operand, zero_point: Operand, *, label: str = ""
    ) -> Operand:
        """(x - zero_point) * scale, in the float type of `scale`.

        `scale` and `zero_point` have the input's rank, and one value for each block of it."""
    def div(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """a / b. Integers round toward zero, and give 0 where b is 0. The operands broadcast."""
    def elu(self, input: Operand, *, alpha: float = 1.0, label: str = "") -> Operand:
        """x where x >= 0, else alpha * (exp(x) - 1)."""
    def equal(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """a == b. The operands broadcast. Gives uint8 ones and zeros."""
    def erf(self, input: Operand, *, label: str = "") -> Operand:
        """The error function."""
    def exp(self, input: Operand, *, label: str = "") -> Operand:
        """e to the power x."""
    def expand(self, input: Operand, new_shape: Sequence[int], *, label: str = "") -> Operand:
        """Broadcast to `new_shape`."""
    def floor(self, input: Operand, *, label: str = "") -> Operand:
        """Round down."""
    def gather(self, input: Operand, indices: Operand, *, axis: int = 0, label: str = "") -> Operand:
        """The slices at `indices` along `axis`. Negative indices count from the end; the rest are clamped."""
    def gather_elements(self, input: Operand, indices: Operand, *, axis: int = 0, label: str = "") -> Operand:
        """For each index, the element at its own place but for `axis`, where the index says."""
    def gather_nd(self, input: Operand, indices: Operand, *, label: str = "") -> Operand:
        """The slices at the coordinates that the last axis of `indices` holds."""
    def gelu(self, input: Operand, *, label: str = "") -> Operand:
        """x * (1 + erf(x / sqrt(2))) / 2."""
    def gemm(
        self,
        a: Operand,
        b: Operand,
        *,
        c: Operand | None = None,
        alpha: float = 1.0,
        beta: float = 1.0,
        a_transpose: bool = False,
        b_transpose: bool = False,
        label: str = "",
    ) -> Operand:
        """alpha * a @ b + beta * c, for matrices that may be transposed first. `c` broadcasts."""
    def greater(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """a > b. The operands broadcast. Gives uint8 ones and zeros."""
    def greater_or_equal(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """a >= b. The operands broadcast. Gives uint8 ones and zeros."""
    def gru(
        self,
        input: Operand,
        weight: Operand,
        recurrent_weight: Operand,
        steps: int,
        hidden_size: int,
        *,
        bias: Operand | None = None,
        recurrent_bias: Operand | None = None,
        initial_hidden_state: Operand | None = None,
        reset_after: bool = True,
        return_sequence: bool = False,
        direction: Literal["forward", "backward", "both"] = "forward",
        layout: Literal["zrn", "rzn"] = "zrn",
        activations: Sequence[Literal["relu", "sigmoid", "tanh"]] = ("sigmoid", "tanh"),
        label: str = "",
    ) -> list[Operand]:
        """`gru_cell` over an input [steps, batch, size]. The other operands have a first axis of
        directions.

        Gives the last hidden state, and with `return_sequence` also that of each step."""
    def gru_cell(
        self,
        input: Operand,
        weight: Operand,
        recurrent_weight: Operand,
        hidden_state: Operand,
        hidden_size: int,
        *,
        bias: Operand | None = None,
        recurrent_bias: Operand | None = None,
        reset_after: bool = True,
        layout: Literal["zrn", "rzn"] = "zrn",
        activations: Sequence[Literal["relu", "sigmoid", "tanh"]] = ("sigmoid", "tanh"),
        label: str = "",
    ) -> Operand:
        """One step of a GRU on an input [batch, size]. Gives the new hidden state.

        The gates are update (z), reset (r) and new (n). `reset_after` applies the reset gate after the
        recurrent product. `activations` are those of the first two gates, and of the new gate."""
    def hard_sigmoid(
        self, input: Operand, *, alpha: float = 0.2, beta: float = 0.5, label: str = ""
    ) -> Operand:
        """clamp(alpha * x + beta, 0, 1)."""
    def hard_swish(self, input: Operand, *, label: str = "") -> Operand:
        """x * clamp(x + 3, 0, 6) / 6."""
    def identity(self, input: Operand, *, label: str = "") -> Operand:
        """The input, unchanged."""
    def instance_normalization(
        self,
        input: Operand,
        *,
        scale: Operand | None = None,
        bias: Operand | None = None,
        epsilon: float = 1e-05,
        layout: str = "nchw",
        label: str = "",
    ) -> Operand:
        """Normalize each channel of each image by its own mean and variance. `scale` and `bias` are per
        channel."""
    def is_infinite(self, a: Operand, *, label: str = "") -> Operand:
        """Whether a is infinite. Gives uint8 ones and zeros."""
    def is_nan(self, a: Operand, *, label: str = "") -> Operand:
        """Whether a is not a number. Gives uint8 ones and zeros."""
    def l2_pool2d(
        self,
        input: Operand,
        *,
        window_dimensions: Sequence[int] | None = None,
        padding: Sequence[int] = (0, 0, 0, 0),
        strides: Sequence[int] = (1, 1),
        dilations: Sequence[int] = (1, 1),
        layout: str = "nchw",
        output_shape_rounding: Literal["floor", "ceil"] = "floor",
        output_sizes: Sequence[int] | None = None,
        label: str = "",
    ) -> Operand:
        """The square root of the sum of squares of each window, by default of the whole image. Padding
        doesn't count.

        `padding` is top, bottom, left, right, and `layout` is "nchw" or "nhwc". Rounding the output's
        shape up lets in a last window that hangs over the edge; `output_sizes` chooses that by axis."""
    def layer_normalization(
        self,
        input: Operand,
        *,
        scale: Operand | None = None,
        bias: Operand | None = None,
        axes: Sequence[int] | None = None,
        epsilon: float = 1e-05,
        label: str = "",
    ) -> Operand:
        """Normalize by the mean and variance along `axes`, by default all but the first.

        `scale` and `bias` have the sizes of those axes, in their order."""
    def leaky_relu(self, input: Operand, *, alpha: float = 0.01, label: str = "") -> Operand:
        """x where x >= 0, else alpha * x."""
    def lesser(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """a < b. The operands broadcast. Gives uint8 ones and zeros."""
    def lesser_or_equal(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """a <= b. The operands broadcast. Gives uint8 ones and zeros."""
    def linear(self, input: Operand, *, alpha: float = 1.0, beta: float = 0.0, label: str = "") -> Operand:
        """alpha * x + beta."""
    def log(self, input: Operand, *, label: str = "") -> Operand:
        """The natural logarithm."""
    def logical_and(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """Whether both a and b are non-zero. The operands broadcast. Gives uint8 ones and zeros."""
    def logical_not(self, a: Operand, *, label: str = "") -> Operand:
        """Whether a is zero. Gives uint8 ones and zeros."""
    def logical_or(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """Whether a or b is non-zero. The operands broadcast. Gives uint8 ones and zeros."""
    def logical_xor(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """Whether just one of a and b is non-zero. The operands broadcast. Gives uint8 ones and zeros."""
    def lstm(
        self,
        input: Operand,
        weight: Operand,
        recurrent_weight: Operand,
        steps: int,
        hidden_size: int,
        *,
        bias: Operand | None = None,
        recurrent_bias: Operand | None = None,
        peephole_weight: Operand | None = None,
        initial_hidden_state: Operand | None = None,
        initial_cell_state: Operand | None = None,
        return_sequence: bool = False,
        direction: Literal["forward", "backward", "both"] = "forward",
        layout: Literal["iofg", "ifgo"] = "iofg",
        activations: Sequence[Literal["relu", "sigmoid", "tanh"]] = ("sigmoid", "tanh", "tanh"),
        label: str = "",
    ) -> list[Operand]:
        """`lstm_cell` over an input [steps, batch, size]. The other operands have a first axis of
        directions.

        Gives the last hidden state and cell state, and with `return_sequence` also each step's hidden
        state."""
    def lstm_cell(
        self,
        input: Operand,
        weight: Operand,
        recurrent_weight: Operand,
        hidden_state: Operand,
        cell_state: Operand,
        hidden_size: int,
        *,
        bias: Operand | None = None,
        recurrent_bias: Operand | None = None,
        peephole_weight: Operand | None = None,
        layout: Literal["iofg", "ifgo"] = "iofg",
        activations: Sequence[Literal["relu", "sigmoid", "tanh"]] = ("sigmoid", "tanh", "tanh"),
        label: str = "",
    ) -> list[Operand]:
        """One step of an LSTM on an input [batch, size]. Gives the new hidden state and cell state.

        The gates are input (i), output (o), forget (f) and cell (g); peepholes are in the order i, o,
        f. `activations` are those of the first three gates, of the cell gate, and of the cell state."""
    def matmul(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """The matrix product over the last two axes. The axes before them broadcast."""
    def max(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """The greater of a and b. The operands broadcast."""
    def max_pool2d(
        self,
        input: Operand,
        *,
        window_dimensions: Sequence[int] | None = None,
        padding: Sequence[int] = (0, 0, 0, 0),
        strides: Sequence[int] = (1, 1),
        dilations: Sequence[int] = (1, 1),
        layout: str = "nchw",
        output_shape_rounding: Literal["floor", "ceil"] = "floor",
        output_sizes: Sequence[int] | None = None,
        label: str = "",
    ) -> Operand:
        """The greatest element of each window, by default of the whole image. Padding doesn't count.

        `padding` is top, bottom, left, right, and `layout` is "nchw" or "nhwc". Rounding the output's
        shape up lets in a last window that hangs over the edge; `output_sizes` chooses that by axis."""
    def min(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """The lesser of a and b. The operands broadcast."""
    def mish(self, input: Operand, *, label: str = "") -> Operand:
        """x * tanh(softplus(x))."""
    def mul(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """a * b. The operands broadcast."""
    def neg(self, input: Operand, *, label: str = "") -> Operand:
        """The negation, -x."""
    def not_equal(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """a != b. The operands broadcast. Gives uint8 ones and zeros."""
    def pad(
        self,
        input: Operand,
        beginning_padding: Sequence[int],
        ending_padding: Sequence[int],
        *,
        mode: Literal["constant", "edge", "reflection"] = "constant",
        value: float = 0,
        label: str = "",
    ) -> Operand:
        """Add cells before and after each axis: `value`, the edge's own, or a mirror image about the edge."""
    def pow(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """a to the power b. Integers round toward zero. The operands broadcast."""
    def prelu(self, input: Operand, slope: Operand, *, label: str = "") -> Operand:
        """x where x >= 0, else slope * x. The operands broadcast."""
    def quantize_linear(
        self, input: Operand, scale: Operand, zero_point: Operand, *, label: str = ""
    ) -> Operand:
        """round_even(x / scale) + zero_point, clamped to the integer type of `zero_point`.

        `scale` and `zero_point` have the input's rank, and one value for each block of it."""
    def reciprocal(self, input: Operand, *, label: str = "") -> Operand:
        """1 / x."""
    def reduce_l1(
        self,
        input: Operand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Operand:
        """The sum of absolute values along `axes`, by default all. `keep_dimensions` keeps them with size
        1."""
    def reduce_l2(
        self,
        input: Operand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Operand:
        """The square root of the sum of squares along `axes`, by default all. `keep_dimensions` keeps them
        with size 1."""
    def reduce_log_sum(
        self,
        input: Operand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Operand:
        """The logarithm of the sum along `axes`, by default all. `keep_dimensions` keeps them with size 1."""
    def reduce_log_sum_exp(
        self,
        input: Operand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Operand:
        """The logarithm of the sum of exponentials along `axes`, by default all. `keep_dimensions` keeps
        them with size 1."""
    def reduce_max(
        self,
        input: Operand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Operand:
        """The greatest element along `axes`, by default all. `keep_dimensions` keeps them with size 1."""
    def reduce_mean(
        self,
        input: Operand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Operand:
        """The mean along `axes`, by default all. `keep_dimensions` keeps them with size 1."""
    def reduce_min(
        self,
        input: Operand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Operand:
        """The least element along `axes`, by default all. `keep_dimensions` keeps them with size 1."""
    def reduce_product(
        self,
        input: Operand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Operand:
        """The product along `axes`, by default all. `keep_dimensions` keeps them with size 1."""
    def reduce_sum(
        self,
        input: Operand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Operand:
        """The sum along `axes`, by default all. `keep_dimensions` keeps them with size 1."""
    def reduce_sum_square(
        self,
        input: Operand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Operand:
        """The sum of squares along `axes`, by default all. `keep_dimensions` keeps them with size 1."""
    def relu(self, input: Operand, *, label: str = "") -> Operand:
        """max(0, x)."""
    def resample2d(
        self,
        input: Operand,
        *,
        mode: Literal["nearest-neighbor", "linear"] = "nearest-neighbor",
        scales: Sequence[float] = (1.0, 1.0),
        sizes: Sequence[int] | None = None,
        axes: Sequence[int] = (2, 3),
        label: str = "",
    ) -> Operand:
        """Resize two `axes` to `sizes`, or else by `scales`.

        Cells are sampled at their centres, and the nearest neighbor of a tie is the lower one."""
    def reshape(self, input: Operand, new_shape: Sequence[int], *, label: str = "") -> Operand:
        """The same elements, in the same order, in another shape."""
    def reverse(self, input: Operand, *, axes: Sequence[int] | None = None, label: str = "") -> Operand:
        """Reverse the order of the elements along `axes`, by default all."""
    def round_even(self, input: Operand, *, label: str = "") -> Operand:
        """Round to the nearest integer, and a half to the even one."""
    def scatter_elements(
        self, input: Operand, indices: Operand, updates: Operand, *, axis: int = 0, label: str = ""
    ) -> Operand:
        """A copy of the input, with `updates` at the places that `gather_elements` would read."""
    def scatter_nd(self, input: Operand, indices: Operand, updates: Operand, *, label: str = "") -> Operand:
        """A copy of the input, with `updates` at the places that `gather_nd` would read."""
    def sigmoid(self, input: Operand, *, label: str = "") -> Operand:
        """1 / (1 + exp(-x))."""
    def sign(self, input: Operand, *, label: str = "") -> Operand:
        """The sign: -1, 0 or 1."""
    def sin(self, input: Operand, *, label: str = "") -> Operand:
        """The sine of an angle in radians."""
    def slice(
        self,
        input: Operand,
        starts: Sequence[int],
        sizes: Sequence[int],
        *,
        strides: Sequence[int] | None = None,
        label: str = "",
    ) -> Operand:
        """The window of `sizes` at `starts`, and of it every `strides[i]`-th element along each axis i."""
    def softmax(self, input: Operand, axis: int, *, label: str = "") -> Operand:
        """exp(x) / sum(exp(x)) along `axis`."""
    def softplus(self, input: Operand, *, label: str = "") -> Operand:
        """log(1 + exp(x))."""
    def softsign(self, input: Operand, *, label: str = "") -> Operand:
        """x / (1 + |x|)."""
    def split(
        self, input: Operand, splits: int | Sequence[int], *, axis: int = 0, label: str = ""
    ) -> list[Operand]:
        """Cut along `axis` into a number of equal parts, or into parts of the listed sizes."""
    def sqrt(self, input: Operand, *, label: str = "") -> Operand:
        """The square root."""
    def sub(self, a: Operand, b: Operand, *, label: str = "") -> Operand:
        """a - b. The operands broadcast."""
    def tan(self, input: Operand, *, label: str = "") -> Operand:
        """The tangent of an angle in radians."""
    def tanh(self, input: Operand, *, label: str = "") -> Operand:
        """The hyperbolic tangent."""
    def tile(self, input: Operand, repetitions: Sequence[int], *, label: str = "") -> Operand:
        """Repeat the whole tensor `repetitions[i]` times along each axis i."""
    def transpose(
        self, input: Operand, *, permutation: Sequence[int] | None = None, label: str = ""
    ) -> Operand:
        """Reorder the axes: axis i of the result is axis `permutation[i]`. By default, reverse them."""
    def triangular(
        self, input: Operand, *, upper: bool = True, diagonal: int = 0, label: str = ""
    ) -> Operand:
        """Keep the upper or lower triangle of each matrix, from `diagonal` on, and zero the rest."""
    def where(
        self, condition: Operand, true_value: Operand, false_value: Operand, *, label: str = ""
    ) -> Operand:
        """`true_value` where the uint8 `condition` is non-zero, else `false_value`. All three broadcast."""

"""How a tensor's integers stand for real values."""

from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, DType, Operand, constant
from litewebnn.graph.dtypes import saturate, to_array


class Quantization(NamedTuple):
    """real = (stored - zero_point) * scale.

    Both are numbers, or arrays of the tensor's rank with a value for each channel or block. Arrays of scales
    may also share one zero point.
    """

    scale: float | Array
    zero_point: int | Array

    def quantize(self, real: Operand, dtype: DType) -> Operand:
        return ops.quantize_linear(real, *self._operands(real.rank, dtype))

    def stored(self, real: Operand, dtype: DType) -> Operand:
        """`quantize`, with a clamp before it done on the integers, as LiteRT does.

        Mostly their own range does that, and the operator before can then be fused with the quantization.
        """
        clamp = real.made_by(ops.relu, ops.clamp)
        if not clamp or np.ndim(self.scale) or not self.scale > 0:
            return self.quantize(real, dtype)
        stored, limits = self.quantize(clamp.input, dtype), np.iinfo(dtype)
        with np.errstate(over="ignore"):
            steps = np.rint(np.array(ops.bounds_of(clamp), np.float32) / np.float32(self.scale)).astype(float)
        least, most = (saturate(step + self.zero_point, dtype) for step in steps.tolist())
        stored = stored if least == limits.min else ops.max(stored, constant(least, dtype))
        return stored if most == limits.max else ops.min(stored, constant(most, dtype))

    def dequantize(self, stored: Operand) -> Operand:
        is_fractional = np.asarray(self.zero_point).dtype.kind == "f" and np.mod(self.zero_point, 1).any()
        if is_fractional:  # 2-bit weights may be centred between two integers
            ones = constant(np.broadcast_to(stored.dtype.type(1), stored.shape))
            offset = Quantization(np.multiply(self.scale, self.zero_point, dtype=float), 0).dequantize(ones)
            return Quantization(self.scale, 0).dequantize(stored) - offset
        return ops.dequantize_linear(stored, *self._operands(stored.rank, stored.dtype))

    def _operands(self, rank: int, dtype: DType) -> tuple[Operand, Operand]:
        if isinstance(self.scale, np.ndarray) and self.scale.dtype == np.float16:  # these may be millions
            zeros = np.broadcast_to(to_array(self.zero_point, dtype), self.scale.shape)
            return ops.cast(Operand.of(self.scale), "float32"), Operand.of(zeros)
        scale = np.asarray(self.scale, np.float32)
        zero_point = np.empty(scale.shape or (1,) * rank, dtype)
        zero_point[...] = to_array(self.zero_point, dtype)
        return Operand.of(scale.reshape(zero_point.shape)), Operand.of(zero_point)


def storage_type(dtype: DType, quantization: Quantization | None) -> DType:
    """The data type in which a graph holds a model's tensor.

    WebNN has neither bool nor int16. So a bool is stored as uint8, and a quantized int16 as float32, which is exact.
    """
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    return np.dtype(np.float32) if quantization and dtype == np.int16 else dtype

"""How LiteRT's tensors are stored in a graph, and how quantized ones get to their real values and back."""

from collections.abc import Sequence

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, DType, Operand, constant
from litewebnn.io.quantization import Quantization
from litewebnn.io.quantization import storage_type as _storage_type
from litewebnn.tflite.file import TfliteOperator, TfliteTensor
from litewebnn.tflite.weights import Packed

_FLOAT = np.dtype(np.float32)


def storage_type(tensor: TfliteTensor) -> DType:
    """The data type that a tensor has in a graph."""
    return _storage_type(tensor.dtype, tensor.quantization)


def initial_value(tensor: TfliteTensor) -> Array:
    """What a tensor holds before anything is written to it: its data, or else a real zero."""
    if tensor.data is not None:
        return np.asarray(tensor.data, storage_type(tensor))
    if tensor.quantization and tensor.kind == "INT8":
        return tensor.quantization.quantize(constant(np.zeros(tensor.shape, _FLOAT)), tensor.dtype).evaluate()
    return np.zeros(tensor.shape, storage_type(tensor))


def initial_operand(tensor: TfliteTensor) -> Operand:
    """`initial_value` as a constant of a graph, in which weights of 2 or 4 bits are still a view of the file."""
    return tensor.data.operand() if isinstance(tensor.data, Packed) else Operand.of(initial_value(tensor))


def to_real(stored: Operand, tensor: TfliteTensor) -> Operand:
    quantization = tensor.quantization
    if not quantization:
        return stored
    if stored.dtype == _FLOAT:
        return (
            stored - quantization.zero_point if np.any(quantization.zero_point) else stored
        ) * quantization.scale
    return quantization.dequantize(stored)


def takes_reals(operator: TfliteOperator) -> bool:
    """Wide integers stand for real values only beside narrow ones, as biases. Elsewhere their tables are leftovers."""
    widths = [t.dtype.itemsize for t in operator.inputs if t and t.quantization]
    return "QUANTIZE" in operator.kind or (bool(widths) and min(widths) < 4)


def reads_floats(operator: TfliteOperator) -> bool:
    return any(t and t.kind == "FLOAT32" and t.data is None for t in operator.inputs)


def real_inputs(operator: TfliteOperator, inputs: Sequence[Operand | None]) -> list[Operand | None]:
    """The real values of an operator's inputs."""
    if not takes_reals(operator):
        return list(inputs)
    of_constant = weights_to_real if reads_floats(operator) else to_real
    return [
        (to_real if x.data is None else of_constant)(x, tensor) if x and tensor else None
        for x, tensor in zip(inputs, operator.inputs)
    ]


def weights_to_real(stored: Operand, tensor: TfliteTensor) -> Operand:
    """For an operator on floats. The first dynamic-range models kept their signed weights in uint8 tensors."""
    if tensor.quantization and tensor.kind == "UINT8":
        return Quantization(tensor.quantization.scale, 0).dequantize(ops.cast(stored, "int8"))
    return to_real(stored, tensor)


def to_stored(real: Operand, tensor: TfliteTensor) -> Operand:
    quantization = tensor.quantization
    if not quantization or real.dtype.kind != "f":
        return real
    if storage_type(tensor) == _FLOAT:
        steps = ops.round_even(real / quantization.scale) + quantization.zero_point
        return ops.clamp(steps, min_value=-(2**15), max_value=2**15 - 1)
    return quantization.stored(real, tensor.dtype)

"""Writes a small file layer by layer, with random weights in any of the forms that converters give them."""

from dataclasses import replace
from math import prod, sqrt
from typing import Any, Literal

import numpy as np

from benchmark import adapting
from benchmark.cases import Case
from benchmark.helpers import layers, maker, oracle, programs, schema, tiny_files
from litewebnn.graph import Array

Form = Literal[
    "float32",
    "float16",
    "int8",
    "uint8",
    "dynamic-range",
    "weight-only",
    "float16 weights",
    "4-bit",
    "blockwise 4-bit",
]
"""The first four are types of the activations too. The rest have float32 ones."""

SAME, VALID = 0, 1
_STEP = 1 / 32
"""The scale of every quantized activation. The weights keep values about as large as they were."""
_ZERO, _LOWEST = 131, {"int8": -128, "uint8": 0}
_FIXED_STEPS = {"LOGISTIC": (1 / 256, 0), "SOFTMAX": (1 / 256, 0), "TANH": (1 / 128, 128)}
"""The only ones that LiteRT takes for these results."""
_BLOCK = 32


class Network:
    """Tensors are numbers."""

    def __init__(self, form: Form = "float32"):
        self.form, self.file, self.random = form, programs.File(), np.random.default_rng(0)
        self.is_quantized = form in _LOWEST

    def _steps(self, scale: float = _STEP, zero: int = _ZERO) -> Any:
        """`zero` counts from the type's lowest value."""
        return maker.quantization(scale, _LOWEST[self.form] + zero)

    def input(self, *shape: int, low: float = -1, high: float = 1, **fields: Any) -> int:
        values = self.random.uniform(low, high, shape)
        if self.is_quantized:
            whole = np.rint(values / _STEP) + _LOWEST[self.form] + _ZERO
            return int(self.file.input(whole.astype(self.form), quantization=self._steps()))
        return int(self.file.input(values.astype(np.float32), **fields))

    def indices(self, values: Any) -> int:
        """An input of whole numbers."""
        return int(self.file.input(np.asarray(values, np.int32)))

    def constant(self, values: Any, dtype: str = "int32") -> int:
        return int(self.file.constant(values, dtype))

    def op(self, kind: str, *inputs: int | None, table: str = "", dtype: str = "", **fields: Any) -> int:
        """`fields` are those of the options `table`."""
        result = {"dtype": dtype or "float32"}
        if self.is_quantized and not dtype:
            result = {"dtype": self.form, "quantization": self._steps(*_FIXED_STEPS.get(kind, ()))}
        return int(
            self.file.call(kind, *inputs, table=table and tiny_files.options(table, **fields), **result)
        )

    def weights(self, *shape: int, axis: int = 0) -> tuple[int, int]:
        """A filter with its output channels on `axis`, and its bias."""
        file, channels = self.file, shape[axis]
        reach, bias = sqrt(3 * channels / prod(shape)), self.random.uniform(-0.5, 0.5, channels)
        if "float" in self.form:
            dtype = "float16" if self.form == "float16 weights" else "float32"
            stored = self.constant(self.random.uniform(-reach, reach, shape), dtype)
        else:
            most = 7 if "4-bit" in self.form else 127
            scales = self.random.uniform(0.5, 1, 1 if self.form == "uint8" else channels) * reach / most
            stored = self._quantized(self.random.integers(-most, most + 1, shape, np.int8), scales, axis)
        if self.is_quantized:
            steps = maker.quantization(scales * _STEP)
            return stored, file.constant(bias / steps.scale, "int32", quantization=steps)
        if self.form in ("float16 weights", "weight-only"):
            stored = self.op("DEQUANTIZE", stored)
        return stored, self.constant(bias, "float32")

    def _quantized(self, whole: Array, scales: Array, axis: int) -> int:
        file, table = self.file, maker.quantization(scales, 0, axis)
        if self.form == "uint8":
            return int(
                file.constant(whole.view(np.uint8) ^ 128, quantization=maker.quantization(scales, 128))
            )
        if "4-bit" not in self.form:
            return int(file.constant(whole, quantization=table))
        if "blockwise" in self.form:
            blocks = self.constant(np.outer(scales, np.ones(whole.shape[1] // _BLOCK)), "float16")
            table = schema.QuantizationParametersT(
                detailsType=schema.QuantizationDetails.BlockwiseQuantization,
                details=schema.BlockwiseQuantizationT(blocks, -1, _BLOCK),
            )
        nibbles = layers.packed_nibbles(whole)
        return int(file.constant(nibbles, quantization=table, shape=whole.shape, type=schema.TensorType.INT4))

    def dense(self, x: int, depth: int, units: int) -> int:
        weights = self.weights(units, depth)
        return self.op("FULLY_CONNECTED", x, *weights, table="FullyConnected", keepNumDims=True)

    def reduce(self, kind: str, x: int, *axes: int) -> int:
        return self.op(kind, x, self.constant(axes), table="Reducer", keepDims=True)

    def reshape(self, x: int, *shape: int) -> int:
        return self.op("RESHAPE", x, self.constant(shape))

    def transpose(self, x: int, *order: int) -> int:
        return self.op("TRANSPOSE", x, self.constant(order))

    def case(self, *outputs: int) -> Case:
        """With every tensor's shape stored, as a converter would."""
        file, inputs = self.file.returns(*outputs), self.file.feeds
        interpreter = oracle.LiteRt(file.bytes(), "builtin").interpreter
        interpreter.allocate_tensors()
        for tensor, details in zip(file.graph.tensors, interpreter.get_tensor_details()):
            tensor.shape = details["shape"]
        data = file.bytes()
        if self.form == "float16":
            narrow = adapting.with_ends(adapting.in_float16(data), "float16", "float32")
            return replace(Case.of(narrow, inputs, "LiteRT.js in float32"), twin=data)
        return Case.of(data, inputs)

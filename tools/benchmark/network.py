"""Writes a small file layer by layer, with random weights in any of the forms that converters give them."""

from math import prod, sqrt
from typing import Any, Literal

import numpy as np

from benchmark import adapting
from benchmark.cases import Case
from benchmark.helpers import layers, maker, oracle, programs, schema, tiny_files

Form = Literal["float32", "float16", "int8", "dynamic-range", "weight-only", "4-bit", "blockwise"]
"""That of the weights. Only "int8" has quantized activations too."""

SAME, VALID = 0, 1
_STEP = 1 / 32
"""The scale of every quantized activation. The weights keep values about as large as they were."""
_BLOCK = 32


class Network:
    """Tensors are numbers."""

    def __init__(self, form: Form = "float32"):
        self.form, self.file, self.random = form, programs.File(), np.random.default_rng(0)
        self._activations = (
            {"dtype": "int8", "quantization": maker.quantization(_STEP, 3)} if form == "int8" else {}
        )

    def input(self, *shape: int, low: float = -1, high: float = 1, **fields: Any) -> int:
        values = self.random.uniform(low, high, shape)
        if self.form == "int8":
            quantization = self._activations["quantization"]
            return int(self.file.input((values / _STEP).astype(np.int8), quantization=quantization))
        return int(self.file.input(values.astype(np.float32), **fields))

    def indices(self, values: Any) -> int:
        """An input of whole numbers."""
        return int(self.file.input(np.asarray(values, np.int32)))

    def constant(self, values: Any, dtype: str = "int32") -> int:
        return int(self.file.constant(values, dtype))

    def op(self, kind: str, *inputs: int | None, table: str = "", dtype: str = "", **fields: Any) -> int:
        """`fields` are those of the options `table`."""
        result = {"dtype": dtype} if dtype else self._activations
        return int(
            self.file.call(kind, *inputs, table=table and tiny_files.options(table, **fields), **result)
        )

    def weights(self, *shape: int, axis: int = 0) -> tuple[int, int]:
        """A filter with its output channels on `axis`, and its bias."""
        file, channels = self.file, shape[axis]
        reach, bias = sqrt(3 * channels / prod(shape)), self.random.uniform(-0.5, 0.5, channels)
        if self.form in ("float32", "float16"):
            stored = self.constant(self.random.uniform(-reach, reach, shape), self.form)
        else:
            most = 7 if self.form in ("4-bit", "blockwise") else 127
            whole = self.random.integers(-most, most, shape, np.int8, endpoint=True)
            scales = self.random.uniform(0.5, 1, channels) * reach / most
            table = maker.quantization(scales, 0, axis)
            if self.form == "blockwise":
                blocks = self.constant(np.outer(scales, np.ones(shape[1] // _BLOCK)), "float16")
                table = schema.QuantizationParametersT(
                    detailsType=schema.QuantizationDetails.BlockwiseQuantization,
                    details=schema.BlockwiseQuantizationT(blocks, -1, _BLOCK),
                )
            stored = file.constant(whole if most > 7 else layers.packed_nibbles(whole), quantization=table)
            if most == 7:
                vars(file.graph.tensors[stored]).update(shape=shape, type=schema.TensorType.INT4)
        if self.form == "int8":
            steps = maker.quantization(scales * _STEP)
            return stored, file.constant(bias / steps.scale, "int32", quantization=steps)
        if self.form in ("float16", "weight-only"):
            stored = self.op("DEQUANTIZE", stored)
        return stored, self.constant(bias, "float32")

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
        """With every tensor's shape stored, as a converter would, and with ends that LiteRT.js takes."""
        file, inputs = self.file.returns(*outputs), self.file.feeds
        interpreter = oracle.LiteRt(file.bytes(), "builtin").interpreter
        interpreter.allocate_tensors()
        for tensor, details in zip(file.graph.tensors, interpreter.get_tensor_details()):
            tensor.shape = details["shape"]
        data = file.bytes()
        if self.form == "int8":
            data = adapting.with_plain_ends(data)
            inputs = [x.view(np.uint8) ^ 128 if x.dtype == np.int8 else x for x in inputs]
        return Case.of(data, inputs)

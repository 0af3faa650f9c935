"""The means to make a tiny model of one operator, and to hold our answer to LiteRT's."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support.dice import Dice
from support.oracle import ONE_FLOAT_OPERATOR, LiteRt, assert_close, assert_quantized_close
from support.tiny_files import TinyFile, options

MAKERS = {}
QUANTIZED = {"q8": "int8", "qu8": "uint8", "q16": "int16"}
"""A form is a data type's name, or one of these."""

MOVABLE = "float32 float32 int32 int64 bool q8 qu8 q16"


def makes(kinds, forms="float32"):
    """Register a function that adds an operator of one of `kinds` to a `Maker`, in one of `forms`."""

    def register(make):
        MAKERS.update(dict.fromkeys(kinds.split(), (make, forms.split())))
        return make

    return register


def quantization(scale, zero_point=0, axis=0):
    scale = np.atleast_1d(np.float32(scale))
    zero_points = np.broadcast_to(zero_point, scale.shape).astype(np.int64)
    return schema.QuantizationParametersT(scale=scale, zeroPoint=zero_points, quantizedDimension=axis)


class Maker(TinyFile, Dice):
    def __init__(self, kind, form, seed):
        TinyFile.__init__(self)
        Dice.__init__(self, seed)
        self.kind, self.form = kind, form
        self.dtype = QUANTIZED.get(form, form)
        self.is_quantized = form in QUANTIZED
        self.kernels, self.tolerance, self.runs = "ref", ONE_FLOAT_OPERATOR, 1
        self.is_network = False
        """Whether it is several steps of integer arithmetic, and so is judged as a quantized model."""

    def parameters(self, reach=4.0):
        """Quantization for real values up to about `reach`."""
        if self.dtype == "int16":
            return quantization(
                self.pick([reach * self.random.uniform(1, 2) / 32767, 2 ** np.ceil(np.log2(reach)) / 32768])
            )
        middle = 128 if self.dtype == "uint8" else 0
        return quantization(reach * self.random.uniform(1, 2) / 127, middle + self.int(-20, 20))

    def values(self, shape, dtype, low, high):
        if dtype == "bool":
            return np.asarray(self.random.random(shape) < 0.5)
        if dtype == "complex64":
            return np.asarray(self.random.normal(size=shape) + 1j * self.random.normal(size=shape), dtype)
        if "int" in dtype:
            return np.asarray(
                self.random.integers(max(np.ceil(low), np.iinfo(dtype).min), high + 1, shape), dtype
            )
        return np.asarray(self.random.uniform(low, high, shape), dtype)

    def data(self, shape, low=-4, high=4, like=None, constant=False):
        """A tensor in the maker's form. `like` is a tensor whose quantization it shares."""
        add = self.constant if constant else self.input
        if not self.is_quantized:
            return add(self.values(shape, self.dtype, low, high))
        table = self.parameters(max(-low, high)) if like is None else self.graph.tensors[like].quantization
        steps = np.rint(self.random.uniform(low, high, shape) / table.scale[0]) + table.zeroPoint[0]
        limits = np.iinfo(self.dtype)
        return add(np.asarray(steps.clip(limits.min, limits.max), self.dtype), quantization=table)

    def given(self, values, dtype="int32"):
        """Numbers that are mostly a constant, but now and then only known at run time."""
        array = np.asarray(values, dtype)
        return self.input(array) if array.size and self.int(0, 3) == 0 else self.constant(array)

    def result(self, like=None, reach=4.0):
        """An output in the maker's form."""
        if not self.is_quantized:
            return self.tensor(self.dtype)
        return self.tensor(
            self.dtype,
            quantization=self.parameters(reach) if like is None else self.graph.tensors[like].quantization,
        )

    def scale(self, tensor):
        return self.graph.tensors[tensor].quantization.scale

    def activation(self):
        return {"fusedActivationFunction": self.pick([0, 0, 1, 2, 3])}

    def some_shape(self, least=0, most=4):
        return tuple(self.int(1, 4) for _ in range(self.int(least, most)))

    def signed(self, axis, rank):
        """An axis, counted from the start or from the end."""
        return axis - rank * self.int(0, 1)

    def finish(self, inputs, outputs, table=None, intermediates=None, custom=None, **fields):
        outputs = outputs if isinstance(outputs, list) else [outputs]
        table = table and options(table, **fields)
        self.returns(
            *self.operator(
                self.kind, inputs, outputs, table, intermediates=intermediates, customOptions=custom
            )
        )


class Case(NamedTuple):
    name: str
    data: bytes
    runs: list
    expected: list
    maker: Maker
    zero_points: list

    def check(self, actual):
        for ours, theirs in zip(actual, self.expected, strict=True):
            try:
                if self.maker.is_network:
                    assert_quantized_close(ours, theirs, theirs, self.zero_points)
                    continue
                for y, expected, zero in zip(ours, theirs, self.zero_points, strict=True):
                    assert_close([y], [expected], self.maker.tolerance, steps=zero is not None)
            except AssertionError as error:
                raise AssertionError(f"{self.name}: {error}") from None


@cache
def cases(kind, count):
    """At least `count` cases, with every form among them. Where LiteRT refuses some options, they are drawn again."""
    make, forms = MAKERS[kind]
    found = []
    for index in range(max(count, len(forms))):
        form = forms[index % len(forms)]
        for seed in range(100 * index, 100 * index + 30):
            maker = Maker(kind, form, seed)
            make(maker)
            data, runs = maker.bytes(), [maker.feeds] * maker.runs
            with suppress(RuntimeError):
                litert = LiteRt(data, maker.kernels)
                found.append(
                    Case(
                        f"{form}, seed {seed}",
                        data,
                        runs,
                        [*map(litert.run, runs)],
                        maker,
                        litert.zero_points(),
                    )
                )
                break
        else:
            raise AssertionError(f"LiteRT runs no {kind} in the form {form}")
    return found

"""A format is a reader and a table of converters. This one is JSON, and gets control flow, carry and exports."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import loading, ops
from litewebnn.io.tensors import TensorInfo
from litewebnn.runtime.program import Program
from litewebnn.runtime.subgraph import Converters
from litewebnn.runtime.tracing import Entrance
from litewebnn.source import Source
from support.oracle import LiteRt

CONVERTERS = {
    "add": ops.add,
    "less": ops.lesser,
    "twice": lambda x: ops.concat([x, x], 0),
    "sum": ops.reduce_sum,
}


class Tensor(NamedTuple):
    name: str
    is_variable: bool = False


class Operator(NamedTuple):
    kind: str
    inputs: list
    outputs: list
    calls: list
    label: str = ""


@dataclass(eq=False)
class Subgraph:
    inputs: list
    outputs: list
    operators: list


def tensors(names):
    return [*map(Tensor, names.split())]


def subgraph(inputs, outputs, *operators):
    return Subgraph(
        tensors(inputs),
        tensors(outputs),
        [
            Operator(kind, tensors(xs), tensors(ys), [subgraph(*x) for x in calls])
            for kind, xs, ys, *calls in operators
        ],
    )


class JsonConverters(Converters):
    control = {"while": "while", "if": "if"}  # noqa: RUF012

    def stored(self, tensor):
        return lw.graph.constant(float(tensor.name), "float32")

    def convert(self, operator, inputs, value, variables):
        return [CONVERTERS[operator.kind](*inputs)]


class JsonSource(Source):
    def __init__(self, data, unpacker):
        self._data, self.main = data, subgraph(*json.loads(data))

    @staticmethod
    def recognizes(data):
        return data[:1] == b"["

    def programs(self, shapes={}):  # noqa: B006
        inputs, outputs = (
            tuple(TensorInfo(x.name, (1,), np.dtype("float32"), (1,)) for x in ends)
            for ends in (self.main.inputs, self.main.outputs)
        )
        return Program(inputs, outputs, Entrance(self.main, JsonConverters())), {}


@pytest.fixture
def load(monkeypatch):
    monkeypatch.setattr(loading, "FORMATS", [JsonSource, *loading.FORMATS])
    return lambda *main: lw.load(json.dumps(main).encode())


BELOW_TEN = "a", "flag", ["sum", "a", "total"], ["less", "total 10", "flag"]


async def test_a_loop_and_a_branch_run_and_are_exported(load, tmp_path):
    loop = "while", "x", "y", BELOW_TEN, ["b", "c", ["add", "b b", "c"]]
    branch = "if", "is_small y", "z", ["d", "e", ["add", "d 100", "e"]], ["f", "f"]
    model = load("x", "z", loop, ["less", "y 15", "is_small"], branch)
    session = await model.compile()
    assert [(await session.run([x]))["z"].tolist() for x in (3, 1)] == [[112], [16]]
    assert model.export(tmp_path) is None


async def test_a_loop_may_grow_and_an_output_be_carried(load):
    loop = "while", "x", "y", BELOW_TEN, ["b", "c", ["twice", "b", "c"]]
    model = load("x before", "y after", loop, ["add", "before x", "after"])
    session = await model.compile(carry={"after": "before"})
    assert [(await session.run([x]))["y"].tolist() for x in (3, 5)] == [[3] * 4, [5] * 2]
    assert [x.tolist() for x in session.state.written.values()] == [[8]]


def test_it_is_saved_as_a_file_that_litert_runs(load):
    data = load("x", "y", ["add", "x 2", "y"]).to_bytes()
    assert LiteRt(data).run([np.float32([3])])[0].tolist() == [5]

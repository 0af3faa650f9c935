"""A loop is compiled once, whatever its turns."""

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.interpreter import Interpreter
from litewebnn.runtime.compiled import Compiled
from support import field
from support.oracle import LiteRt, assert_close
from support.programs import File, floats, whole
from support.reference import computed
from support.shared import shared
from support.tiny_files import options


@pytest.fixture
def compiles(monkeypatch):
    graphs, real = [], Compiled.of
    monkeypatch.setattr(Compiled, "of", lambda graph, *args: graphs.append(graph) or real(graph, *args))
    return graphs


@pytest.mark.parametrize("name", ["while_recompile", "captcha_ocr_dr.tflite", "long_unroll"])
async def test_a_recurrent_model_is_one_small_graph(compiles, name):
    file = field.calls(name)
    session = await lw.load(file.data).compile()
    for _ in range(2):
        await session.run(*file.calls[0][1].values())
    assert len(compiles) == 1 and sum(session.report.nodes.values()) < 200


def test_an_interpreter_compiles_each_size_once(compiles):
    interpreter = Interpreter(shared("field/cases/resize_recompile.tflite"))
    for size in [1280, 1760] * 3:
        interpreter.resize_tensor_input(0, [size], strict=True)
        interpreter.allocate_tensors()
        interpreter.invoke()
    assert [graph.inputs[0].shape for graph in compiles] == [(1280,), (1760,)]


async def test_a_built_network_is_a_loop_too():
    b, random = lw.GraphBuilder(), np.random.default_rng(0)
    weights = [b.constant(random.normal(size=(2, 12, size)), "float32") for size in (2, 3)]
    results = b.lstm(b.input("x", [300, 1, 2]), *weights, 300, 3, direction="both", return_sequence=True)
    model, x = b.build(dict(zip("abc", results))), random.normal(size=(300, 1, 2)).astype(np.float32)
    session = await model.compile()
    assert_close((await session.run(x)).values(), computed(model.graph, [x]), 1e-4)
    assert sum(session.report.nodes.values()) < 100


@pytest.mark.parametrize(
    ("kind", "masks"),
    [
        pytest.param("SLICE", {}, id="slice(x, [i, 1], [1, -1])"),
        pytest.param("STRIDED_SLICE", {"shrinkAxisMask": 1}, id="x[i, 1:3]"),
        pytest.param("STRIDED_SLICE", {"shrinkAxisMask": 1, "ellipsisMask": 2}, id="x[i, ...]"),
        pytest.param("STRIDED_SLICE", {"shrinkAxisMask": 1, "newAxisMask": 2}, id="x[i, None]"),
    ],
)
async def test_a_read_at_the_counter_is_no_new_graph(compiles, kind, masks):
    file, rows = File(), floats(20, 4)
    inputs = [file.constant(0), file.input(whole(20)), file.input(rows)]
    file.returns(file.loop(inputs, ["int32", "int32", "float32"], 1, 2)[2])
    file.counting_condition(rows)
    count, limit, x = file.counter_and(rows)

    def pair(first, second):
        table = options("Pack", valuesCount=2)
        return file.call("PACK", first, file.constant(second), dtype="int32", table=table)

    if kind == "SLICE":
        part = file.call(kind, x, pair(count, 1), file.constant([1, -1]))
    else:
        ends = pair(count, 1), pair(file.next(count), 3), file.constant([1, 1])
        part = file.call(kind, x, *ends, table=options("StridedSlice", **masks))
    mean = file.call("MEAN", part, file.constant([0, -1]), table=options("Reducer"))
    file.returns(file.next(count), limit, file.call("ADD", x, mean))
    outputs = await (await lw.load(file.bytes()).compile()).run(*file.feeds)
    assert_close(outputs.values(), LiteRt(file.bytes()).run(file.feeds), 1e-3)
    assert len(compiles) == 1

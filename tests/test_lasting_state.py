"""What carries over from run to run: recurrent state that starts as a constant, random streams and tables."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

import litewebnn as lw
from litewebnn import interpreter as ours
from support.in_page import run_file
from support.litert_cases.maker import quantization
from support.oracle import LiteRt
from support.tiny_files import TinyFile, options

START = np.float32([[0.5, 0.25]])
SPARSE = schema.SparsityParametersT(
    traversalOrder=[0, 1],
    dimMetadata=[
        schema.DimensionMetadataT(0, 1),
        schema.DimensionMetadataT(1, 0, 1, schema.Int32VectorT([0, 2]), 1, schema.Int32VectorT([0, 1])),
    ],
)
SOURCES = {
    "DEQUANTIZE float16": lambda file: [file.constant(START, "float16")],
    "DEQUANTIZE int8": lambda file: [file.constant([[2, 1]], "int8", quantization=quantization(0.25))],
    "DEQUANTIZE an input": lambda file: [file.input(START.astype(np.float16))],
    "DENSIFY": lambda file: [file.constant(START, sparsity=SPARSE)],
    "CONCATENATION": lambda file: [file.constant(START)],
    "MUL": lambda file: [file.constant(START)] * 2,
    "RESHAPE": lambda file: [file.constant(START), file.constant([1, 2])],
    "TILE": lambda file: [file.constant(START), file.constant([1, 1])],
    "CAST": lambda file: [file.constant(START, "float16")],
    "FILL": lambda file: [file.constant([1, 2]), file.constant(0.5, "float32")],
}


def summing(source):
    """An RNN that adds its input to a state that some operator makes."""
    file, eye = TinyFile(), np.eye(2, dtype=np.float32)
    x, state = file.input(START), file.tensor(shape=(1, 2), isVariable=True)
    table = options("Concatenation") if source == "CONCATENATION" else None
    file.operator(source.split()[0], SOURCES[source](file), [state], table)
    inputs = [x, *map(file.constant, (eye, eye, 0 * eye[0])), state]
    return file.returns(*file.operator("RNN", inputs, [file.tensor()], options("RNN")))


@pytest.mark.parametrize("source", SOURCES)
async def test_state_that_an_operator_makes_lasts_where_it_does_in_litert(source):
    file = summing(source)
    runs = [file.feeds] * 3
    outputs, _ = await run_file(file.bytes(), runs, "numpy")
    np.testing.assert_array_equal(outputs, [*map(LiteRt(file.bytes()).run, runs)])


async def test_a_session_is_reset_to_the_constant():
    session = await lw.load(summing("DEQUANTIZE float16").bytes()).compile()
    for _ in range(2):
        assert [(await session.run(START))["t6"][0, 0] for _ in range(2)] == [1, 1.5]
        session.reset()


def test_allocating_one_signature_leaves_the_state_of_another():
    file = summing("DEQUANTIZE float16")
    ends = [(file.graph.inputs, file.graph.outputs)]
    file.subgraph()
    file.returns(*file.operator("NEG", [file.input(START)], [file.tensor()]))
    ends.append((file.graph.inputs, file.graph.outputs))
    file.model.signatureDefs = [
        schema.SignatureDefT([schema.TensorMapT("x", x)], [schema.TensorMapT("y", y)], key, index)
        for index, (key, ([x], [y])) in enumerate(zip("ab", ends))
    ]
    for module in ours, litert:
        interpreter = module.Interpreter(model_content=file.bytes())
        assert [interpreter.get_signature_runner(key)(x=START)["y"][0, 0] for key in "aba"] == [1, -0.5, 1.5]


def noise(**seeds):
    """Two operators that are alike, with a constant shape, and an input that only serves to be resized."""
    file, table = TinyFile(), options("Random", **seeds)
    x, shape = file.input(START), file.constant([1000])
    results = [file.operator("RANDOM_UNIFORM", [shape], [file.tensor()], table)[0] for _ in range(2)]
    return file.returns(*results, x)


@pytest.mark.parametrize("file", [summing("DEQUANTIZE float16"), noise(seed=3, seed2=4)])
def test_resetting_and_resizing_an_interpreter(file):
    def seen(module):
        interpreter = module.Interpreter(model_content=file.bytes())

        def grow():
            interpreter.resize_tensor_input(0, [2, 2])
            interpreter.allocate_tensors()

        steps = [interpreter.allocate_tensors] * 2 + [interpreter.reset_all_variables]
        for step in steps + [grow] * (len(file.graph.outputs) > 1):
            step()
            for _ in range(2):
                interpreter.tensor(0)()[...] = 1
                interpreter.invoke()
                yield interpreter.get_tensor(file.graph.outputs[0]).tolist()

    assert [*seen(ours)] == [*seen(litert)]


async def test_with_no_seed_each_operator_run_and_session_has_numbers_of_its_own():
    model, draws = lw.load(noise().bytes()), []
    for _ in range(2):
        session = await model.compile()
        for _ in range(2):
            draws += [*(await session.run(START)).values()][:2]
    assert len({x.tobytes() for x in draws}) == 8
    assert 0 <= np.min(draws) < 0.01 and 0.99 < np.max(draws) < 1


async def test_a_loop_draws_anew_at_each_turn():
    file, x = TinyFile(), np.zeros(1, np.float32)
    loop = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    file.returns(*file.operator("WHILE", [file.input(x)], [file.tensor(shape=[1])], loop))
    file.subgraph()
    file.returns(*file.operator("LESS", [file.input(x), file.constant(x + 5)], [file.tensor("bool")]))
    file.subgraph()
    step = file.operator("RANDOM_UNIFORM", [file.constant([1])], [file.tensor()], options("Random", seed=1))
    file.returns(*file.operator("ADD", [file.input(x), *step], [file.tensor()]))
    outputs, _ = await run_file(file.bytes(), [[x]] * 2, "numpy")
    assert outputs[0] == LiteRt(file.bytes()).run([x]) != outputs[1]  # LiteRT starts a loop's stream over


async def test_a_table_that_nothing_fills():
    file, keys = TinyFile(), np.int64([1])
    handle = file.operator("HASHTABLE", [], [file.tensor("resource")], options("Hashtable"))
    inputs = [*handle, file.input(keys), file.constant(np.array([b"none"]))]
    file.returns(*file.operator("HASHTABLE_FIND", inputs, [file.tensor("string")]))
    with pytest.raises(lw.Error, match="the table is read before it is filled"):
        await run_file(file.bytes(), [[keys]], "numpy")

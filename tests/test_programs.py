"""Control flow, state, signatures, dynamic shapes and strings."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import litewebnn as lw
from litewebnn import limits
from litewebnn.runtime.compiled import Compiled
from support import samples
from support.in_page import run_file
from support.oracle import FLOAT_MODEL, LiteRt, assert_close
from support.programs import PROGRAMS, File, floats, prepared, whole
from support.shared import shared
from support.tiny_files import options


@pytest.mark.parametrize("name", PROGRAMS)
async def test_agrees_with_litert(name):
    data, runs, check = prepared(name)
    check((await run_file(data, runs, "numpy"))[0])


async def test_state_is_each_sessions_own_and_can_be_reset_or_shared():
    model = lw.load(prepared("a_running_total")[0])
    first, second = await model.compile(), await model.compile()
    sharing = await model.compile(state=first.state)

    async def total(session):
        result, again = (await session.run([1, 1])).values()
        found = result.tolist()
        result[:] = again[:] = 0  # the state isn't the caller's to change
        return found

    assert [await total(session) for session in (first, first, second, sharing)] == [
        [11, 21],
        [12, 22],
        [11, 21],
        [13, 23],
    ]
    first.reset()
    assert await total(first) == [11, 21]


async def test_recurrent_state_can_be_reset():
    session = await lw.load(shared("format/lstm.tflite")).compile()
    first, second = [(await session.run([[1, 2]])).popitem()[1].tolist() for _ in range(2)]
    session.reset()
    assert second != first == (await session.run([[1, 2]])).popitem()[1].tolist()


async def test_compiled_shapes_are_reused_and_bounded(monkeypatch):
    compiled, real = [], Compiled.of
    monkeypatch.setattr(Compiled, "of", lambda graph, *args: compiled.append(graph) or real(graph, *args))
    session, most = await lw.load(prepared("shape_arithmetic")[0]).compile(), limits.KEPT_SHAPES
    for rows in [1, 2, 2, 1, *range(3, most + 1), 1, most + 1, 1, 2]:
        await session.run(floats(rows, 1))
    assert [graph.inputs[0].shape[0] for graph in compiled] == [*range(1, most + 2), 2]
    assert [node.op.name for node in compiled[-1].nodes] == ["exp", "reshape"]


@pytest.mark.parametrize(
    "name",
    [
        "multi_signature_model",
        "multi_signatures",
        "two_signatures_a8w8",
        "toy_model_with_kv_cache_multi_signature",
    ],
)
async def test_signatures(name):
    data = shared(f"format/{name}.tflite").read_bytes()
    model, interpreter = lw.load(data), LiteRt(data).interpreter
    assert sorted(model.signatures) == sorted(interpreter.get_signature_list())
    for key, signature in model.signatures.items():
        specs = [{"shape": info.shape, "dtype": info.dtype.name} for info in signature.inputs]
        inputs = {info.name: x for info, x in zip(signature.inputs, samples.inputs(name, specs, 0))}
        expected = interpreter.get_signature_runner(key)(**inputs)
        outputs = await (await model.compile(signature=key)).run(inputs)
        assert sorted(outputs) == sorted(expected)
        assert_close([outputs[name] for name in expected], expected.values(), FLOAT_MODEL, steps=1)


async def test_strings_may_be_text_or_bytes():
    session = await lw.load(shared("format/string_input_model.tflite")).compile()
    (y,) = (await session.run([["é", b"\xff\0", ""]])).values()
    assert y.tolist() == [["é".encode(), b"\xff\0", b""]]
    with pytest.raises(lw.DTypeError, match="expected strings, not 1"):
        await session.run([[1, 2, 3]])


async def test_a_string_outlasts_a_long_loop():
    session = await lw.load(shared("format/while_op_with_forwarding_input.tflite")).compile()
    assert [y.tolist() for y in (await session.run([5], ["kept"])).values()] == [5, 6, [b"kept"]]


async def test_a_run_time_shape_that_is_wrong_names_its_operator_and_spoils_nothing():
    file = File()
    file.returns(file.call("RESHAPE", file.input(floats(6)), file.input(whole([2, 3])), name="y"))
    session = await lw.load(file.bytes()).compile()
    with pytest.raises(lw.LiteRtError, match=r"RESHAPE 'y' \(operator 0\).*don't fill \[4, 4\]"):
        await session.run(floats(6), [4, 4])
    assert (await session.run(floats(6), [3, 2]))["y"].shape == (3, 2)


def test_a_subgraph_may_not_call_itself():
    file = File()
    file.returns(file.call("IF", file.input(np.array(True)), table=options("If")))
    with pytest.raises(lw.LiteRtError, match="subgraph 0 calls itself"):
        lw.load(file.bytes())


@pytest.mark.parametrize("gap", [0, 1, 3])
async def test_weights_after_the_flatbuffer_at_any_alignment(gap):
    file, weights = File(), floats(3, 4)
    file.returns(
        file.call(
            "FULLY_CONNECTED",
            file.input(floats(2, 4)),
            file.constant(weights),
            table=options("FullyConnected"),
        )
    )
    file.model.buffers[-1] = schema.BufferT(offset=4096 + gap, size=weights.nbytes)
    data = file.bytes().ljust(4096 + gap, b"\0") + weights.tobytes()
    assert_close((await run_file(data, [file.feeds], "numpy"))[0][0], [floats(2, 4) @ weights.T], 1e-6)
    with pytest.raises(lw.LiteRtError, match="cut short"):
        lw.load(data[:-1])


async def test_a_carried_input_that_is_also_an_output_is_the_callers():
    file = File()
    before = file.input(floats(2))
    file.returns(before, file.call("ADD", before, file.input(floats(2))))
    session = await lw.load(file.bytes()).compile(carry={"t2": "t0"})
    for total in 0, 1, 2:
        (array,) = (await session.run([1, 1])).values()
        assert array.tolist() == [total, total]
        array[:] = -1

"""What a session carries, keeps or loops over never crosses between Python and a device."""

import numpy as np
import pytest

from support import field, language_models
from support.oracle import assert_quantized_close
from support.programs import File, floats
from support.shared import shared
from support.tiny_files import options

# Notes the bytes of each copy to or from WebNN, and of each that JavaScript makes to, from or within the kernels.
COUNTING = """() => {
    globalThis.copies = [];
    const spy = (prototype, name, size) => {
        const real = prototype[name];
        prototype[name] = function (...args) { copies.push(size(...args)); return real.apply(this, args) };
    };
    const bytes = ({ shape, dataType }) => shape.reduce((a, b) => a * b, dataType.match(/\\d+/) / 8);
    spy(MLContext.prototype, "writeTensor", bytes);
    spy(MLContext.prototype, "readTensor", bytes);
    spy(Uint8Array.prototype, "set", (source) => source.length);
}"""


@pytest.fixture(scope="module")
async def counting(python):
    await python.page.page.evaluate(COUNTING)
    return python


async def decoding(data, backend):
    from support.in_page import copies
    from support.language_models import logits

    return await logits(data, backend, copies)


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
@pytest.mark.parametrize("name", ["tiny_llm_int8.tflite", "tiny_llm_int4.tflite"])
async def test_a_language_model_follows_litert_and_its_cache_never_crosses(counting, name, backend):
    data = shared(f"field/models/{name}").read_bytes()
    actual, reports, copies = await counting(decoding, data, backend)
    expected, cache_bytes = language_models.litert_logits(data, field.KERNELS.get(name, "ref"))
    assert len(expected) == 20 and all(dict(report.segments).keys() == {backend} for report in reports)
    assert_quantized_close(actual, expected, language_models.litert_logits(data, "xnnpack")[0], [0] * 20)
    assert copies.count(expected[0].nbytes) >= 20 and max(copies) < cache_bytes
    assert sum(copies) < 21 * cache_bytes / 4


async def kept(backend):
    from support.in_page import copies
    from support.sessions import doubler

    first, second = await doubler(backend, 1000), await doubler(backend, 1000)
    with copies() as sizes:
        buffer = (await first.run(np.ones(1000, np.float32), keep=["y"]))["y"]
        y = (await second.run(buffer))["y"]
    return y[0], sizes


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
async def test_a_kept_output_goes_straight_to_the_next_session(counting, backend):
    assert await counting(kept, backend) == (4, [4000, 4000])


async def later_runs(data, inputs, backend):
    import litewebnn as lw
    from support.in_page import copies

    session = await lw.load(data).compile(backend)
    await session.run(*inputs)
    with copies() as sizes:
        outputs = await session.run(*inputs)
    return [*outputs.values()], sizes, session.report


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
async def test_a_large_variable_stays(counting, backend):
    file = File()
    file.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    total = file.call("ADD", file.call("READ_VARIABLE", file.variable("total")), file.input(floats(1)))
    file.operator("ASSIGN_VARIABLE", [file.variable("total"), total], [])
    file.returns(file.call("REDUCE_MAX", total, file.constant([0]), table=options("Reducer")))
    file.subgraph()
    file.operator(
        "ASSIGN_VARIABLE", [file.variable("total"), file.constant(np.arange(20_000), "float32")], []
    )
    assert (await counting(later_runs, file.bytes(), [[2]], backend))[:2] == ([20_003], [4, 4])


@pytest.mark.parametrize("name", ["while_recompile", "long_unroll"])
async def test_the_kernels_run_a_whole_loop(counting, name):
    file = field.calls(name)
    inputs = [*file.calls[0][1].values()]
    outputs, sizes, _ = await counting(later_runs, file.data, inputs, "auto")
    states = [128] * 8 * (name == "long_unroll")  # its four small variables go in and come back
    assert sorted(sizes) == sorted([*states, *(array.nbytes for array in (*inputs, *outputs))])


async def test_only_the_flag_of_a_loop_on_webnn_comes_back(counting):
    file = field.calls("while_recompile")
    _, sizes, report = await counting(later_runs, file.data, [*file.calls[0][1].values()], "webnn")
    assert sizes.count(1) == 200 and report.nodes["numpy"] == 0
    assert [size for size in sizes if size > 128] == [3200, 12800]  # the input, and the empty list

"""ONNX's own cases, on each backend. The usual run takes every third, and on WebGPU every twentieth."""

import pytest

import litewebnn as lw
from support import onnx_models
from support.in_page import run_files, run_or_refuse
from support.onnx_cases import cases, in_onnxruntime

BACKENDS = {"webnn": ["webnn", "numpy"], "numpy": "numpy", "webgpu": ["webgpu", "numpy"]}


@pytest.mark.parametrize("backend", BACKENDS.values(), ids=BACKENDS)
async def test_none_is_wrong_and_few_are_refused(python, backend, length, figure):
    tried = cases()[:: length(20 if "webgpu" in backend else 3, 1)]
    results = await python(run_or_refuse, [(case.data, [case.inputs]) for case in tried], backend)
    wrong, reports = [], []
    for case, result in zip(tried, results, strict=True):
        if result:
            (outputs,), report = result
            reports.append(report)
            try:
                case.check(outputs)
            except AssertionError as error:
                wrong.append(f"{case.name}: {' '.join(str(error).split()):.200}")
    assert not wrong
    assert len(reports) >= 0.9 * len(tried)
    figure(f"ONNX's cases on {backend}: {len(reports)} of {len(tried)} right, and the rest refused")
    if backend != "numpy":
        assert sum(not report.fallbacks for report in reports) >= 0.75 * len(reports)


@pytest.mark.parametrize("backend", BACKENDS.values(), ids=BACKENDS)
async def test_what_those_leave_out_agrees_with_onnxruntime(python, backend):
    files = {name: make() for name, make in onnx_models.MAKERS.items()}
    results = await python(run_files, [(data, [inputs]) for data, inputs in files.values()], backend)
    for (name, file), ((outputs,), _) in zip(files.items(), results, strict=True):
        print(name)
        onnx_models.check(name, outputs, in_onnxruntime(*file))


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        *((name, "integer_product") for name in ("qdq", "qlinear conv", "qgemm")),
        *(
            (name, "rounded_product")
            for name in (
                "dynamic MatMulInteger",
                "dynamic ConvInteger",
                "dynamic ConvInteger with a bias",
                "4 bits, rounding",
            )
        ),
        *((name, "quantized_product") for name in ("4 bits with zero points", "weights alone")),
        ("qlinear Add", "add_bytes"),
    ],
)
async def test_a_quantized_file_reaches_its_kernel(python, name, kernel):
    async def work_of(data, inputs):
        session = await lw.load(data).compile("numpy")
        return [(entry.backend, entry.work.split()[0]) for entry in await session.profile(*inputs, runs=1)]

    work = await python(work_of, *onnx_models.MAKERS[name]())
    assert ("simd", kernel) in work and {backend for backend, _ in work} == {"simd"}


async def test_unsigned_activations_reach_webnn_in_a_form_that_it_fuses(python):
    async def types_dequantized(data):
        from support.in_page import watching

        with watching("MLGraphBuilder", "dequantizeLinear") as calls:
            await lw.load(data).compile("webnn")
        return [args[0].dataType for _, args in calls]

    data, _ = onnx_models.MAKERS["qdq with unsigned activations"]()
    assert sorted(await python(types_dequantized, data))[:3] == ["int32", "int8", "int8"]

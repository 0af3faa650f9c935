"""The WebGPU backend, on whichever adapter the browser gives. `python dev.py webgpu` runs these at full length."""

import json
import re

import numpy as np
import pytest

from support import field, language_models, models, out_of_range, sessions, training_cases
from support import webgpu_cases as jobs
from support.exports import loaded
from support.in_page import refuse_then_run, run_file, run_files
from support.litert_cases import MAKERS, cases
from support.oracle import assert_quantized_close
from support.planted_graphs import PlantedGraph
from support.shared import VECTOR_FILES, shared
from support.signature_calls import run_calls
from support.vectors import run_file as run_vectors

GPU_FIRST = ["webgpu", "numpy"]
SMALL = "face_detection_short_range mnist_conv_dynrange_int4 mnist_conv_int16x8 mnist_conv_weightonly_int8 "
SMALL += "mnist_lstm_int8 micro_speech_int8 text_avg_word_classifier_f32 tiny_ad_dynrange tiny_kws_int8"
USUAL = [*(f"models/{name}.tflite" for name in SMALL.split()), "format/multi_subgraphs_while.tflite"]
NO_SHADER = """
    ATAN2 AudioSpectrogram BITWISE_XOR EMBEDDING_LOOKUP_SPARSE FLOOR_MOD HASHTABLE_LOOKUP LSH_PROJECTION Mfcc
    NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 NumericVerify RIGHT_SHIFT SCATTER_ND SEGMENT_SUM SPARSE_TO_DENSE
    STABLEHLO_AND STABLEHLO_SCATTER STABLEHLO_SHIFT_LEFT TFLite_Detection_PostProcess TOPK_V2 UNIQUE
    UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM
"""
FORESEEN = "WebGPU has no (u?int64|float64|complex|strings)|WebGPU takes no empty|it has no shader"
"""Any other reason for a fallback is a shader that failed."""


def pytest_generate_tests(metafunc):
    if "model" in metafunc.fixturenames:
        everything = [*models.MODELS, *models.FORMATS, *models.REPORTS, *field.MODELS, *field.CASES]
        metafunc.parametrize("model", everything if metafunc.config.getoption("long") else USUAL)


def unforeseen(reports):
    return {why for report in reports for _, why in report.fallbacks if not re.match(FORESEEN, why)}


def share(reports):
    return sum(each.nodes.get("webgpu", 0) for each in reports) / sum(
        sum(each.nodes.values()) for each in reports
    )


async def test_converters_agree_with_litert(python, length, figure):
    reports, lacking = [], set()
    for kind in MAKERS:
        tried = cases(kind, length(1, 24))
        results = await python(run_files, [(case.data, case.runs) for case in tried], GPU_FIRST)
        for case, (outputs, report) in zip(tried, results, strict=True):
            case.check(outputs)
            reports.append(report)
            lacking.update(kind for _, why in report.fallbacks if why == "it has no shader")
    whole = sum(not report.fallbacks for report in reports)
    figure(f"Converter cases on WebGPU: {len(reports)} pass, {whole} with no node on NumPy")
    assert not unforeseen(reports) and lacking == {*NO_SHADER.split()}


async def test_vectors(python, is_long, figure):
    def is_wanted(case):
        tensors = *case["inputs"].values(), *case["expectedOutputs"].values()
        return is_long or all(tensor["dataType"] != "float16" for tensor in tensors)

    results = []
    for name in VECTOR_FILES:
        wanted = [*filter(is_wanted, json.loads(shared(f"webnn-vectors/{name}").read_text()))]
        results += await python(run_vectors, json.dumps(wanted[:: 1 if is_long else 6]), GPU_FIRST)
    kept = sum(not reasons for _, _, reasons in results)
    figure(
        f"W3C vectors on WebGPU: {len(results)} tried, {kept} ({kept / len(results):.2%}) with no node on NumPy"
    )
    assert not [(case, faults) for case, faults, _ in results if faults]
    assert all(re.match(FORESEEN, why) for _, _, reasons in results for why in reasons)
    assert kept >= 0.95 * len(results)


async def test_a_model_agrees_with_litert(python, model, is_long, figure):
    if model in (*field.MODELS, *field.CASES):
        file = field.calls(model)
        outputs, reports = await python(run_calls, file.data, file.calls, GPU_FIRST)
    else:
        file = models.case(model)
        outputs, *reports = await python(run_file, file.data, file.runs, GPU_FIRST)
    file.check(outputs)
    assert not unforeseen(reports)
    if is_long and model in (*models.MODELS, *field.MODELS):
        figure(f"{model}: {share(reports):.1%} of its nodes on WebGPU")
    if model in (*models.MODELS, *USUAL):
        assert share(reports) >= 0.95


async def disagreements(seeds, kind):
    found = [await kind(seed).disagreements(backend=["webgpu", "numpy"]) for seed in seeds]
    return [(seed, wrong) for seed, (wrong, _) in zip(seeds, found) if wrong], [report for _, report in found]


async def test_random_graphs(python, is_long):
    wrong, reports = await python(disagreements, range(500 if is_long else 24), PlantedGraph)
    assert not wrong and not unforeseen(reports)
    assert share(reports) > 0.8


@pytest.mark.parametrize("name", [sweep.__name__ for sweep in jobs.SWEEPS])
async def test_kernels_agree_with_plain_numpy(python, name):
    await python(jobs.sweep, name)


@pytest.mark.parametrize("name", ["tiny_llm_int8.tflite", "tiny_llm_int4.tflite"])
async def test_a_language_model_follows_litert_and_its_cache_never_crosses(python, name):
    data = shared(f"field/models/{name}").read_bytes()
    actual, reports, (copies, _) = await python(jobs.decoding, data)
    expected, cache_bytes = language_models.litert_logits(data, field.KERNELS.get(name, "ref"))
    assert_quantized_close(actual, expected, language_models.litert_logits(data, "xnnpack")[0], [0] * 20)
    assert share(reports) == 1 and len(copies) > 40 and max(copies) < cache_bytes


async def test_a_carried_tensor_is_updated_in_place_and_outlasts_a_failed_check(python):
    within, crossing, made = await python(jobs.carried_in_place)
    assert max(within + crossing) <= 32 and not made
    await python(jobs.cancelled_in_place)


@pytest.mark.parametrize("name", ["gpt", "separable"])
async def test_a_compiled_step_follows_the_eager_one(python, name):
    assert share([await python(training_cases.follows_eager, name, "webgpu")]) == 1


async def test_training_state_stays_on_the_device(python):
    """In go the two inputs and the rates. Out come the loss, the norm and the status, together."""
    copies, made = await python(jobs.later_steps)
    assert len(copies) == 2 * 4 and copies[-2:] == [48, 48] and not made
    await python(training_cases.guards_its_state, "webgpu")


@pytest.mark.parametrize("check", sessions.CHECKS)
async def test_a_session_keeps_its_promise(python, check):
    await python(check, "webgpu")


@pytest.mark.parametrize("name", out_of_range.CASES)
async def test_a_value_out_of_range_is_refused(python, name):
    data, good, bad, check = out_of_range.prepared(name)
    *found, report = await python(refuse_then_run, data, good, bad, GPU_FIRST)
    check(*found)
    assert not unforeseen([report])


async def test_a_run_makes_nothing_and_is_one_pass_one_submit_and_one_read(python):
    file = models.case("models/face_detection_short_range.tflite")
    calls = await python(jobs.calls_of_a_first_run, file.data, file.runs[0])
    assert calls == ["beginComputePass", "submit", "mapAsync"]


async def test_a_long_run_has_several_submits(python):
    assert await python(jobs.a_long_run) == 3 + 2  # the changes of layout are too much to join them


async def test_a_frame_goes_in_without_its_pixels_being_read(python):
    (on_gpu, on_cpu), copies, made, pixel_reads = await python(jobs.frames)
    np.testing.assert_allclose(on_gpu, on_cpu, atol=2)  # two canvases' ways to scale
    assert len(copies) == 1 and not made and not pixel_reads


async def test_large_weights_and_grids_are_split_and_other_large_tensors_fall_back(python):
    binding, side, report = await python(jobs.within_small_limits)
    assert binding <= 4096 and side <= 5
    assert [*report.fallbacks] == [
        ("slice of float32[41, 25]", "this WebGPU device binds no tensor over 4,096 bytes")
    ]


async def test_sessions_leave_no_buffer(python):
    made, left = await python(jobs.buffers_left)
    assert made > 10 and left == 0


async def test_reports_and_profiles_own_up_to_a_software_adapter(python):
    report, profile, comparison, usual = await python(jobs.what_users_see)
    is_software = await python.page.page.evaluate(
        "navigator.gpu.requestAdapter().then((x) => x.info.isFallbackAdapter)"
    )
    assert ("its times are not a GPU's" in str(report)) == ("caveat" in report.to_dict()) == is_software
    assert {entry.backend for entry in profile} == {"webgpu (software)" if is_software else "webgpu"}
    assert [entry.work.split()[0] for entry in profile] == ["product", "finite_softmax"]
    assert comparison.first is None and "WebGPU" in str(comparison)
    assert [*report.nodes] == ["webnn", "webgpu", "numpy"] and [*usual.nodes] == ["webnn", "numpy"]


@pytest.mark.parametrize(
    "fault",
    [
        (
            "GPUDevice",
            "createShaderModule",
            "return real.call(this, { code: args[0].code + ' oops' })",
            "unexpected token",
        ),
        (
            "GPUDevice",
            "createBuffer",
            "return real.call(this, { ...args[0], size: 2 ** 40 })",
            "didn't load it",
        ),
        (
            "GPUDevice",
            "popErrorScope",
            "return real.call(this).then(() => new GPUOutOfMemoryError('full'))",
            "GPUOutOfMemoryError: full",
        ),
        ("GPU", "requestAdapter", "return Promise.resolve(null)", "gives no WebGPU adapter"),
        ("GPUAdapter", "requestDevice", "return Promise.reject(new Error('no'))", "refused a WebGPU device"),
    ],
    ids=lambda fault: fault[1],
)
async def test_a_compile_that_fails_raises_or_falls_back(python, fault):
    await python(jobs.a_compile_fails, *fault)


async def test_a_run_that_fails_raises_or_falls_back(python):
    await python(jobs.a_run_fails)


async def test_a_lost_device_is_replaced(python):
    await python(jobs.the_device_is_lost)


async def test_a_run_that_lost_the_device_is_not_repeated_there(python):
    await python(jobs.a_run_loses_the_device)


async def test_an_export(browser, exported):
    file, folder = models.case(name := "models/mnist_conv_weightonly_int4.tflite"), exported(name)
    seize = """const real = GPUAdapter.prototype.requestDevice;
        GPUAdapter.prototype.requestDevice = async function (x) { return (self.device = await real.call(this, x)) }"""
    async with loaded(browser, folder, seize, backend=["webgpu", "wasm"]) as model:
        file.check(await model.run(*file.runs))
        assert (await model.backend(), await model.reason()) == ("webgpu", None)
        assert not any(url.endswith(".wasm") for url in model.requests)
        await model.page.evaluate("device.destroy()")
        file.check(await model.run(*file.runs))
        assert await model.backend() == "wasm" and "lost" in await model.reason()

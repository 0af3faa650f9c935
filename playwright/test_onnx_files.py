"""Real ONNX files against ONNX Runtime, on each backend and once converted. `python dev.py onnx` runs them all."""

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.loading import ModelFile
from onnx_files import FILES
from support.in_page import run_file
from support.onnx_cases import in_onnxruntime
from support.oracle import LiteRt

USUAL = "ocr_direction", "silero_vad", "wake_word_lstm"
LEADS = {"webnn": ["webnn", "numpy"], "webgpu": ["webgpu", "numpy"], "numpy": "numpy"}


def pytest_generate_tests(metafunc):
    metafunc.parametrize("name", FILES if metafunc.config.getoption("long") else USUAL)


@pytest.mark.parametrize("lead", LEADS)
async def test_a_file_agrees_with_onnxruntime(browser, fresh_python, python, name, lead, figure):
    file = FILES[name]
    data, inputs = ModelFile.at(file.path()).whole(), file.inputs()
    if name in USUAL:
        (outputs,), report = await python(run_file, data, [inputs], LEADS[lead])
    else:  # its weights would crowd the shared page
        async with fresh_python(browser) as own:
            (outputs,), report = await own(run_file, data, [inputs], LEADS[lead])
    file.check(outputs, in_onnxruntime)
    share = report.nodes[lead] / sum(report.nodes.values())
    assert share >= (0.95 if file.is_plain else 0.5), report
    if name not in USUAL and lead != "numpy":
        figure(f"{name}: {share:.1%} of its nodes on {lead}")


def test_a_file_of_fixed_shapes_converts(name):
    file = FILES[name]
    if file.varies or name == "silero_vad":
        with pytest.raises(lw.UnsupportedError, match="depend on values" if file.varies else "control flow"):
            file.model().to_bytes()
        return
    inputs = file.inputs()
    outputs = LiteRt(file.model().to_bytes(), "xnnpack").run([*map(np.asarray, inputs)])
    file.check(outputs, in_onnxruntime)

"""The shared files in CPython, against LiteRT."""

import numpy as np
import pytest

import litewebnn as lw
from support.in_page import run_file
from support.models import ANSWERS, FORMATS, MODELS, REPORTS, UNRUNNABLE, case
from support.oracle import LiteRt
from support.shared import shared

REFUSALS = {
    "neg_add_shared_tensors": "both an input and an output of ADD",
    "neg_audio_preprocessor_signal_ops": "SignalWindow, SignalFftAutoScale, .*SignalFilterBankLog.*register_operator",
    "neg_custom_sinh": "Sinh.*register_operator",
    "neg_edgetpu": "compiled for an Edge TPU: use the file that was given to edgetpu_compiler",
    "neg_softplus_flex": "FlexSoftplus.*without SELECT_TF_OPS",
    "sparse_tensor": "FakeOp",
    "with_metadata": "NPU_OP",
}


@pytest.mark.parametrize("name", [*MODELS, *FORMATS, *REPORTS])
async def test_agrees_with_litert(name):
    file = case(name)
    outputs, _ = await run_file(file.data, file.runs, "numpy")
    file.check(outputs)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_quantized_answer_that_is_a_fifth_off_fails(name):
    file = case(name)
    (right,) = LiteRt(file.data).run(file.runs[0])
    noise = np.random.default_rng(0).normal(size=right.shape)
    wrong = right + noise * 0.2 * np.linalg.norm(right) / np.linalg.norm(noise)
    with pytest.raises(AssertionError):
        file.check([[wrong.astype(right.dtype)]])


@pytest.mark.parametrize("name", UNRUNNABLE)
def test_is_refused_with_its_cause(name):
    path = shared(name)
    with pytest.raises(lw.LiteRtError, match=REFUSALS[path.stem]):
        lw.load(path)

"""The files that people ship, and those that showed faults in use, under Pyodide."""

from itertools import product

import pytest

from support import field
from support.signature_calls import run_calls

PRODUCTS = ("conv2d", "conv_transpose2d", "matmul", "gemm", "quantized_product")
LOOPS = ("captcha_ocr_dr.tflite", "while_recompile", "long_unroll")
DYNAMIC_RANGE = ("dtln_stage2_quant.tflite", "tiny_llm_int4.tflite", "tiny_llm_int8.tflite")
PASSED_OVER = (*LOOPS, *DYNAMIC_RANGE, "resize_recompile")
NONE_ON_WEBNN = [("auto", name) for name in ("spectrogram", *PASSED_OVER)]


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        *product([*field.MODELS, *field.CASES], ["auto", "numpy"]),
        *product([*LOOPS, *DYNAMIC_RANGE], ["webnn"]),
    ],
)
async def test_agrees_with_litert(python, name, backend):
    file = field.calls(name)
    outputs, reports = await python(run_calls, file.data, file.calls, backend)
    file.check(outputs)
    for report in reports:
        reasons = {
            node: reason
            for node, reason in report.fallbacks
            if reason.code not in ("small_loop", "small_spectrum", "dynamic_range")
        }
        assert (len(reasons) < len({*dict(report.fallbacks)})) == (backend == "auto" and name in PASSED_OVER)
        assert bool(report.nodes["webnn"]) == (backend != "numpy" and (backend, name) not in NONE_ON_WEBNN)
        assert not [node for node in reasons if node.startswith(PRODUCTS)]
        assert all("takes no" in reason or "no such operator" in reason for reason in reasons.values())

"""The files that people ship, and those that showed faults in use, under Pyodide."""

import pytest

from support import field
from support.signature_calls import run_calls

PRODUCTS = ("conv2d", "conv_transpose2d", "matmul", "gemm")


@pytest.mark.parametrize("backend", ["auto", "numpy"])
@pytest.mark.parametrize("name", [*field.MODELS, *field.CASES])
async def test_agrees_with_litert(python, name, backend):
    file = field.calls(name)
    outputs, reports = await python(run_calls, file.data, file.calls, backend)
    file.check(outputs)
    for report in reports:
        assert bool(report.nodes["webnn"]) == (backend == "auto" and name != "spectrogram")
        assert not [node for node, _ in report.fallbacks if node.startswith(PRODUCTS)]
        assert all("takes no" in reason or "no such operator" in reason for _, reason in report.fallbacks)

"""ONNX's own cases, on each backend. On WebGPU the usual run takes every tenth."""

import pytest

from support.in_page import run_or_refuse
from support.onnx_cases import cases


@pytest.mark.parametrize(
    "backend", [["webnn", "numpy"], "numpy", ["webgpu", "numpy"]], ids=["webnn", "numpy", "webgpu"]
)
async def test_none_is_wrong_and_few_are_refused(python, backend, length, figure):
    tried = cases()[:: length(10, 1) if "webgpu" in backend else 1]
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

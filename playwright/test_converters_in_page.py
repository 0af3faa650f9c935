"""Each converter against LiteRT, on real WebNN."""

import pytest

from litewebnn.tflite.converters import BUILTINS, CUSTOM
from support.in_page import run_files
from support.litert_cases import MAKERS, cases


@pytest.mark.parametrize("backend", ["auto", "numpy"])
@pytest.mark.parametrize("kind", MAKERS)
async def test_agrees_with_litert(python, kind, backend, length):
    tried = cases(kind, length(5, 24) if backend == "auto" else 1)
    results = await python(run_files, [(case.data, case.runs) for case in tried], backend)
    for case, (outputs, _) in zip(tried, results, strict=True):
        case.check(outputs)
    reasons = [{reason for _, reason in report.fallbacks} for _, report in results]
    assert not [reason for found in reasons for reason in found if "refused" in reason]
    if backend == "auto":  # the page of operators says where each one runs
        assert (set() in reasons) == (BUILTINS.get(kind) or CUSTOM[kind]).webnn

"""Each converter against LiteRT, on tiny generated models."""

import pytest

from litewebnn.tflite.converters import BUILTINS, CUSTOM
from support.in_page import run_file
from support.litert_cases import MAKERS, cases

TESTED_ELSEWHERE = {
    *("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"),  # test_programs.py
    *("Landmarks2TransformMatrix", "TransformLandmarks", "TransformTensorBilinear"),  # test_answers.py
    "gated_delta_update",  # test_generation.py
}


def test_every_converter_has_cases():
    assert {*BUILTINS, *CUSTOM} == {*MAKERS, *TESTED_ELSEWHERE}


@pytest.mark.parametrize("kind", MAKERS)
async def test_agrees_with_litert(kind):
    for case in cases(kind, 40):
        outputs, _ = await run_file(case.data, case.runs, "numpy")
        case.check(outputs)

"""Each converter against LiteRT, on tiny generated models."""

import numpy as np
import pytest

from litewebnn.tflite.converters import BUILTINS, CUSTOM
from support import flex
from support.in_page import run_file
from support.litert_cases import MAKERS, cases

TESTED_ELSEWHERE = {
    *("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"),  # test_programs.py
    *("Landmarks2TransformMatrix", "TransformLandmarks", "TransformTensorBilinear"),  # test_answers.py
    "gated_delta_update",  # test_generation.py
    *(f"Flex{kind}" for kind in flex.FUNCTIONS),  # below
}


def test_every_converter_has_cases():
    assert {*BUILTINS, *CUSTOM} == {*MAKERS, *TESTED_ELSEWHERE}


@pytest.mark.parametrize("kind", MAKERS)
async def test_agrees_with_litert(kind):
    for case in cases(kind, 40):
        outputs, _ = await run_file(case.data, case.runs, "numpy")
        case.check(outputs)


@pytest.mark.parametrize("kind", flex.FUNCTIONS)
async def test_a_flex_operator_agrees_with_pytorch(kind):
    """LiteRT runs these only with TensorFlow beside it."""
    data, inputs, expected = flex.case(kind)
    ((found,),), _ = await run_file(data, [inputs], "numpy")
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6, strict=True)

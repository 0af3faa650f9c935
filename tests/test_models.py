"""Real models in CPython, against LiteRT."""

import pytest

from support.in_page import run_file
from support.models import FLOAT_MODELS, case


@pytest.mark.parametrize("name", FLOAT_MODELS)
async def test_float_model_agrees_with_litert(name):
    model = case(name)
    (outputs,), _ = await run_file(model.data, [model.inputs], "numpy")
    model.check(outputs)

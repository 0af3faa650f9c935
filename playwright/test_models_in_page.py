"""Real models under Pyodide, against LiteRT."""

import pytest

from support.in_page import run_file
from support.models import FLOAT_MODELS, case


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
@pytest.mark.parametrize("name", FLOAT_MODELS)
async def test_float_model_agrees_with_litert(python, name, backend):
    model = case(name)
    (outputs,), report = await python(run_file, model.data, [model.inputs], backend)
    model.check(outputs)
    assert report.nodes[backend] == sum(report.nodes.values()) > 0

import pytest

from support.in_page import run_file
from support.programs import PROGRAMS, prepared


@pytest.mark.parametrize("backend", ["auto", "numpy"])
@pytest.mark.parametrize("name", PROGRAMS)
async def test_agrees_with_litert(python, name, backend):
    data, runs, check = prepared(name)
    outputs, report = await python(run_file, data, runs, backend)
    check(outputs)
    assert bool(report.nodes["webnn"]) == (backend == "auto" and name != "constant_strings")

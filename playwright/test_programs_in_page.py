import pytest

from support.in_page import run_file
from support.programs import PROGRAMS, prepared

SMALL_LOOPS = (
    "a_branch_inside_a_loop",
    "a_loop_inside_a_composite",
    *(name for name in PROGRAMS if "fixed" in name),
)


@pytest.mark.parametrize("backend", ["auto", ["webnn", "numpy"], "numpy"], ids=str)
@pytest.mark.parametrize("name", PROGRAMS)
async def test_agrees_with_litert(python, name, backend):
    data, runs, check = prepared(name)
    outputs, report = await python(run_file, data, runs, backend)
    check(outputs)
    is_passed_over = backend == "auto" and name in SMALL_LOOPS
    assert bool(report.nodes["webnn"]) == (backend != "numpy" and not is_passed_over)
    assert ("small_loop" in {x.code for x in report.fallbacks}) >= is_passed_over

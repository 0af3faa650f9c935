"""WebNN, NumPy, and the kernels with no pass must agree."""

import pytest

from litewebnn.authoring.operators import Operators
from litewebnn.graph.ir import OPERATORS
from support.planted_graphs import PlantedGraph
from support.random_calls import CALLS
from support.random_graphs import check

RUNS = [{"backend": "auto"}, {"backend": "auto", "layout": "declared"}, {"backend": "numpy"}]


def test_the_generator_knows_all_95_operators():
    assert sorted(CALLS) == sorted(name for name in vars(Operators) if not name.startswith("_"))
    assert sum(bool(OPERATORS[name].webnn) for name in CALLS) == 95


@pytest.mark.parametrize("name", CALLS)
async def test_one_operator(python, name, length):
    count = length(8, 12)
    wrong, fell_back = await python(check, range(count), RUNS[:1], name)
    assert not wrong
    assert len(fell_back) < count / 2


@pytest.mark.parametrize("name", CALLS)
async def test_one_operator_between_transposes_reshapes_or_quantizations(python, name, length):
    count = length(6, 10)
    wrong, fell_back = await python(check, range(count), RUNS[:1], name, PlantedGraph)
    assert not wrong, "\n".join(wrong)
    assert len(fell_back) < count / 2


async def test_random_graphs(python, request, figure):
    count = request.config.getoption("graphs")
    wrong, fell_back = await python(check, range(count), RUNS, None, PlantedGraph)
    figure(
        f"Random graphs: {len(wrong)} disagreements in {count}; {count - len(fell_back)} ran wholly on WebNN"
    )
    assert not wrong, "\n".join(wrong)
    assert len(fell_back) < count / 4, "too few graphs put WebNN to the test"

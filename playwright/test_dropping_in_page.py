"""A model that is dropped or closed is freed at once, by reference counts, on every backend."""

import pytest

from support import dropping
from support.dropped_models import USES

BACKENDS = ["webnn", "numpy", "webgpu"]
TASKS = (
    "answering",
    "generating",
)  # they are slow on a software GPU, and add nothing to what a session holds there
CASES = [(name, each) for name in USES for each in BACKENDS if each != "webgpu" or USES[name][0] not in TASKS]


@pytest.mark.parametrize(("name", "backend"), CASES)
async def test_nothing_is_left_for_the_collector(python, name, backend):
    use, arguments = USES[name]
    if name == "stages" and backend != "numpy":
        backend = [backend, "numpy"]  # only NumPy has WHERE
    assert await python(dropping.left_behind, use, backend, *arguments()) == {}


@pytest.mark.parametrize("backend", BACKENDS)
async def test_closing_frees_what_was_compiled(python, backend):
    assert await python(dropping.closing_frees_what_was_compiled, backend) == []


async def test_a_long_chain_is_freed(python):
    assert await python(dropping.dropping_a_long_chain) == {}

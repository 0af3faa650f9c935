"""The W3C's conformance vectors, on NumPy in CPython."""

import pytest

from support.shared import VECTOR_FILES, shared
from support.vectors import run_file


@pytest.mark.parametrize("name", VECTOR_FILES)
async def test_vectors(name):
    results = await run_file(shared(f"webnn-vectors/{name}").read_text(), "numpy")
    assert results
    assert not [(case, faults) for case, faults, _ in results if faults]

"""The W3C's conformance vectors, under Pyodide."""

import pytest

from support.shared import VECTOR_FILES, shared
from support.vectors import run_file


@pytest.mark.parametrize("backend", ["auto", "numpy"])
async def test_vectors(python, backend, figure):
    results = []
    for name in VECTOR_FILES:
        results += await python(run_file, shared(f"webnn-vectors/{name}").read_text(), backend)
    assert not [(case, faults) for case, faults, _ in results if faults]
    if backend == "auto":
        kept = sum(not fallbacks for _, _, fallbacks in results)
        figure(f"W3C vectors: {len(results)} pass, {kept} ({kept / len(results):.2%}) with no node on NumPy")
        assert kept >= 0.95 * len(results)

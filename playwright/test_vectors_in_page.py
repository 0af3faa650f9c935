"""The W3C's conformance vectors, under Pyodide. The usual run gives each backend half of them."""

import json

import pytest

from support.shared import VECTOR_FILES, shared
from support.vectors import run_file


@pytest.mark.parametrize(("backend", "half"), [("auto", 0), ("numpy", 1)])
async def test_vectors(python, backend, half, length, figure):
    results = []
    for name in VECTOR_FILES:
        cases = json.loads(shared(f"webnn-vectors/{name}").read_text())
        results += await python(run_file, json.dumps(length(cases[half::2], cases)), backend)
    assert not [(case, faults) for case, faults, _ in results if faults]
    if backend == "auto":
        kept = sum(not fallbacks for _, _, fallbacks in results)
        figure(f"W3C vectors: {len(results)} pass, {kept} ({kept / len(results):.2%}) with no node on NumPy")
        assert kept >= 0.95 * len(results)

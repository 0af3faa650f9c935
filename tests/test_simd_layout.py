"""What can be checked of the SIMD backend with no browser."""

import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from litewebnn.backends.simd import arena, library

LIVES = st.builds(
    lambda first, length, size: arena.Life(first, first + length, size), *[st.integers(1, 40)] * 3
)


@given(st.lists(LIVES, max_size=30))
def test_buffers_that_live_together_lie_apart(lives):
    offsets, total = arena.place(dict(enumerate(lives)))
    assert all(offsets[i] + life.size <= total for i, life in enumerate(lives))
    for (i, a), (j, b) in combinations(enumerate(lives), 2):
        if a.first <= b.last and b.first <= a.last:
            assert offsets[i] + a.size <= offsets[j] or offsets[j] + b.size <= offsets[i]


def test_a_chain_needs_two_buffers():
    assert arena.place({i: arena.Life(i, i + 1, 64) for i in range(50)})[1] == 128


@pytest.mark.parametrize("build", ["plain", "relaxed"])
def test_the_kernels_import_no_function(build):
    """A call of the C library, such as memcpy, would tie them to one Pyodide."""
    command = [
        Path(sys.executable).with_name("pyodide"),
        "auditwheel",
        "imports",
        Path(library.__file__).with_name(f"{build}.wasm"),
    ]
    imports = [
        line.split()[-1]
        for line in subprocess.check_output(command, text=True).splitlines()[1:]
        if line.strip()
    ]
    assert "memory" in imports
    assert set(imports) <= {"memory", "__stack_pointer", "__memory_base", "__table_base"}

"""Loads the build of the kernels that this browser can run."""

import ctypes
from collections.abc import Callable
from functools import cache
from pathlib import Path

from litewebnn import browser

Kernels = Callable[[int, int], object]
"""Runs a number of instructions, given the address of the first."""


def load(build: str) -> Kernels | None:
    path = Path(__file__).with_name(f"{build}.wasm")
    return ctypes.CDLL(str(path)).run if browser.is_valid_webassembly(path) else None


@cache
def fastest() -> Kernels | None:
    """None outside a browser, and in one with no SIMD."""
    return (load("relaxed") or load("plain")) if browser.IN_BROWSER else None

"""Loading, compiling and running take work in proportion to a graph's size, whichever way it grows."""

import gc
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import passes
from litewebnn.backends.numpy import NumPy
from litewebnn.backends.wasm import Wasm
from litewebnn.backends.webgpu import WebGPU
from litewebnn.backends.webnn import WebNN
from litewebnn.graph import Node, Operand
from litewebnn.interpreter import Interpreter
from litewebnn.runtime.placement import place, usual_offers
from litewebnn.runtime.settings import Settings
from litewebnn.runtime.waiting import at_once
from litewebnn.tflite.file import TfliteTensor
from support.large_graphs import MAKERS

SMALL, LARGE = 12, 48


def use(data):
    model = lw.load(data)
    for backend in WebNN(), Wasm(), WebGPU():
        settings = replace(Settings.checked("numpy", None), backends=(backend, NumPy()))
        place(passes.simplify(model.graph), usual_offers(settings.backends), settings)
    session = at_once(model.compile("numpy"))
    at_once(session.run({info.name: np.zeros(info.shape, info.dtype) for info in session.inputs}))
    Interpreter(model_content=data, experimental_preserve_all_tensors=True)


def steps(data, monkeypatch):
    """How many lines each function runs. A search through a list of operands counts for each one that it passes."""
    lines = {}  # by the id of their code, since its hash is computed anew each time

    def counter_of(code):
        return lines.setdefault(id(code), [code, 0])

    def trace(frame, *_):
        counter = counter_of(frame.f_code)

        def count(*_):
            counter[1] += 1
            return count

        return count()

    def is_same(a, b):
        counter_of(sys._getframe(1).f_code)[1] += 1
        return a is b

    for kind in Operand, Node, TfliteTensor:
        monkeypatch.setattr(kind, "__eq__", is_same, raising=False)
    gc.collect()  # or else the finalizers of earlier tests' garbage may run meanwhile, and be counted
    before = sys.gettrace()
    sys.settrace(trace)
    try:
        use(data)
    finally:
        sys.settrace(before)
    counts = Counter()
    for code, count in lines.values():
        counts[code] += count
    return counts


@pytest.mark.parametrize("name", MAKERS)
def test_no_function_is_quadratic(name, monkeypatch):
    """At four times the size, a linear function takes four times the steps, and a quadratic one sixteen."""
    small, large = (steps(MAKERS[name](count).bytes(), monkeypatch) for count in (SMALL, LARGE))
    quadratic = {
        f"{code.co_filename}:{code.co_firstlineno}": (small[code], count)
        for code, count in large.items()
        if count > 7 * small[code] + 10 * LARGE
    }
    assert not quadratic, quadratic

"""Where LiteRT refuses an index or a divisor, so does each backend, and so does an export."""

import numpy as np
import pytest

import litewebnn as lw
from support.exports import loaded
from support.in_page import interpreter_refuses, refuse_then_run, traced_embedding, traced_models_refuse
from support.oracle import assert_close
from support.out_of_range import CASES, ON_NUMPY, prepared


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
@pytest.mark.parametrize("name", CASES)
async def test_a_run_is_refused(python, name, backend):
    data, good, bad, check = prepared(name)
    backend = [backend, "numpy"] if name in ON_NUMPY else backend
    check(*(await python(refuse_then_run, data, good, bad, backend))[:2])
    check(*await python(interpreter_refuses, data, good, bad, backend))


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
async def test_traced_models(python, backend):
    await python(traced_models_refuse, backend)


async def test_exports(visitor, tmp_path):
    browser, backend = visitor
    data, good, bad, check = prepared("a negative index")
    lw.load(data).export(tmp_path / "loaded")
    async with loaded(browser, tmp_path / "loaded") as model:
        with pytest.raises(Exception, match="RangeError") as refusal:
            await model.run(bad)
        check(str(refusal.value), *await model.run(good))
        assert await model.backend() == ("webnn" if backend == "WebNN" else "wasm")

    traced, ids = traced_embedding(), np.int32([4, 0])
    traced.export(tmp_path / "traced")
    async with loaded(browser, tmp_path / "traced") as model:
        with pytest.raises(Exception, match="RangeError: the id 5 is out of range"):
            await model.run([ids + 1])
        assert_close(*await model.run([ids]), (await (await traced.compile()).run(ids)).values(), 1e-4)
        assert await model.backend() == ("webnn" if backend == "WebNN" else "wasm")

"""Where the nodes go when devices are missing or fail, and what the report says of it. NumPy stands in for them."""

import sys
from itertools import permutations

import pytest

import litewebnn as lw
from litewebnn.backends import FALLBACK, TITLES, WEBNN
from litewebnn.backends.numpy import NumPy
from litewebnn.backends.protocol import Threads
from litewebnn.errors import DeviceLost
from litewebnn.runtime.session import Session
from litewebnn.runtime.settings import Settings
from litewebnn.runtime.state import State


class Remote(NumPy):
    """It takes the operators that it `knows`. If it `fails`, it does so in every run."""

    def __init__(self, name, knows=("sin", "cos"), fails=False):
        super().__init__()
        self.name, self.title, self._knows, self._fails, self.runs = name, TITLES[name], knows, fails, 0

    def lower(self, graph, target, options):
        return graph, {
            node: f"{self.title} lacks it" for node in graph.work if node.op.name not in self._knows
        }

    async def load(self, plan):
        executable = await super().load(plan)
        if self._fails:
            executable.run = self._fail
        return executable

    async def _fail(self, *_):
        self.runs += 1
        assert self.runs <= 2, "it is tried for ever"
        error = DeviceLost(f"{self.title} failed")
        error.backend = self.name
        raise error


async def started(*backends):
    b = lw.GraphBuilder()
    model = b.build({"y": b.input("x", [1]).sin().cos()})
    return await Session.start(model.program(), Settings(backends), State())


@pytest.mark.filterwarnings("ignore:the model was compiled again")
@pytest.mark.parametrize("names", [*permutations(["webnn", "webgpu"])], ids=",".join)
@pytest.mark.parametrize("first_fails", [False, True])
async def test_each_failing_backend_gets_two_tries_wherever_it_is(names, first_fails):
    first, second = Remote(names[0], ["sin"], first_fails), Remote(names[1], fails=True)
    session = await started(first, second, *FALLBACK)
    assert (await session.run([0]))["y"] == 1
    assert (first.runs, second.runs) == (2 * first_fails, 2)
    assert session.report.nodes["numpy"] == 1 + first_fails  # a sound backend keeps its nodes


@pytest.mark.filterwarnings("ignore:the model was compiled again")
async def test_a_failing_backend_at_the_end_of_the_list_raises():
    session = await started(WEBNN, Remote("webgpu", fails=True))
    with pytest.raises(lw.BackendError, match="WebGPU failed"):
        await session.run([0])


async def test_the_report_names_the_backend_that_got_the_nodes():
    import litewebnn.display  # noqa: F401

    report = (await started(WEBNN, Remote("webgpu"), *FALLBACK)).report
    assert "on WebGPU because WebNN needs a browser" in str(report) and "on NumPy because" not in str(report)
    assert ">WebGPU<" in report._repr_html_() and "NumPy because" not in report._repr_html_()
    mixed = str((await started(WEBNN, Remote("webgpu", ["sin"]), *FALLBACK)).report)
    assert "on WebGPU or NumPy because WebNN needs" in mixed and "on NumPy because WebGPU lacks it" in mixed


async def test_a_notebook_is_not_advised_to_isolate_itself(monkeypatch):
    monkeypatch.setattr(NumPy, "threads", Threads(1, "threads need headers"))
    monkeypatch.delitem(sys.modules, "IPython", raising=False)
    assert "headers" in str((await started(NumPy())).report)
    monkeypatch.setitem(sys.modules, "IPython", sys)
    assert "headers" not in str((await started(NumPy())).report)

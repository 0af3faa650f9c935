"""The package imports what training and authoring need only when they are first used."""

import subprocess
import sys

import pytest

import litewebnn as lw

_SCRIPT = """
import sys, litewebnn as lw
assert set(lw.__all__) <= set(dir(lw))
lw.tasks.load, lw.page.outgoing(1)
print(*sys.modules)
from litewebnn.nn import Linear
assert "weight" in Linear(1, 2)._repr_html_() and "float32[2, 1]" in Linear(1, 2).weight._repr_html_()
from litewebnn import *
"""


def test_running_a_model_imports_nothing_of_training():
    loaded = subprocess.check_output([sys.executable, "-c", _SCRIPT], text=True).split()
    unneeded = "nn", "optim", "training", "authoring", "comparison", "autograd.tape"
    assert "litewebnn.loading" in loaded
    assert not {f"litewebnn.{name}" for name in unneeded} & set(loaded)


@pytest.mark.parametrize("name", ["nothing", "nn.nothing", ""])
def test_a_name_that_the_package_lacks_is_an_attribute_error(name):
    with pytest.raises(AttributeError, match="has no attribute"):
        getattr(lw, name)

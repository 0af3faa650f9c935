"""Which calls get a quicker spelling, and for which browsers."""

import json

import pytest

from litewebnn import passes
from litewebnn.backends.webnn.lower import lower
from litewebnn.backends.webnn.target import Target
from support.shared import shared
from support.shortcut_cases import LEFT, SHORTENED, built


def stays(make, target):
    model, op, _ = built(make)
    graph, reasons = lower(passes.simplify(model.graph), target)
    assert not reasons
    return any(node.op is op for node in graph.work)


@pytest.mark.parametrize("name", SHORTENED)
def test_a_slow_call_is_respelled(name):
    assert not stays(SHORTENED[name], Target.usual())


@pytest.mark.parametrize("name", LEFT)
def test_a_near_miss_is_left(name):
    assert stays(LEFT[name], Target.usual())


@pytest.mark.parametrize("name", ["erf", "power 3", "mirrored image", "overlapping windows"])
def test_other_libraries_get_the_call_itself(name):
    limits = json.loads(shared("field/limits/windows_onnxruntime.json").read_bytes())
    assert stays(SHORTENED[name], Target(limits))

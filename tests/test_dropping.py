"""A model that is dropped is freed at once, by reference counts."""

import copy

import pytest

import litewebnn as lw
from support import dropping
from support.dropped_models import USES


@pytest.mark.parametrize("name", [name for name in USES if name != "a reply to text"])
async def test_nothing_is_left_for_the_collector(name):
    """Text is left to the page's tests: outside a browser it takes jinja2, whose small templates are cycles."""
    use, arguments = USES[name]
    assert await dropping.left_behind(use, "numpy", *arguments()) == {}


def test_a_node_gives_the_same_output_while_that_is_held():
    b = lw.GraphBuilder()
    first = b.split(b.input("x", [5]), [2, 3])[0]
    second = first.node.outputs[1]
    assert first.node.outputs == [first, second] and (second.shape, second.node) == ((3,), first.node)
    twin = copy.deepcopy(second)
    assert twin in twin.node.outputs

import numpy as np
import pytest

import litewebnn as lw
from support.declared_cases import CASES, FILTER, X, check_kind, convolved


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
@pytest.mark.parametrize("kind", CASES)
async def test_node_kind(python, kind, backend):
    await python(check_kind, kind, backend)


async def convolve(x, filter, shape, input_layout, filter_layout, layout):
    from support.in_page import watching

    values = [
        lw.LiteRtValue.input("x", x.shape),
        lw.LiteRtValue.constant("w", filter.shape, filter),
        lw.LiteRtValue.intermediate("y", shape),
    ]
    layouts = {
        "input_layout": lw.InputLayout(input_layout),
        "filter_layout": lw.Conv2dFilterLayout(filter_layout),
    }
    model = lw.LiteRtModel(values, [lw.LiteRtNode("conv2d", ["x", "w"], "y", **layouts)], ["y"])
    with watching("MLGraphBuilder", "conv2d") as calls:
        session = await model.compile("webnn", layout=layout)
    ((_, (*_, options)),) = calls
    return (await session.run(x))["y"], (options["inputLayout"], options["filterLayout"])


@pytest.mark.parametrize("layout", ["declared", "preferred"])
@pytest.mark.parametrize("filter_layout", ["oihw", "hwio", "ohwi", "ihwo"])
@pytest.mark.parametrize("input_layout", ["nchw", "nhwc"])
async def test_the_real_builder_receives_the_layouts(python, input_layout, filter_layout, layout):
    x, expected = (np.einsum(f"nchw->{input_layout}", array) for array in (X, convolved(X, FILTER)))
    filter = np.einsum(f"oihw->{filter_layout}", FILTER)
    y, received = await python(convolve, x, filter, expected.shape, input_layout, filter_layout, layout)
    assert received == ((input_layout, filter_layout) if layout == "declared" else ("nhwc", "ohwi"))
    np.testing.assert_allclose(y, expected, atol=1e-5)

"""The rule that gives a filter which trains Winograd's form, as the emitter does with a constant one."""

from litewebnn import ops
from litewebnn.backends.wasm import fused
from litewebnn.backends.wasm.emitters.products import suits_winograd, winograd_points
from litewebnn.backends.wasm.emitters.windows import sliding
from litewebnn.backends.wasm.selection import is_float
from litewebnn.graph import Node, Operand
from litewebnn.graph.options import arrange
from litewebnn.graph.rewrite import Replacement, rule_for
from litewebnn.ops.windows import relayout
from litewebnn.passes.windows import is_nhwc

_LEAST_PIXELS = 256
"""The fewest pixels that pay for transforming the filter in each run."""


@rule_for(ops.conv2d)
def at_run_time(node: Node) -> Replacement:
    if node["filter"].is_constant or not is_float(node) or not is_nhwc(node):
        return None
    filter, layout = node["filter"], node["filter_layout"]
    window = sliding(node, node.output, arrange(filter.shape, layout, "hw"), node["groups"])
    if not suits_winograd(window) or window.pixels < _LEAST_PIXELS:
        return None
    rest = {name: node[name] for name in ("bias", "padding", "strides", "dilations")}
    points = winograd_points(relayout(filter, layout, "hwoi"))
    result: Operand = fused.winograd(*node.types, input=node.input, points=points, **rest)
    return result

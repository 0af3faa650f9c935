"""The table of what browsers get wrong or refuse, though their limits allow it, with a workaround for each.

All were seen in Chromium 158, and every workaround is right in any browser. `playwright/test_faults.py`
has a case for each. The faults of a graph's inputs and outputs, not of a node, are worked around elsewhere:

- The tab crashes if a convolution is an output and also feeds `relu` or `clamp`. `plan` outputs
  the `identity` of each float32 operand. It leaves float16 alone, for which that is itself a fault.
- One operand as two outputs, or y beside transpose(transpose(y)), gives a false "Context is lost".
  `passes.tidy` finds such operands equal, and a segment outputs each operand once.
- An input or a constant as an output, or an unused input, is a `TypeError`. `schedule` keeps them
  from the browser.
- So is a zero dimension. `target` leaves such a node to NumPy.
- A private window refuses a constant over 128 MiB. `plan` makes an input of it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from litewebnn import ops
from litewebnn.backends.webnn import fences, fusion
from litewebnn.graph import Node, Operator, shapes
from litewebnn.graph.ir import OPERATORS
from litewebnn.graph.options import arrange
from litewebnn.graph.rewrite import Replacement
from litewebnn.passes import workarounds


class Fault(NamedTuple):
    symptom: str
    operators: tuple[Operator, ...]
    strikes: Callable[[Node], bool]
    workaround: Callable[[Node], Replacement]


def _always(node: Node) -> bool:
    return True


def _oddly_padded(node: Node) -> bool:
    """Whether a pool has padding that isn't LiteRT's SAME."""
    image = arrange(node.input.shape, node["layout"], "hw")
    same = shapes.same_padding(image, node["window_dimensions"], node["strides"])
    return any(node["padding"]) and node["padding"] != same


def _has_ties(node: Node) -> bool:
    """Whether a nearest neighbor may be one of two. After a whole-number enlargement it never is."""
    sizes = zip(node["axes"], node["sizes"])
    return node["mode"] != "linear" and any(size % node.input.shape[axis] for axis, size in sizes)


def _unsafe(values: Callable[[Any], Any]) -> Callable[[Node], bool]:
    """Whether an integer node's second operand may hold such `values`."""
    return lambda node: (
        node.input.dtype.kind != "f" and (node["b"].data is None or values(node["b"].data).any())
    )


def _irregular_transposed(node: Node) -> bool:
    return (node["groups"], *node["dilations"]) != (1, 1, 1)


def _oddly_cut(node: Node) -> bool:
    """Whether a transposed convolution is cut or extended other than as the transpose of SAME padding."""
    image = arrange(node.output.shape, node["input_layout"], "hw")
    window = arrange(node["filter"].shape, node["filter_layout"], "hw")
    strided = tuple(
        size * stride
        for size, stride in zip(arrange(node.input.shape, node["input_layout"], "hw"), node["strides"])
    )
    is_same = image == strided and node["padding"] == shapes.same_padding(image, window, node["strides"])
    return any(node["output_padding"]) or (any(node["padding"]) and not is_same)


def _follows_transpose(node: Node) -> bool:
    """Whether a node's input may come from a transpose, by way of nothing but elementwise operators."""

    def keeps_the_shape(each: Node) -> bool:
        return each.op.elementwise and all(x.node and x.shape == node.input.shape for x in each.inputs)

    source = node.input.node
    while source and keeps_the_shape(source):
        source = source.input.node
    return bool(source and source.op in _TRANSPOSING)


def _has_lost_its_scale(node: Node) -> bool:
    real = node.input.made_by(fusion.dequantize)
    return bool(real and not fusion.knows_scale(real))


def _has_zero_factor(node: Node) -> bool:
    """Whether floats are multiplied by a lone zero, or one is divided by them."""
    factors = node.inputs if node.op is ops.mul else [node["scale"] or node.input]
    is_zero = node["alpha"] == 0 or any(
        x.data is not None and x.size == 1 and not x.data.any() for x in factors
    )
    return is_zero and node.output.dtype.kind == "f" and not node.is_constant


_POOLS = (ops.average_pool2d, ops.max_pool2d, ops.l2_pool2d)
_TRANSPOSING = {
    *(ops.transpose, ops.conv2d, ops.conv_transpose2d, *_POOLS),
    *(ops.resample2d, ops.instance_normalization, ops.batch_normalization),
}
"""The browser puts transposes of its own around an operator on images, unless it likes the layout."""
_REDUCTIONS = tuple(op for name, op in OPERATORS.items() if name.startswith("reduce_"))

FAULTS = {
    "dilated pool": Fault(
        "is refused", _POOLS, lambda node: max(node["dilations"]) > 1, workarounds.pool_gathered_windows
    ),
    "padded average pool": Fault(
        "counts padding as zeros, unless it is SAME",
        (ops.average_pool2d,),
        _oddly_padded,
        workarounds.pad_then_pool,
    ),
    "empty window": Fault(
        "of nothing but padding gives the lowest float",
        (ops.max_pool2d,),
        lambda node: max(node["padding"]) >= min(node["window_dimensions"]),
        workarounds.pad_then_pool,
    ),
    "padded L2 pool": Fault(
        "is wrong with SAME padding",
        (ops.l2_pool2d,),
        lambda node: any(node["padding"]),
        workarounds.pad_then_pool,
    ),
    "nearest neighbor": Fault("breaks ties upward", (ops.resample2d,), _has_ties, Node.expand),
    "large exponentials": Fault(
        "saturate at 88.4", (ops.softplus, ops.reduce_log_sum_exp), _always, Node.expand
    ),
    "logarithm": Fault(
        "of infinity is 88.4", (ops.log, ops.reduce_log_sum), _always, workarounds.guard_logarithm
    ),
    "test for NaN or infinity": Fault(
        "gives a mask that later nodes refuse or misread", (ops.is_nan, ops.is_infinite), _always, Node.expand
    ),
    "open clamp": Fault(
        "after a convolution or a pool is never written, if it has no maximum",
        (ops.clamp,),
        lambda node: node["max_value"] == math.inf,
        lambda node: ops.max(node.input, node.input.like(node["min_value"])),
    ),
    "reshaped integers": Fault(
        "share memory with their source, and arithmetic in place overwrites both",
        (ops.reshape,),
        lambda node: node.input.node is not None and node.input.dtype in ("int32", "uint32", "int64"),
        fences.reshape_and_copy,
    ),
    "softmax between transposes": Fault(
        "keeps its axis when the browser cancels them", (ops.softmax,), _follows_transpose, fences.fence_input
    ),
    "square transpose": Fault(
        "is dropped along with inverse transposes around it, if its result meets its input again",
        (ops.transpose,),
        lambda node: node.output.shape == node.input.shape and _follows_transpose(node),
        fences.fence_input,
    ),
    "triangle": Fault("has NaN where it should hide an infinity", (ops.triangular,), _always, Node.expand),
    "integer division": Fault(
        "by zero zeroes the whole output",
        (ops.div,),
        _unsafe(lambda b: (b == 0) | (b == -1)),
        workarounds.guard_division,
    ),
    "integer power": Fault(
        "with a negative exponent zeroes the whole output",
        (ops.pow,),
        _unsafe(lambda b: b < 0),
        workarounds.guard_power,
    ),
    "edge padding": Fault(
        "is refused",
        (ops.pad,),
        lambda node: node["mode"] == "edge",
        lambda node: ops.pad_by_gathers(
            node.input, node["beginning_padding"], node["ending_padding"], "edge"
        ),
    ),
    "grouped or dilated transposed convolution": Fault(
        "is refused", (ops.conv_transpose2d,), _irregular_transposed, Node.expand
    ),
    "cut transposed convolution": Fault(
        "is refused, unless its padding is SAME",
        (ops.conv_transpose2d,),
        _oddly_cut,
        workarounds.cut_afterwards,
    ),
    "gather or scatter of elements": Fault(
        "is refused with run-time indices",
        (ops.gather_elements, ops.scatter_elements),
        _always,
        workarounds.index_flat,
    ),
    "long stride": Fault(
        "is refused in a slice of a smaller size",
        (ops.slice,),
        lambda node: any(stride > size for stride, size in zip(node["strides"], node["sizes"])),
        lambda node: node.again(strides=[*map(min, node["strides"], node["sizes"])]),
    ),
    "idle stride or dilation": Fault(
        "is refused if it is larger than the image",
        (*_POOLS, ops.conv2d, ops.conv_transpose2d),
        lambda node: any(node[name] != steps for name, steps in workarounds.steps_taken(node).items()),
        lambda node: node.again(**workarounds.steps_taken(node)),
    ),
    "deep concat": Fault(
        "is refused above rank 6",
        (ops.concat,),
        lambda node: node.output.rank > 6,
        lambda node: ops.reshape(
            ops.concat([ops.around(x, node["axis"]) for x in node.inputs], 1), node.output.shape
        ),
    ),
    "concat of bytes": Fault(
        "is refused if one of them was quantized",
        (ops.concat,),
        lambda node: node.output.dtype in ("int8", "uint8"),
        workarounds.move_in_wider_type,
    ),
    "mirrored bytes": Fault(
        "are refused if they were quantized",
        (ops.pad,),
        lambda node: node["mode"] == "reflection" and node.output.dtype == "uint8",
        workarounds.move_in_wider_type,
    ),
    "scatter of uint32": Fault(
        "is refused",
        (ops.scatter_nd,),
        lambda node: node.output.dtype == "uint32",
        workarounds.move_in_wider_type,
    ),
    "deep reduction": Fault(
        "is refused above rank 6", _REDUCTIONS, lambda node: node.input.rank > 6, workarounds.reduce_by_axis
    ),
    "quantized arithmetic": Fault(
        "is wrong or refused in several of the forms that the browser fuses, and breaks ties wrongly per axis",
        (ops.quantize_linear,),
        _always,
        fences.quantize_apart,
    ),
    "product with zero": Fault(
        "crashes the tab if it is quantized twice",
        (ops.mul, ops.div, ops.linear, ops.dequantize_linear),
        _has_zero_factor,
        fences.hide_zeros,
    ),
    "int32 dequantized per axis": Fault(
        "can't be reshaped",
        (ops.dequantize_linear,),
        lambda node: node.input.dtype == "int32" and node["scale"].size > 1,
        Node.expand,
    ),
    "product of moved bytes": Fault(
        "is left in floats after a pad, a slice or the like, with a buffer that may crash the tab",
        (ops.conv2d, ops.gemm),
        _has_lost_its_scale,
        fences.requantize_input,
    ),
}


def work_around(node: Node) -> Replacement:
    """The rewrite rule: the workaround of the first fault that strikes `node`."""
    for fault in FAULTS.values():
        if node.op in fault.operators and fault.strikes(node):
            return fault.workaround(node)
    return None

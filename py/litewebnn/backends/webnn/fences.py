"""Workarounds that change no value, and only keep Chromium from fusing or dropping calls."""

from litewebnn import ops
from litewebnn.backends.webnn import fusion
from litewebnn.graph import Node, Operand
from litewebnn.graph.rewrite import Replacement
from litewebnn.passes.quantized import Scaled
from litewebnn.passes.sealing import sealed

# These may keep their input's shape, and `tidy` would then drop them as idle.
_reshape, _expand = sealed(ops.reshape), sealed(ops.expand)


def hide_zeros(node: Node) -> Operand:
    """Copy the result by an operator that XNNPACK lacks, so that it doesn't know the zeros that it reads on."""
    return _expand(sealed(node.op)(**node.arguments), node.output.shape)


def fence_input(node: Node) -> Operand:
    """A reshape to the same shape, where the browser's search for transposes to cancel gives up."""
    return node.again(input=_reshape(node.input, node.input.shape))


def reshape_and_copy(node: Node) -> Operand:
    return _expand(_reshape(node.input, node.output.shape), node.output.shape)


def quantize_apart(node: Node) -> Replacement:
    """Only the plainest quantization is left to the browser, and a product with 1 leaves it nothing to fuse.

    The scale stays, since the browser fuses the next operator only if that one's input has the same.
    """
    scaled = Scaled.of(node)
    if not scaled or scaled.scale.size > 1 or node.output.dtype.itemsize > 1 or not scaled.scale.item() > 0:
        return node.expand()
    return fusion.quantize(node.input * 1, node["scale"], node["zero_point"])


def requantize_input(node: Node) -> Operand:
    """Quantize a product's input afresh. That changes no byte, and tells the browser their scale."""
    real = node.input.node
    assert real
    scale, zero_point = real["scale"], real["zero_point"]
    whole = fusion.quantize(node.input * 1, scale, zero_point)
    return node.again(**{node.op.operands[0]: ops.dequantize_linear(whole, scale, zero_point)})

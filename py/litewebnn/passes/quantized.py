"""Finds the operators that stand between `dequantize_linear` and `quantize_linear`, and settles how they run."""

from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Node, Operand, constant
from litewebnn.graph.rewrite import Replacement, rule_for


class Scaled(NamedTuple):
    """The operand of a quantize or a dequantize node, with its constant parameters."""

    operand: Operand
    scale: Array
    zero_point: Array

    @classmethod
    def of(cls, node: Node | None) -> "Scaled | None":
        if not node or node["scale"].dtype != np.float32 or any(x.data is None for x in node.inputs[1:]):
            return None
        return cls(node.input, node["scale"].data, node["zero_point"].data)

    def centred(self) -> Operand:
        """The integers less their zero point, as floats."""
        source = Scaled.of(self.operand.made_by(ops.quantize_linear))
        if (
            source and source.scale.size == 1 and self.operand.dtype.itemsize == 1
        ):  # they needn't leave the floats
            limits, zero = np.iinfo(self.operand.dtype), int(source.zero_point.item())
            real = source.operand if source.scale.item() == 1 else source.operand / source.scale
            steps = ops.clamp(ops.round_even(real), min_value=limits.min - zero, max_value=limits.max - zero)
            return steps if (self.zero_point == zero).all() else steps + (zero - self.zero_point.astype(int))
        steps = ops.cast(self.operand, "float32")
        return steps - self.zero_point if self.zero_point.any() else steps


class Sandwich(NamedTuple):
    """A node whose inputs are all dequantized, and whose result is quantized with one scale."""

    node: Node
    inputs: list[Scaled]
    output: Scaled

    @classmethod
    def under(cls, quantize: Node) -> "Sandwich | None":
        output = Scaled.of(quantize) if quantize.op is ops.quantize_linear else None
        if not output or output.scale.size > 1 or not (node := quantize.input.node):
            return None
        inputs = [Scaled.of(x.made_by(ops.dequantize_linear)) for x in node.inputs]
        return cls(node, [*filter(None, inputs)], output) if all(inputs) else None

    def product_scales(self) -> Array | None:
        """The scale of each output channel's sum, if this is a convolution or a dense layer of integers."""
        node = self.node
        if node.op is ops.conv2d:
            axis = node["filter_layout"].index("o")
        elif node.op is ops.gemm and (node["alpha"], node["beta"], node["a_transpose"]) == (1, 1, False):
            axis = 0 if node["b_transpose"] else 1
        else:
            return None
        x, weights, *biases = self.inputs
        if x.scale.size > 1 or weights.scale.size not in (1, weights.operand.shape[axis]):
            return None
        scales: Array = x.scale.ravel() * weights.scale.ravel()
        fits = weights.scale.size == weights.scale.shape[axis] and all(
            bias.operand.rank == 1 and not bias.zero_point.any() and np.array_equal(bias.scale, scales)
            for bias in biases
        )
        return scales if fits else None


def integer_product(quantize: Node, keep_scale: bool = False) -> Replacement:
    """Sum whole numbers and scale once, as LiteRT does. Floats do that exactly, up to 2**24."""
    sandwich = Sandwich.under(quantize)
    if not sandwich or (scales := sandwich.product_scales()) is None:
        return None
    node, output = sandwich.node, sandwich.output
    whole = dict(zip(node.inputs, (scaled.centred() for scaled in sandwich.inputs)))
    sums = node.again(**node.mapped(whole.__getitem__))
    axis = node["input_layout"].index("c") if node.op is ops.conv2d else 1
    steps = sums * ops.along(constant(scales / output.scale.ravel()), [axis], sums.rank)
    if keep_scale:
        return quantize.again(input=ops.round_even(steps) * quantize["scale"])
    return quantize.again(input=steps, scale=constant(np.ones_like(output.scale)))


@rule_for(ops.dequantize_linear)
def round_trip(node: Node) -> Replacement:
    """Dequantize what was just quantized with no integers in between."""
    scaled = Scaled.of(node)
    if (
        not scaled
        or scaled.scale.size > 1
        or not node.input.made_by(ops.quantize_linear)
        or node.input.dtype.itemsize > 1
    ):
        return None
    return ops.mul(scaled.centred(), node["scale"])

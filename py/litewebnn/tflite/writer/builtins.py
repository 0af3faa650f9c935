"""LiteRT's builtin operators as nodes of a graph, so that an encoder can mix them with primitives."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from litewebnn import ops
from litewebnn.graph import Array, Node, Operand, TensorType, constant
from litewebnn.tflite.flatbuffer import MODEL, Fields

BUILTIN = copy(ops.numpy_function)  # a copy isn't listed among the operators that users have
BUILTIN.name, BUILTIN.positional, BUILTIN.folds = "builtin", ("kind", "inputs"), False

_OPTIONS = {
    "ADD": "Add",
    "ARG_MAX": "ArgMax",
    "ARG_MIN": "ArgMin",
    "AVERAGE_POOL_2D": "Pool2D",
    "BATCH_MATMUL": "BatchMatMul",
    "CONCATENATION": "Concatenation",
    "CONV_2D": "Conv2D",
    "CUMSUM": "Cumsum",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2D",
    "DIV": "Div",
    "FULLY_CONNECTED": "FullyConnected",
    "GATHER": "Gather",
    "GELU": "Gelu",
    "LEAKY_RELU": "LeakyRelu",
    "MAX_POOL_2D": "Pool2D",
    "MIRROR_PAD": "MirrorPad",
    "MUL": "Mul",
    "RESIZE_BILINEAR": "ResizeBilinear",
    "RESIZE_NEAREST_NEIGHBOR": "ResizeNearestNeighbor",
    "SHAPE": "Shape",
    "SOFTMAX": "Softmax",
    "STRIDED_SLICE": "StridedSlice",
    "SUB": "Sub",
    "TRANSPOSE_CONV": "TransposeConv",
    **dict.fromkeys("SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN".split(), "Reducer"),
}
"""The table of each operator that has options."""
_ENUMS = {
    "padding": "Padding",
    "fused_activation_function": "ActivationFunctionType",
    "mode": "MirrorPadMode",
    "output_type": "TensorType",
    "out_type": "TensorType",
}
"""The options that are given by a member's name."""
_VERSIONS: dict[str, dict[str, int]] = {
    "ADD": {"int64": 4},
    "SUB": {"int64": 4},
    "MUL": {"int64": 5},
    "BROADCAST_TO": {"always": 2},
    "CAST": {"uint32": 2, "int8": 3, "uint16": 4, "float16": 5, "float64": 5},
    "CONV_2D": {"scaled": 5, "groups": 6},
    "DEPTHWISE_CONV_2D": {"dilation": 2},
    "DEQUANTIZE": {"float16": 3, "scaled": 5},
    "EMBEDDING_LOOKUP": {"scaled": 4},
    "FULLY_CONNECTED": {"keep_num_dims": 5, "scaled": 12},
    "RESIZE_BILINEAR": {"half_pixel_centers": 3},
    "RESIZE_NEAREST_NEIGHBOR": {"half_pixel_centers": 3},
    "TRANSPOSE": {"rank 5": 4},
    "TRANSPOSE_CONV": {"always": 3, "fused_activation_function": 4},
}
"""The version of an operator that first had each trait, of those that the encoders use."""


class Scaled(Operand):
    """A constant of int8 weights. `scale` is one number, or has their rank and a value for each channel."""

    __slots__ = ("scale",)

    def __init__(self, whole: Array, scale: Array):
        super().__init__(whole.shape, whole.dtype, data=whole)
        self.scale = scale


def builtin(
    kind: str, inputs: Sequence[Operand | Sequence[Any] | int], type: TensorType, **options: Any
) -> Operand:
    """The output, of `type`, of the operator `kind`. Plain integers among the inputs become int32 constants."""
    operands = tuple(x if isinstance(x, Operand) else constant(x, "int32") for x in inputs)
    return Node(BUILTIN, {"inputs": operands, "kind": kind, "type": type, **options}, [type]).output


def made_by(x: Operand, *kinds: str) -> Node | None:
    """The node that makes `x`, if it is a builtin of one of `kinds`."""
    node = x.made_by(BUILTIN)
    return node if node and node["kind"] in kinds else None


def options(node: Node) -> tuple[str, Fields] | None:
    """A builtin's options, as the member of a union."""
    if node["kind"] not in _OPTIONS:
        return None
    fields = {
        name: MODEL.enums[_ENUMS[name]].index(value) if name in _ENUMS else value
        for name, value in node.arguments.items()
        if name not in ("inputs", "kind", "type")
    }
    return f"{_OPTIONS[node['kind']]}Options", fields


def version(node: Node) -> int:
    """The oldest version of its operator that runs a builtin. An older LiteRT then refuses it by name."""
    traits = {name for name, value in node.arguments.items() if value}
    traits |= {"always", f"rank {node.input.rank}", node.input.dtype.name, node.output.dtype.name}
    if any(isinstance(x, Scaled) for x in node.inputs):
        traits.add("scaled")
    if max(node["dilation_h_factor"] or 1, node["dilation_w_factor"] or 1) > 1:
        traits.add("dilation")
    if node["kind"] == "CONV_2D" and node.input.shape[3] != node.inputs[1].shape[3]:
        traits.add("groups")
    return max(
        (since for trait, since in _VERSIONS.get(node["kind"], {}).items() if trait in traits), default=1
    )

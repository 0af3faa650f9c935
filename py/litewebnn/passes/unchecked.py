"""Reshapes and transposes that skip the check of their arguments, for passes that make some for every node.

The check takes longer than making the node, and these callers derive the arguments from the operand's own shape.
"""

from litewebnn import ops
from litewebnn.graph import Dims, Node, Operand, TensorType


def permuted(x: Operand | TensorType, order: Dims) -> TensorType:
    """The type of `x` with its axes in `order`."""
    return TensorType(tuple([x.shape[axis] for axis in order]), x.dtype)


def transpose(x: Operand, order: Dims) -> Operand:
    return Node(ops.transpose, {"input": x, "permutation": order}, [permuted(x, order)]).output


def reshape(x: Operand, shape: Dims) -> Operand:
    return Node(ops.reshape, {"input": x, "new_shape": shape}, [TensorType(shape, x.dtype)]).output

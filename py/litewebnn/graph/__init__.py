"""The one graph that importers produce and backends consume, and the shape rules that it keeps."""

from litewebnn.graph.ir import Array, Dims, DType, Graph, Node, Operand, TensorType, constant, labelled
from litewebnn.graph.primitive import Primitive, Result, Results, primitive

__all__ = [
    "Array",
    "DType",
    "Dims",
    "Graph",
    "Node",
    "Operand",
    "Primitive",
    "Result",
    "Results",
    "TensorType",
    "constant",
    "labelled",
    "primitive",
]

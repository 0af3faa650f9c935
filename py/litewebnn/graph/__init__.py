"""The one graph that importers produce and backends consume, and the shape rules that it keeps."""

from litewebnn.graph.ir import (
    Array,
    Dims,
    DType,
    Graph,
    Node,
    Operand,
    Operator,
    TensorType,
    constant,
    labelled,
)
from litewebnn.graph.primitive import Primitive, Result, Results, composite, primitive

__all__ = [
    "Array",
    "DType",
    "Dims",
    "Graph",
    "Node",
    "Operand",
    "Operator",
    "Primitive",
    "Result",
    "Results",
    "TensorType",
    "composite",
    "constant",
    "labelled",
    "primitive",
]

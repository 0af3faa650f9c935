"""An ONNX file as the reader gives it: graphs of operators on tensors."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from litewebnn.graph import Operand

NEWEST_OPSET, OLDEST_OPSET = 29, 7


@dataclass(eq=False)
class OnnxTensor:
    """A constant has a `value`. `kind` names the element type where it is known, since a graph holds bools as uint8."""

    name: str = ""
    kind: str | None = None
    value: Operand | None = None
    is_variable = False


class OnnxOperator(NamedTuple):
    """`kind` starts with the operator's domain, unless that is ONNX's own. An absent input is None."""

    kind: str
    inputs: Sequence[OnnxTensor | None]
    outputs: Sequence[OnnxTensor]
    attributes: Mapping[str, Any] = {}
    label: str = ""
    opset: int = NEWEST_OPSET
    calls: Sequence["OnnxGraph"] = ()


@dataclass(eq=False)
class OnnxGraph:
    inputs: Sequence[OnnxTensor]
    outputs: Sequence[OnnxTensor]
    operators: Sequence[OnnxOperator]


class Port(NamedTuple):
    """An input or an output of the model. A free dimension has a name, or "". With no `dims`, even the rank is free."""

    name: str
    kind: str | None
    dims: tuple[int | str, ...] | None


class File(NamedTuple):
    graph: OnnxGraph
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    tensors: Mapping[str, OnnxTensor | None]
    """Those of the main graph, by name."""
    metadata: Mapping[str, bytes]
    counts: Counter[str]
    """How often each kind of operator occurs."""
    lacks: Sequence[str]
    """What the reader met and litewebnn doesn't have, other than operators."""
    weight_files: Sequence[str]
    """The files beside the model that hold some of its weights."""

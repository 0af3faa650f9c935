"""What a browser's WebNN can do, as plain data."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.graph import DType, Node, TensorType
from litewebnn.graph.dtypes import name_of
from litewebnn.graph.primitive import camel_case
from litewebnn.passes.fit import Limit, operands

DATA_TYPES = ("float32", "float16", "int32", "uint32", "int64", "uint64", "int8", "uint8")


class Target(NamedTuple):
    """What a WebNN context can do: its `opSupportLimits()`, and the calls that it `refused` to build all the same."""

    limits: Mapping[str, Any]
    refused: Mapping[str, str] = {}
    fuses: bool = True
    """Whether it gets quantized operators in the forms that browsers fuse. Which are safe depends on the system."""

    @classmethod
    def usual(cls) -> "Target":
        """The target of Chromium 158 on a CPU, to lower for where there is no browser to ask."""
        return cls(json.loads(Path(__file__).with_name("chromium_limits.json").read_bytes()))

    @classmethod
    def portable(cls) -> "Target":
        """What Chromium takes on every system: on LiteRT, on Core ML and on ONNX Runtime."""
        return cls(json.loads(Path(__file__).with_name("portable_limits.json").read_bytes()), fuses=False)

    @property
    def input_layout(self) -> str:
        return str(self.limits["preferredInputLayout"])

    @property
    def is_litert(self) -> bool:
        """Whether LiteRT runs the graphs, and not Core ML or ONNX Runtime. It alone prefers nhwc."""
        return self.input_layout == "nhwc"

    def filter_layout(self, node: Node) -> str:
        """The layout that the libraries behind WebNN keep a convolution's filter in."""
        if self.input_layout == "nchw":
            return "oihw" if node.op is ops.conv2d else "iohw"
        is_depthwise = node["groups"] > 1 and node["filter"].shape[node["filter_layout"].index("i")] == 1
        return "ihwo" if node.op is ops.conv2d and is_depthwise else "ohwi"

    def port_type(self, dtype: DType) -> DType:
        """The type in which a tensor enters and leaves a graph. Some browsers compute with bytes, but take none."""
        is_taken = all(name_of(dtype) in self.limits[end]["dataTypes"] for end in ("input", "output"))
        return dtype if is_taken or dtype.itemsize > 1 else np.dtype(np.int32)

    def has_tensors(self, type: TensorType) -> bool:
        """Whether a graph could take an input of this type."""
        limit = self._limit(self.limits["input"])
        fits = 0 < type.nbytes <= self.limits.get("maxTensorByteLength", np.inf)
        return fits and name_of(type.dtype) in limit.data_types and len(type.shape) in limit.ranks

    def refusing(self, nodes: Mapping[Node, str]) -> "Target":
        """This target, knowing the browser's objections to calls like those of `nodes`."""
        return self._replace(refused={**self.refused, **{_call(node): why for node, why in nodes.items()}})

    def refusal(self, node: Node) -> str | None:
        return self.refused.get(_call(node)) if self.refused else None

    def limit(self, node: Node, parameter: str) -> Limit:
        limits = self.limits.get(node.op.webnn or "", {})
        names = ("output", "outputs", "output0") if parameter == "output" else (camel_case(parameter),)
        entries = [limits[name] for name in names if name in limits]
        return self._limit(entries[0] if entries else self.limits["input"])

    @staticmethod
    def _limit(entry: Mapping[str, Any]) -> Limit:
        ranks = entry.get("rankRange", {"min": 0, "max": 8})
        return Limit(
            [name for name in entry["dataTypes"] if name in DATA_TYPES], range(ranks["min"], ranks["max"] + 1)
        )

    def takes(self, node: Node, parameter: str, dtype: DType) -> bool:
        return name_of(dtype) in self.limit(node, parameter).data_types

    def objection(self, node: Node) -> str | None:
        """Why the limits rule `node` out, if they do."""
        if not node.op.webnn:
            return "WebNN has no such operator"
        if node.op.webnn not in self.limits:
            return f"this browser's WebNN has no {node.op.webnn}"
        for parameter, operand in operands(node):
            limit = self.limit(node, parameter)
            if name_of(operand.dtype) not in limit.data_types:
                return f"this browser's {node.op.webnn} takes no {operand.dtype} as its {parameter}"
            if operand.rank not in limit.ranks:
                return f"this browser's {node.op.webnn} takes no rank {operand.rank} as its {parameter}"
            if operand.size * operand.dtype.itemsize > self.limits.get("maxTensorByteLength", np.inf):
                return f"this browser's tensors hold at most {self.limits['maxTensorByteLength']} bytes"
            if not operand.size:
                return "WebNN has no empty tensors"
        return None


def _call(node: Node) -> str:
    """All that a browser knows of a node when it decides whether to take it."""
    return f"{node.op.name} {node.mapped(lambda x: (str(x.type), x.is_constant))}"

"""A LiteRT graph declared as plain values and nodes, checked when it is made."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.authoring.lowerable import KINDS, Lowerable
from litewebnn.errors import LiteRtError, located
from litewebnn.graph import Array, Graph, Operand, labelled
from litewebnn.graph.dtypes import to_array
from litewebnn.graph.shape import Shape, check_some_axes
from litewebnn.model import Model
from litewebnn.runtime.program import Program

T = TypeVar("T", bound=Lowerable)

_OPTIONAL_OPERANDS = {"conv2d": ("bias",), "layer_normalization": ("scale", "bias")}


@dataclass(frozen=True, eq=False)
class LiteRtValue:
    """A named float32 tensor. Make one with `input`, `constant` or `intermediate`."""

    name: str
    shape: Shape
    kind: Literal["input", "constant", "intermediate"]
    data: Array | None = None

    @classmethod
    def input(cls, name: str, shape: Iterable[int]) -> LiteRtValue:
        return cls(name, _checked(name, shape), "input")

    @classmethod
    def intermediate(cls, name: str, shape: Iterable[int]) -> LiteRtValue:
        return cls(name, _checked(name, shape), "intermediate")

    @classmethod
    def constant(cls, name: str, shape: Iterable[int], data: ArrayLike) -> LiteRtValue:
        """`data`, flat or not, has as many numbers as `shape` holds. They are copied."""
        shape = _checked(name, shape)
        with located(f"value {name!r}", LiteRtError):
            array = to_array(data, "float32")
            if array.size != shape.numel:
                raise LiteRtError(
                    f"the shape {shape} holds {shape.numel} numbers, but {array.size} were given"
                )
        array.flags.writeable = False
        return cls(name, shape, "constant", array.reshape(shape))


def _checked(name: str, shape: Iterable[int]) -> Shape:
    if not isinstance(name, str) or not name:
        raise LiteRtError(f"a value's name must be a string that isn't empty, not {name!r}")
    with located(f"value {name!r}", LiteRtError):
        return Shape(shape)


@dataclass(frozen=True, init=False, eq=False)
class LiteRtNode:
    """An operator on named values. Its options are `GraphBuilder`'s keywords.

    A bias or a scale is named after the other operands, or by its keyword. A gather has its `indices`
    as an option, and a reshape goes to the shape that its output declares.
    """

    kind: str
    inputs: tuple[str, ...]
    output: str
    options: Mapping[str, Any]

    def __init__(self, kind: str, inputs: Sequence[str], output: str, **options: Any):
        if kind not in KINDS:
            raise LiteRtError(f"there is no node kind {kind!r}; the kinds are {', '.join(KINDS)}")
        if isinstance(inputs, str):
            raise LiteRtError(f"{kind} {output!r}: the operands must be a list of names, not {inputs!r}")
        vars(self).update(
            kind=kind, inputs=tuple(inputs), output=output, options=MappingProxyType(deepcopy(options))
        )

    def apply(self, find: Callable[[str], T], shape: Shape) -> T:
        """Call the operator on the tensors that `find` gives by name, for an output of `shape`."""
        required = 2 if self.kind in ("add", "sub", "mul", "div", "matmul", "conv2d") else 1
        optional = _OPTIONAL_OPERANDS.get(self.kind, ())
        most = len(self.inputs) if self.kind == "concat" else required + len(optional)
        if not required <= len(self.inputs) <= most:
            raise LiteRtError(
                f"it takes {required}{' or more' if optional else ''} operands, not {list(self.inputs)}"
            )
        first, *rest = map(find, self.inputs)
        options: dict[str, Any] = {
            name: find(value) if name in optional and value else value for name, value in self.options.items()
        }
        if self.kind == "concat":
            args: list[Any] = [rest]
        elif self.kind == "reshape":
            args = [tuple(options.pop("new_shape", shape))]
        else:
            args = rest[: required - 1]
            options.update(zip(optional, rest[required - 1 :]))
        result: T = getattr(first, self.kind)(*args, **options)
        return result


class LiteRtModel(Model):
    """A model of declared `values`, `nodes` in the order that they run, and the names of its outputs."""

    def __init__(self, values: Iterable[LiteRtValue], nodes: Iterable[LiteRtNode], outputs: Iterable[str]):
        self.values = tuple(values)
        self.nodes = tuple(nodes)
        self.output_names = tuple(outputs)
        if not self.values or not self.output_names:
            raise LiteRtError(f"a model needs {'outputs' if self.values else 'values'}")
        for what, names in ("value", [value.name for value in self.values]), ("output", self.output_names):
            seen = set()
            for name in names:
                if name in seen:
                    raise LiteRtError(f"the {what} {name!r} is named twice")
                seen.add(name)

        inputs: dict[str, Operand] = {}
        results = self._replay(
            lambda name, shape: inputs.setdefault(name, Operand(tuple(shape), np.dtype("float32"))),
            lambda name, shape, data: Operand.of(data),
            _check_strictly,
        )
        super().__init__(Program.of(Graph(inputs.values(), results.values()), list(inputs), list(results)))

    def lower(
        self, make_input: Callable[[str, Shape], T], make_constant: Callable[[str, Shape, Array], T]
    ) -> dict[str, T]:
        """Replay the nodes on the tensors that the factories make, and give the outputs by name."""
        return self._replay(make_input, make_constant, lambda node, result: None)

    def _replay(
        self,
        make_input: Callable[[str, Shape], Any],
        make_constant: Callable[[str, Shape, Array], Any],
        check: Callable[[LiteRtNode, Any], None],
    ) -> dict[str, Any]:
        declared = {value.name: value for value in self.values}
        tensors: dict[str, Any] = {}

        def declaration(name: str) -> LiteRtValue:
            if not isinstance(name, str) or name not in declared:
                raise LiteRtError(f"there is no value {name!r}")
            return declared[name]

        def find(name: str) -> Any:
            if declaration(name).name not in tensors:
                raise LiteRtError(f"nothing has produced {name!r}")
            return tensors[name]

        def define(value: LiteRtValue, tensor: Lowerable) -> None:
            if tuple(tensor.shape) != value.shape:
                raise LiteRtError(
                    f"{value.name!r} is declared as {value.shape}, but comes out as {list(tensor.shape)}"
                )
            tensors[value.name] = tensor

        for value in self.values:
            if value.data is not None:
                define(value, make_constant(value.name, value.shape, value.data))
            elif value.kind == "input":
                define(value, make_input(value.name, value.shape))
        for index, node in enumerate(self.nodes):
            with located(f"node {index} ({node.output!r})", LiteRtError), labelled(node.output):
                output = declaration(node.output)
                if output.name in tensors:
                    made = (
                        "produced already"
                        if output.kind == "intermediate"
                        else f"not an intermediate but the model's {output.kind}"
                    )
                    raise LiteRtError(f"the output {output.name!r} is {made}")
                result = node.apply(find, output.shape)
                check(node, result)
                define(output, result)
        with located("outputs"):
            return {name: find(name) for name in self.output_names}


def _check_strictly(declared: LiteRtNode, result: Operand) -> None:
    """Refuse what WebNN lets pass, but a declared graph doesn't."""
    node = result.node
    assert node
    if "axes" in node.arguments:
        check_some_axes(node.input.shape, node["axes"])
    if declared.kind == "gather":
        indices, size = node["indices"].evaluate(), node.input.shape[node["axis"]]
        if (outside := indices[(indices < -size) | (indices >= size)]).size:
            raise LiteRtError(
                f"the index {outside[0]} is outside axis {node['axis']} of {list(node.input.shape)}"
            )

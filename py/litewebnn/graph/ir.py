"""Operands, nodes and graphs. None of them changes once it is made.

An operand points at the node that makes it, so operators need no builder: a graph is whatever its
outputs depend on. A node points back at its outputs only weakly, so a graph has no reference cycle,
and its weights are freed as soon as it is dropped.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from functools import cached_property, lru_cache, partial
from threading import Lock
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self
from weakref import ref

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from litewebnn.errors import RangeError, ShapeError
from litewebnn.graph.dtypes import Array as Array
from litewebnn.graph.dtypes import DType as DType
from litewebnn.graph.dtypes import DTypeSet, to_array

Dims = tuple[int, ...]


class Operator(ABC):
    """What a node needs of its operator. `primitive.py` makes them."""

    name: str
    takes: DTypeSet
    """The data types of its first operand."""
    parameters: Mapping[str, Any]
    """The annotation of each parameter, by name."""
    positional: Sequence[str]
    """The parameters that aren't options."""
    operands: Sequence[str]
    """The parameters that take one operand."""
    gives_list: bool
    elementwise: bool
    """Whether it broadcasts its operands, and treats each position alone."""
    webnn: str | None
    """`MLGraphBuilder`'s name for it, if WebNN has it."""
    wgsl: str | None = None
    """An elementwise operator as a WGSL expression in its parameters. `input` is x there, and T is their type."""
    is_public: bool
    """Whether users have it, as a method of `GraphBuilder` and of tensors."""
    folds = True
    """Whether a node of constants is computed ahead of time."""
    ends = True
    """Whether it is sure to end. If not, only a run may compute it, and its results are never constant."""
    compute: Callable[..., Any] | None = None
    define: Callable[..., Any] | None = None
    derive: Callable[..., Any] | None = None
    for_training: Callable[[Node], Any] | None = None

    @abstractmethod
    def __call__(self, *args: Any, **options: Any) -> Any:
        """Check the arguments, make a node, and give its outputs."""

    def split(self, arguments: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """A node's arguments as positional ones and options."""
        options = {**arguments}
        return [options.pop(name) for name in self.positional], options

    def __repr__(self) -> str:
        return f"<operator {self.name}>"


OPERATORS: dict[str, Operator] = {}
"""Every primitive by name. `litewebnn.ops` fills it."""


def register(op: Operator) -> None:
    """Enter a primitive in `OPERATORS`, and make it a method of operands, unless they have their own of that name."""
    OPERATORS[op.name] = op
    if not hasattr(Operand, op.name):
        setattr(Operand, op.name, lambda *args, **options: op(*args, **options))


LABEL = ContextVar("label", default="")
"""What new nodes are labelled with."""


class labelled:
    """Give `label` to the nodes made inside this context, so that reports can say where they came from."""

    def __init__(self, label: str):
        self._label = label

    def __enter__(self) -> None:
        self._token = LABEL.set(self._label)

    def __exit__(self, *_: object) -> None:
        LABEL.reset(self._token)


class TensorType(NamedTuple):
    shape: Dims
    dtype: DType

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __str__(self) -> str:
        return _type_name(self.shape, self.dtype)


@lru_cache(1024)
def _type_name(shape: Dims, dtype: DType) -> str:
    """A name such as "float32[1, 8]". Each compile describes all its nodes, and most of them share a few types."""
    return f"{dtype}{list(shape)}"


def _arithmetic(name: str) -> tuple[Callable[[Operand, Any], Operand], Callable[[Operand, Any], Operand]]:
    """A Python operator and its reflection, both applying the primitive `name`."""
    return (
        lambda self, other: OPERATORS[name](self, self.like(other)),
        lambda self, other: OPERATORS[name](self.like(other), self),
    )


class Operand:
    """A tensor in a graph: a constant (it has `data`), a result (it has a `node`), or else an input.

    Its `size` is the number of elements in its `shape`.
    It has Python's arithmetic operators, and every graph operator as a method: `(x @ w + 1).relu()`.
    """

    __slots__ = ("__weakref__", "data", "dtype", "is_constant", "node", "shape", "size")
    __array_ufunc__ = None  # `array * operand` comes to __rmul__

    def __init__(self, shape: Dims, dtype: DType, node: Node | None = None, data: Array | None = None):
        self.shape = shape
        self.size: int = math.prod(shape)
        self.dtype = dtype
        self.node = node
        self.data = data
        self.is_constant: bool = node.is_constant if node else data is not None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def type(self) -> TensorType:
        return TensorType(self.shape, self.dtype)

    def like(self, values: Operand | ArrayLike) -> Operand:
        """`values` as a constant of this operand's data type. An operand is returned as it is."""
        return values if isinstance(values, Operand) else Operand.of(to_array(values, self.dtype))

    @staticmethod
    def of(data: Array) -> Operand:
        """A constant that shares the memory of `data`."""
        return Operand(data.shape, data.dtype, None, data)

    def made_by(self, *ops: Operator) -> Node | None:
        """The node that makes this operand, if its operator is one of `ops`."""
        return self.node if self.node and self.node.op in ops else None

    def evaluate(self) -> Array:
        """The value of an operand that `is_constant`."""
        return evaluate([self])[0] if self.data is None else self.data

    __add__, __radd__ = _arithmetic("add")
    __sub__, __rsub__ = _arithmetic("sub")
    __mul__, __rmul__ = _arithmetic("mul")
    __truediv__, __rtruediv__ = _arithmetic("div")
    __pow__, __rpow__ = _arithmetic("pow")
    __matmul__, __rmatmul__ = _arithmetic("matmul")

    def __floordiv__(self, other: Operand | ArrayLike) -> Operand:
        divisor = self.like(other)
        quotient = self / divisor
        if self.dtype.kind != "i":
            return quotient.floor() if self.dtype.kind == "f" else quotient
        rounded_up = ((self - quotient * divisor).sign() * divisor.sign()).lesser(self.like(0))
        return quotient - rounded_up.cast(self.dtype)

    def __rfloordiv__(self, other: ArrayLike) -> Operand:
        return self.like(other) // self

    def __mod__(self, other: Operand | ArrayLike) -> Operand:
        return self - self // other * other

    def __rmod__(self, other: ArrayLike) -> Operand:
        return self.like(other) % self

    def __pos__(self) -> Operand:
        return self

    def __neg__(self) -> Operand:
        return self.neg()

    def __abs__(self) -> Operand:
        return self.abs()

    def concat(self, others: Sequence[Operand], *args: int, **options: Any) -> Operand:
        """Join this operand and `others` along an axis."""
        result: Operand = OPERATORS["concat"]([self, *others], *args, **options)
        return result

    def gather(self, indices: Operand | ArrayLike | None = None, **options: Any) -> Operand:
        """Pick the slices at `indices`, which may be plain integers, along an axis."""
        if indices is not None and not isinstance(indices, Operand):
            indices = Operand.of(to_array(indices, "int32"))
        result: Operand = OPERATORS["gather"](self, indices, **options)
        return result

    def __deepcopy__(self, memo: object) -> Self:
        return self  # it never changes, and a node knows its outputs by identity

    if TYPE_CHECKING:  # `register` adds the methods. A real `__getattr__` would slow down every attribute

        def __getattr__(self, name: str) -> Callable[..., Operand]: ...

    def __repr__(self) -> str:
        return (
            f"<{self.node.op.name if self.node else 'constant' if self.is_constant else 'input'} {self.type}>"
        )


def constant(values: ArrayLike, dtype: DTypeLike | None = None) -> Operand:
    """A constant of `values`, cast as NumPy casts. It shares their memory where it can."""
    return Operand.of(np.asarray(values, dtype))


_made = [0]
"""The count of nodes. It isn't on `Node`, since each change to a class slows down finding its attributes."""


def nodes_made() -> int:
    """How many nodes there have been, for an importer to see how many it has added."""
    return _made[0]


class Node:
    """One call of a primitive. `arguments` are by parameter name, operands and options alike."""

    __slots__ = ("_operand_names", "_outputs", "arguments", "inputs", "is_constant", "label", "op", "types")
    _dropped: ClassVar[list[object]] = []
    _draining: ClassVar[Lock] = Lock()

    def __init__(self, op: Operator, arguments: Mapping[str, Any], types: Iterable[TensorType]):
        _made[0] += 1
        self.op = op
        self.arguments = arguments
        self.label = LABEL.get()
        inputs: list[Operand] = []
        names = []
        for name, argument in arguments.items():
            if isinstance(argument, Operand):
                inputs.append(argument)
                names.append(name)
            elif type(argument) is tuple and argument and isinstance(argument[0], Operand):
                inputs += argument
                names.append(name)
        self.inputs, self._operand_names = inputs, names
        self.is_constant: bool = op.ends
        for operand in inputs:
            if not operand.is_constant:
                self.is_constant = False
                break
        self.types = tuple(types)
        self._outputs: list[ref[Operand] | None] = [None] * len(self.types)

    def __del__(self) -> None:
        """Hand the inputs to one loop that frees them. Along a chain, recursion would overflow a browser's stack."""
        dropped, draining = self._dropped, self._draining
        dropped.append((self.arguments, self.inputs))
        del self.arguments, self.inputs
        if draining.acquire(blocking=False):
            try:
                while dropped:
                    dropped.pop()
            finally:
                draining.release()

    def __getitem__(self, name: str) -> Any:
        """An argument, or None where an optional one wasn't given."""
        return self.arguments.get(name)

    @property
    def input(self) -> Operand:
        return self.inputs[0]

    @property
    def output(self) -> Operand:
        reference = self._outputs[0]
        return (reference and reference()) or self._output(0)

    @property
    def outputs(self) -> list[Operand]:
        return [self.output] if len(self.types) == 1 else [*map(self._output, range(len(self.types)))]

    def _output(self, index: int) -> Operand:
        """An output: the same operand while anything holds it. After that, nothing can tell a new one from it."""
        reference = self._outputs[index]
        if reference is None or (operand := reference()) is None:
            shape, dtype = self.types[index]
            operand = Operand(shape, dtype, self)
            self._outputs[index] = ref(operand)
        return operand

    @property
    def has_empty_tensor(self) -> bool:
        """Whether an input or an output has no elements."""
        for shape, _ in self.types:
            if 0 in shape:
                return True
        for x in self.inputs:  # noqa: SIM110 (a generator would take several times as long)
            if not x.size:
                return True
        return False

    def again(self, **changes: Any) -> Operand:
        """Call an operator of one output again, with some arguments changed."""
        result: Operand = self.op(**{**self.arguments, **changes})
        return result

    def mapped(self, replace: Callable[[Operand], Any]) -> dict[str, Any]:
        """The arguments, with `replace(operand)` in the place of each operand."""
        arguments = {**self.arguments}
        for name in self._operand_names:
            argument = arguments[name]
            arguments[name] = tuple(map(replace, argument)) if type(argument) is tuple else replace(argument)
        return arguments

    def expand(self) -> list[Operand]:
        """The outputs by way of the operator's definition in other primitives. Float16 works in float32."""
        assert self.op.define
        arguments = self.mapped(lambda x: x.cast("float32") if x.dtype == np.float16 else x)
        results = zip(as_list(self.op.define(**arguments)), self.outputs, strict=True)
        return [x if x.dtype == output.dtype else x.cast(output.dtype) for x, output in results]

    def compute(self, values: Mapping[Operand, Array]) -> list[Array]:
        """The outputs by NumPy, from the `values` of inputs that aren't data. Float16 works in float32."""

        def fetch(operand: Operand) -> Array:
            array = values[operand] if operand.data is None else operand.data
            return array.astype(np.float32) if array.dtype.char == "e" else array

        op = self.op
        if op.compute:
            args, options = op.split(self.mapped(fetch))
            try:
                results = op.compute(*args, **options)
            except RangeError:
                raise
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                # Rules say nothing of empty tensors, nor of what a NumPy function takes.
                raise ShapeError(f"{self} can't be computed: {error}") from error
        else:
            results = evaluate(Node(op, self.mapped(lambda x: Operand.of(fetch(x))), self.types).expand())
        if not isinstance(results, list):
            return [np.asarray(results, self.types[0].dtype)]
        return [np.asarray(result, dtype) for result, (_, dtype) in zip(results, self.types, strict=True)]

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __str__(self) -> str:
        label = f" {self.label!r}" if self.label else ""
        return f"{self.op.name}{label} of {', '.join([_type_name(x.shape, x.dtype) for x in self.inputs])}"


def as_list(results: Any) -> list[Any]:
    """The results of an operator that may give one or several."""
    return results if isinstance(results, list) else [results]


def in_order(outputs: Iterable[Operand], known: Container[Operand] = ()) -> list[Node]:
    """The nodes that lead from `known` operands to `outputs`, each after those that feed it."""
    order: list[Node] = []
    seen: set[Node] = set()
    # Each node that waits for its inputs, with the operands that its reader has yet to visit.
    path: list[tuple[Node, Iterator[Operand]]] = []
    operands = iter(outputs)
    while True:
        for x in operands:
            if (source := x.node) and source not in seen and x not in known:
                seen.add(source)
                path.append((source, operands))
                operands = iter(source.inputs)
                break
        else:
            if not path:
                return order
            node, operands = path.pop()
            order.append(node)


@np.errstate(all="ignore")
def evaluate(operands: Sequence[Operand]) -> list[Array]:
    """The values of operands that depend on no input."""
    values: dict[Operand, Array] = {}
    for node in in_order(operands):
        values.update(zip(node.outputs, node.compute(values)))
    return [values[x] if x.data is None else x.data for x in operands]


class Graph:
    """Inputs, outputs, and the nodes between them."""

    def __init__(self, inputs: Iterable[Operand], outputs: Iterable[Operand]):
        self.inputs = tuple(inputs)
        self.outputs = tuple(outputs)

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(in_order(self.outputs, known=set(self.inputs)))

    @cached_property
    def work(self) -> tuple[Node, ...]:
        """The nodes that a run computes. The others make constants."""
        return tuple([node for node in self.nodes if not node.is_constant])

    def uses(self) -> Counter[Operand]:
        """The number of reads of each operand, by nodes and as an output. Callers share it, so none may change it."""
        return self._uses

    @cached_property
    def _uses(self) -> Counter[Operand]:
        return Counter([*self.outputs, *[operand for node in self.nodes for operand in node.inputs]])

    def __str__(self) -> str:
        results = [operand for node in self.nodes for operand in node.outputs]
        names = {operand: f"%{i}" for i, operand in enumerate([*self.inputs, *results])}
        show = partial(_shown, names=names)

        def declare(operands: Iterable[Operand]) -> str:
            return ", ".join(f"{names[operand]}: {operand.type}" for operand in operands)

        lines = [f"graph({declare(self.inputs)}):"]
        for node in self.nodes:
            args, options = node.op.split(node.arguments)
            call = ", ".join(
                [*map(show, args), *(f"{name}={show(value)}" for name, value in options.items())]
            )
            lines.append(f"  {declare(node.outputs)} = {node.op.name}({call})")
        return "\n".join([*lines, f"  return {', '.join(map(show, self.outputs))}"])


def _shown(value: Any, names: Mapping[Operand, str]) -> str:
    """A node's argument, as a printed graph has it."""
    if isinstance(value, Operand):
        return names.get(value) or f"constant {value.type}"
    if isinstance(value, Graph):
        return str(value).replace("\n", "\n    ")
    if type(value) is tuple:
        return f"[{', '.join(_shown(item, names) for item in value)}]"
    return getattr(value, "__name__", str(value))

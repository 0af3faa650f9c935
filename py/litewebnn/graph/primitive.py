"""The record that holds everything about one operator."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from types import NoneType
from typing import Any, Generic, ParamSpec, TypeVar, get_args

import numpy as np

from litewebnn import limits
from litewebnn.errors import ArgumentError, DTypeError, Error
from litewebnn.graph.arguments import Converter, converter, settled_types
from litewebnn.graph.dtypes import DTypeSet
from litewebnn.graph.ir import Dims, DType, Node, Operand, Operator, TensorType, register

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class Found(Generic[R]):
    """What a rule found: the outputs' types, and the arguments that it settled. None drops one."""

    def __init__(self, shapes: Sequence[Dims], dtype: DType, **settled: Any):
        self.types = [TensorType(shape, dtype) for shape in shapes]
        self.settled = settled


class Result(Found[Operand]):
    """What the rule of an operator with one output returns."""

    def __init__(self, shape: Dims, dtype: DType, **settled: Any):
        self.types = [TensorType(shape, dtype)]
        self.settled = settled


class Results(Found[list[Operand]]):
    """What the rule of an operator with a list of outputs returns."""

    @classmethod
    def of(cls, types: Sequence[TensorType]) -> "Results":
        """Results whose data types differ."""
        results = cls([], np.dtype(object))
        results.types = list(types)
        return results


class Primitive(Operator, Generic[P, R]):
    """An operator. Calling it checks the arguments by its rule and makes a node.

    The rule's signature is the operator's own, and its WebNN call too: positional parameters are
    `MLGraphBuilder`'s arguments, and keyword parameters are its options.
    """

    def __init__(self, rule: Callable[P, Any], traits: "primitive"):
        self.rule = rule
        self._find: Callable[..., Found[Any]] = rule
        self.name = self.__name__ = rule.__name__
        self.__doc__ = rule.__doc__
        self.takes, self.elementwise, self.is_public = traits.takes, traits.elementwise, traits.public
        self.webnn = camel_case(self.name) if traits.webnn is True else traits.webnn or None
        self.wgsl = traits.wgsl
        self.gives_list = rule.__annotations__["return"] is Results
        self.parameters = {name: kind for name, kind in rule.__annotations__.items() if name != "return"}
        self.operands = [name for name, kind in self.parameters.items() if kind in (Operand, Operand | None)]
        self._has_optional = any(NoneType in get_args(kind) for kind in self.parameters.values())
        self.positional = rule.__code__.co_varnames[: rule.__code__.co_argcount]
        register(self)

    def kernel(self, compute: F) -> F:
        """Register the NumPy kernel. It takes a node's arguments, with arrays for operands."""
        self.compute = compute
        return compute

    def definition(self, define: F) -> F:
        """Register the operator's meaning in other primitives, for a backend that lacks it."""
        self.define = define
        return define

    def derivative(self, derive: F) -> F:
        """Register the derivative, in primitives. Without one, the definition is differentiated.

        It takes the result's gradient, the result, and the node's arguments. It gives the gradient of the
        first operand, or of each in order. They may have the broadcast shape: the caller sums them.
        """
        self.derive = derive
        return derive

    def training_form(self, respell: F) -> F:
        """Register another spelling of a node, whose gradient is quicker. It may give None, to leave the node."""
        self.for_training = respell
        return respell

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        label = str(kwargs.pop("label")) if "label" in kwargs else ""
        try:
            arguments = self._bind(args, kwargs)
            found = self._find(**arguments)
            for shape, _ in found.types:
                limits.check_shape(shape)
        except Error as error:
            place = f"{self.name} {label!r}" if label else self.name
            raise type(error)(f"{place}: {error}") from None
        if found.settled or self._has_optional:
            arguments = {name: x for name, x in (arguments | found.settled).items() if x is not None}
        node = Node(self, arguments, found.types)
        node.label = label or node.label
        result: R = node.outputs if self.gives_list else node.output  # type: ignore[assignment]
        return result

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's checked argument, in the rule's order."""
        defaults, converters, positional = self._defaults, self._converters, self.positional
        given = {**kwargs}
        for place, value in enumerate(args[: len(positional)]):
            given[positional[place]] = value
        arguments = defaults | given
        is_repeated_or_extra = len(given) != len(args) + len(kwargs)
        is_unknown = len(arguments) != len(defaults)
        if is_repeated_or_extra or is_unknown or not self._required <= given.keys():
            try:
                self.__signature__.bind(*args, **kwargs)
            except TypeError as error:
                raise ArgumentError(str(error)) from None
        for name, value in given.items():
            settled, words, convert = converters[name]
            if type(value) not in settled:
                try:
                    arguments[name] = convert(value)
                except TypeError:
                    raise ArgumentError(f"{name} must be {words}, not {value!r:.60}") from None
        first = arguments[positional[0]]
        if isinstance(first, Operand) and first.dtype.char not in self.takes.codes:
            raise DTypeError(f"{positional[0]} must hold {self.takes.words}, not {first.dtype}")
        return arguments

    @cached_property
    def _converters(self) -> dict[str, tuple[set[type], str, Converter]]:
        return {name: (settled_types(kind), *converter(kind)) for name, kind in self.parameters.items()}

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        """Every parameter in the rule's order, with its checked default, or None if it is required."""
        stated = self.rule.__kwdefaults__ or {}
        return {
            name: convert(stated[name]) if name in stated else None
            for name, (_, _, convert) in self._converters.items()
        }

    @cached_property
    def _required(self) -> set[str]:
        return self.parameters.keys() - (self.rule.__kwdefaults__ or {})

    @cached_property
    def __signature__(self) -> inspect.Signature:
        rule = inspect.signature(self.rule)
        label = inspect.Parameter("label", inspect.Parameter.KEYWORD_ONLY, default="", annotation=str)
        returns = list[Operand] if self.gives_list else Operand
        return inspect.Signature([*rule.parameters.values(), label], return_annotation=returns)


class primitive:
    """Make a `Primitive` of the decorated rule.

    `takes` is the family of data types of the first operand. `webnn` is `MLGraphBuilder`'s name for
    the operator where that isn't the rule's name in camel case, or False where WebNN lacks it.
    An `elementwise` operator broadcasts its operands and treats each position alone. It may have `wgsl`.
    One that isn't `public` is for importers and passes.
    """

    def __init__(
        self,
        takes: DTypeSet,
        *,
        webnn: str | bool = True,
        elementwise: bool = False,
        public: bool = True,
        wgsl: str | None = None,
    ):
        self.wgsl = wgsl
        self.takes, self.webnn, self.elementwise, self.public = takes, webnn, elementwise, public

    def __call__(self, rule: Callable[P, Found[R]]) -> Primitive[P, R]:
        return Primitive(rule, self)


class _Composite(Primitive[P, Operand]):
    def __init__(self, define: Callable[P, Operand], traits: primitive):
        super().__init__(define, traits)
        self.define = define
        self._find = lambda **arguments: Result(*define(**arguments).type)  # type: ignore[call-arg]


def composite(
    takes: DTypeSet, *, elementwise: bool = False
) -> Callable[[Callable[P, Operand]], Primitive[P, Operand]]:
    """Make an operator of a function in other operators, which is its rule, its kernel and its derivative at once."""
    return lambda define: _Composite(define, primitive(takes, webnn=False, elementwise=elementwise))


@cache
def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)


def common_dtype(**operands: Operand | None) -> DType:
    """The data type that the given operands must share."""
    first, dtype = "", None
    for name, x in operands.items():
        if x is None:
            continue
        if dtype is None:
            first, dtype = name, x.dtype
        elif x.dtype != dtype:
            raise DTypeError(f"{name} is {x.dtype}, but {first} is {dtype}; cast one of them")
    assert dtype is not None
    return dtype

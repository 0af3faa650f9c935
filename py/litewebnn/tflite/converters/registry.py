"""What a converter is: a function from a `Call` and the operator's inputs to its outputs."""

from collections.abc import Callable, MutableMapping
from typing import Any, NamedTuple, TypeVar

from litewebnn import limits, ops
from litewebnn.errors import LiteRtError
from litewebnn.graph import Array, Operand
from litewebnn.tflite.file import TfliteOperator
from litewebnn.tflite.flatbuffer import MODEL

F = TypeVar("F", bound=Callable[..., Any])


class Converter(NamedTuple):
    """A converter sees real values, and its results are quantized for it. A `raw` one sees stored values.

    `webnn` says whether its graph can run on WebNN, for the page of operators.
    """

    convert: Callable[..., Any]
    raw: bool = False
    webnn: bool = True
    is_registered: bool = False
    """Whether it is a user's own."""


def attributes_in(options: bytes) -> dict[str, Any]:
    """A custom operator's options are a FlexBuffers map by convention."""
    from flatbuffers import flexbuffers  # few models need it, and a page shouldn't wait for it

    try:
        return dict(flexbuffers.Loads(options)) if options else {}
    except Exception as error:
        raise LiteRtError("its options are not a FlexBuffers map") from error


BUILTINS: dict[str, Converter] = {}
CUSTOM: dict[str, Converter] = {}


def converter_of(operator: TfliteOperator) -> Converter | None:
    return (CUSTOM if operator.is_custom else BUILTINS).get(operator.kind)


def converts(*kinds: str, raw: bool = False, webnn: bool = True) -> Callable[[F], F]:
    """Register the converter of some operators. A name that isn't a builtin's is a custom operator's."""

    def register(convert: F) -> F:
        for kind in kinds:
            (BUILTINS if kind in MODEL.enums["BuiltinOperator"] else CUSTOM)[kind] = Converter(
                convert, raw, webnn
            )
        return convert

    return register


def directly(*, raw: bool = False, webnn: bool = True, **rows: Callable[..., Operand]) -> None:
    """Register operators that have no options: each is a function of its inputs alone."""
    for kind, function in rows.items():
        converts(kind, raw=raw, webnn=webnn)(lambda op, *inputs, function=function: function(*inputs))


class Call:
    """An operator being converted."""

    def __init__(
        self, operator: TfliteOperator, value: Callable[[Operand], Array], state: MutableMapping[Any, Operand]
    ):
        self.kind, self.inputs, self.outputs = operator.kind, operator.inputs, operator.outputs
        self.intermediates = operator.intermediates
        self.options, self.custom_options, self.calls = (
            operator.options,
            operator.custom_options,
            operator.calls,
        )
        self.value = value
        """A function for the value of an operand that shapes depend on. If only a run can tell, the graph ends here."""
        self.state = state
        """The stored values of variables, by tensor or by name."""

    def ints(self, operand: Operand, most: int = 2 * limits.RANK) -> list[int]:
        """An operand's value as a flat list of integers. As a rule it has one or two for each axis."""
        limits.check("the length of a list of sizes or axes", operand.size, most)
        return [int(number) for number in self.value(operand).flat]

    def number(self, operand: Operand) -> int:
        return int(self.value(operand).item())

    def source_of(self, at: int) -> str:
        """The input number `at`, as an error of a run names it."""
        tensor = self.inputs[at]
        return f"{self.kind} {self.outputs[0].name!r}: its input {tensor and tensor.name!r}"

    def checked_indices(self, at: int, indices: Operand, size: int) -> Operand:
        """The input number `at`, in a run in which all of it is from 0 to below `size`."""
        return ops.within(indices, 0, size - 1, f"{self.source_of(at)} has the index")

    def enum(self, kind: str, option: str) -> str:
        """The name of an option's value."""
        return MODEL.name(kind, getattr(self.options, option))

    def attributes(self) -> dict[str, Any]:
        """A custom operator's options."""
        return attributes_in(self.custom_options)

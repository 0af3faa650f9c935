"""What tracing needs of a file format: subgraphs of operators on tensors, and converters for those operators."""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol

from litewebnn.errors import Error, LiteRtError, on_error
from litewebnn.graph import Array, Operand
from litewebnn.runtime.program import Key

Control = Literal["if", "while", "call"]
_MISFITS = ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError, struct.error


class SourceTensor(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def is_variable(self) -> bool:
        """Whether its value lasts from run to run."""


class SourceOperator(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def label(self) -> str:
        """What the nodes that are made of it say that they came from."""

    @property
    def inputs(self) -> Sequence[SourceTensor | None]: ...

    @property
    def outputs(self) -> Sequence[SourceTensor]: ...

    @property
    def calls(self) -> Sequence["Subgraph"]:
        """The two sides of an "if", the condition and the body of a "while", or the body of a "call"."""


class Subgraph(Protocol):
    @property
    def inputs(self) -> Sequence[SourceTensor]: ...

    @property
    def outputs(self) -> Sequence[SourceTensor]: ...

    @property
    def operators(self) -> Sequence[SourceOperator]: ...


class Converters:
    """A format's way from its own operators to a graph's. Control flow needs no converter."""

    control: Mapping[str, Control] = {}
    """The kinds of operator that run subgraphs. An "if" takes its condition first. A "while" gives what it takes."""

    def check(self, subgraph: Any) -> None:
        """Raise an `UnsupportedError` that names all that a subgraph lacks."""

    def stored(self, tensor: Any) -> Operand:
        """The constant of a tensor that no operator has written, such as a weight."""
        raise NotImplementedError

    def convert(
        self,
        operator: Any,
        inputs: list[Operand | None],
        value: Callable[[Operand], Array],
        variables: dict[Key, Operand],
    ) -> list[Operand]:
        """An operator's outputs. `value` gives what a shape depends on, and `variables` may be read and assigned."""
        raise NotImplementedError

    def loop_body(self, subgraph: Any) -> Iterable[tuple[int, SourceOperator]]:
        """The numbered operators of a subgraph that repeats. A format may respell them so that shapes stay the same."""
        return enumerate(subgraph.operators)


def reachable(subgraph: Subgraph) -> Iterator[Any]:
    """A subgraph's operators and those of the subgraphs under it, each once."""
    subgraphs, seen = [subgraph], {id(subgraph)}
    for each in subgraphs:
        for operator in each.operators:
            yield operator
            for called in operator.calls:
                if id(called) not in seen:
                    seen.add(id(called))
                    subgraphs.append(called)


def converting(inputs: Sequence[Operand | None]) -> on_error:
    """Around a converter, which trusts what its format's own kernel would check first, such as ranks and counts."""

    def reword(error: BaseException) -> None:
        if isinstance(error, _MISFITS) and not isinstance(error, Error):
            given = ", ".join(str(x.type) if x else "none" for x in inputs)
            raise LiteRtError(f"its options don't fit its operands ({given}): {error}") from error

    return on_error(reword)

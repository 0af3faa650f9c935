"""`Source`: what the rest of litewebnn may ask of a model's file, whatever its format."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from litewebnn.errors import UnsupportedError
from litewebnn.graph import Array
from litewebnn.graph.outline import Outline, outline
from litewebnn.io.archives import Bytes, Unpacker
from litewebnn.runtime.program import Program


class InnerTensors(ABC):
    """The results of a program's single operators, which `compare` holds against a peer's."""

    program: Program
    names: Sequence[str]
    zero_points: Sequence[Any]
    """The zero point of each tensor, or None where it isn't quantized."""
    is_quantized: bool

    @abstractmethod
    def twin(self, inputs: Sequence[Array], fed: Sequence[Array]) -> Program:
        """The program that gives all these tensors. If they are `fed`, it takes them too, and reads those."""

    def in_oracle(self, inputs: Sequence[Array]) -> tuple[str, list[Array], list[Array]]:
        """The name of the format's own runtime, and the outputs and the inner tensors that it computes."""
        raise UnsupportedError("this model has no runtime of its own to compare with")


class Source(ABC):
    """A file that its format's reader has checked. Nothing in it has been traced yet.

    A format needs only a constructor, `recognizes` and `programs`. The other methods serve commands and pages.
    """

    data: Bytes
    """The model's own bytes, without any bundle around them."""
    files: Mapping[str, bytes] = {}
    """What is packed with the model, such as a vocabulary, by name."""

    @abstractmethod
    def __init__(self, data: Bytes, unpacker: Unpacker): ...

    @staticmethod
    @abstractmethod
    def recognizes(data: Bytes) -> bool:
        """Whether a file is of this format, by its first bytes."""

    @abstractmethod
    def programs(self) -> tuple[Program, Mapping[str, Program]]:
        """The main way into the model, and the signatures by name."""

    def operators(self, signature: str | None) -> Counter[str]:
        """How often each kind of the file's own operators occurs, in a signature or else in the whole file."""
        return Counter()

    def registered_operators(self, signature: str | None) -> list[str]:
        """The kinds of operator whose functions the user has registered, so that the file alone can't run."""
        return []

    def outline(self, signature: str | None, program: Program) -> Outline:
        """The operators of a signature, or of the main way in, to draw."""
        return outline(program.graph)

    def in_floats(self) -> Program | None:
        """The main program with the real values of its quantized tensors, or None if it has no such tensor."""
        return None

    def inner_tensors(self, signature: str | None) -> InnerTensors | None:
        """The results of the file's own operators. With None, a graph's nodes stand in for them."""
        return None

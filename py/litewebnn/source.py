"""`Source`: what the rest of litewebnn may ask of a model's file, whatever its format."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from litewebnn.errors import UnsupportedError
from litewebnn.graph import Array, Dims
from litewebnn.graph.outline import Outline, outline
from litewebnn.io.archives import Bytes, Unpacker
from litewebnn.runtime.program import Program


class Anchors(NamedTuple):
    """A detector's anchors, and how its outputs stand to them."""

    boxes: Array
    """A row of x, y, width and height for each anchor."""
    scales: tuple[float, float, float, float]
    """The divisors of the output's y, x, height and width."""
    has_log_sizes: bool
    has_logits: bool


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

    A format needs only a constructor, `recognizes` and `programs`. The other methods serve tasks, commands and pages.
    """

    _data: Bytes
    files: Mapping[str, bytes] = {}
    """What is packed with the model, such as a vocabulary, by name."""
    is_tflite = False
    """Whether `data` is what saving the model would write."""
    runtime = "litert"
    """The peer that `compare` takes by default."""
    missing: Sequence[str] = ()
    """The files beside this one that have its weights, until `supply` gets them."""

    @abstractmethod
    def __init__(self, data: Bytes, unpacker: Unpacker): ...

    @staticmethod
    @abstractmethod
    def recognizes(data: Bytes) -> bool:
        """Whether a file is of this format, by its first bytes."""

    @abstractmethod
    def programs(self, shapes: Mapping[str, Dims] = {}) -> tuple[Program, Mapping[str, Program]]:
        """The main way into the model, and the signatures by name. `shapes` fixes the inputs that it names."""

    @property
    def data(self) -> Bytes:
        """The model as one file, without any bundle around it."""
        return self._data

    def supply(self, weights: Mapping[str, bytes], settings: Mapping[str, bytes] = {}) -> None:
        """Take the files that were `missing`, and the hub's settings beside the model, if the format has such."""
        self.files = {**self.files, **settings}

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

    def last_operator(self, outputs: Sequence[str], index: int) -> str | None:
        """The graph operator that computes one of the `outputs` of a program that has no one graph, if known."""
        return None

    def anchors(self) -> Callable[[], Anchors] | None:
        """A function that reads a detector's anchors, if the file has any. There are thousands, so that is slow."""
        return None

    def detector_classes(self) -> int | None:
        """How many classes a detector that does its own suppression has, beside the background, if the file says."""
        return None

    def word_delimiter(self) -> str | None:
        """The pattern that parts a text's words, if the file names one."""
        return None

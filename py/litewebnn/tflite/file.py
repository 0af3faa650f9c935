"""What a .tflite file holds, once it is read and checked."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from litewebnn.graph import Array, Dims, DType
from litewebnn.io.quantization import Quantization
from litewebnn.runtime.subgraph import reachable
from litewebnn.tflite import weights


@dataclass(eq=False, slots=True)
class TfliteTensor:
    """`shape` is as stored, and may be stale. `data` is a constant's value: a view of the file, where it can be."""

    name: str
    kind: str
    shape: Dims
    shape_signature: Dims
    data: Array | weights.Packed | None
    quantization: Quantization | None
    is_variable: bool
    index: int
    table: Any
    """Its place in its subgraph, and its table in the file."""

    @property
    def dtype(self) -> DType:
        return weights.dtype_of(self.kind)


Key = TfliteTensor | str
"""A tensor, or the name of a resource variable."""


class NoOptions:
    """Stands for an absent table of options, which LiteRT reads as all zeros."""

    new_shape = squeeze_dims = boundaries = ()

    def __getattr__(self, name: str) -> int:
        return 0


class TfliteOperator(NamedTuple):
    """`kind` is a builtin's name in the schema, or a custom operator's own. An absent input is None."""

    kind: str
    is_custom: bool
    inputs: Sequence[TfliteTensor | None]
    outputs: Sequence[TfliteTensor]
    intermediates: Sequence[TfliteTensor]
    options: Any
    custom_options: bytes
    calls: Sequence["TfliteSubgraph"]
    """The subgraphs that its options name, in their order."""

    @property
    def label(self) -> str:
        """What the nodes that are made of it say that they came from."""
        name = self.outputs[0].name if self.outputs else ""
        return self.kind if name in self.kind else f"{self.kind} {name}"


@dataclass(frozen=True, eq=False)
class TfliteSubgraph:
    inputs: Sequence[TfliteTensor]
    outputs: Sequence[TfliteTensor]
    operators: Sequence[TfliteOperator]

    def inner(self) -> dict[TfliteTensor, tuple[int, TfliteOperator]]:
        """The results that aren't just made of constants, each with its operator and that one's number."""
        found: dict[TfliteTensor, tuple[int, TfliteOperator]] = {}
        inputs = {*self.inputs}
        for i, operator in enumerate(self.operators):
            if operator.kind.startswith("RANDOM_") or any(
                t in found or t in inputs or t.is_variable or t.kind == "RESOURCE"
                for t in filter(None, operator.inputs)
            ):
                found.update((t, (i, operator)) for t in operator.outputs if t.kind != "RESOURCE")
        return found

    def reachable(self) -> Iterator[TfliteOperator]:
        """Its operators and those of the subgraphs under it, each once."""
        return reachable(self)


class Signature(NamedTuple):
    """A subgraph, with unique names for its inputs and outputs."""

    subgraph: TfliteSubgraph
    inputs: Sequence[str]
    outputs: Sequence[str]
    subgraph_index: int = 0

    def giving(self, tensors: Collection[TfliteTensor]) -> "Signature":
        """The same work, with other outputs."""
        return self._replace(
            subgraph=replace(self.subgraph, outputs=[*tensors]), outputs=[*map(str, range(len(tensors)))]
        )


class File(NamedTuple):
    """`tensors` has those of each subgraph, and `metadata` the bytes of each named entry."""

    subgraphs: Sequence[TfliteSubgraph]
    tensors: Sequence[Sequence[TfliteTensor]]
    main: Signature
    signatures: dict[str, Signature]
    metadata: dict[str, Array]

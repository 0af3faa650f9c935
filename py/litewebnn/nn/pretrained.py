"""A loaded model as a module, to fine-tune or to build on."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from litewebnn.autograd import tracing
from litewebnn.autograd.tensor import Parameter, Tensor, as_tensor
from litewebnn.errors import ArgumentError, DTypeError, ShapeError, UnsupportedError
from litewebnn.graph import Graph, Operand
from litewebnn.graph.rewrite import substituted
from litewebnn.io.quantization import Quantization
from litewebnn.loading import in_floats
from litewebnn.model import Model
from litewebnn.nn.meanings import Meanings
from litewebnn.nn.module import Module
from litewebnn.passes.batching import batched


class Pretrained(Module):
    """A model up to its outputs, or up to the inner tensor named `output`, for batches of any size.

    Its float weights are parameters, under their names in the file. All are frozen but those that match one of
    the patterns in `train`. `model.tensors` lists the names. A model that is traced from it keeps the file's
    normalization, labels and packed files.

    A quantized model becomes a float one, and gives real values. Its inputs take those, or their stored integers.
    """

    def __init__(
        self, model: Model, output: str | Sequence[str] | None = None, train: str | Sequence[str] = ()
    ):
        if not model.program().is_whole:
            raise UnsupportedError("only a model with no control flow or state can be a module")
        self._quantizations = [info.quantization for info in model.inputs]
        stored, model = model.program().tensors, in_floats(model)
        program = model.program()
        if quantized := [info.name for info in program.inputs if info.quantization]:
            raise UnsupportedError(
                f"the input {quantized[0]!r} is quantized: save the model, and load that file"
            )
        tensors = dict(zip((info.name for info in program.outputs), program.graph.outputs)) | dict(
            program.tensors
        )
        names = [output] if isinstance(output, str) else output or [info.name for info in program.outputs]
        if unknown := [name for name in names if name not in tensors]:
            near = get_close_matches(unknown[0], tensors, cutoff=0.3)
            raise ArgumentError(f"the model has no tensor {unknown[0]!r}; the nearest names are {near}")
        if quantized := [name for name in names if tensors[name].dtype.itemsize == 1]:
            raise UnsupportedError(
                f"a module can't end at {quantized[0]!r}, which is {tensors[quantized[0]].dtype}"
            )
        self.output_names = tuple(names)
        self._graph = Graph(program.graph.inputs, [tensors[name] for name in names])
        self._meanings = Meanings.of(model, self._graph.outputs)
        self._weights = _weights(self._graph, tensors)
        self.weights = {name: Parameter(x.evaluate()) for name, x in self._weights.items()}
        self._widened = [
            (self.weights[name], x)
            for name, x in self._weights.items()
            if name in stored and stored[name].dtype.kind != "f"
        ]
        self.freeze()
        if train:
            self.unfreeze(*[train] if isinstance(train, str) else train)

    def forward(self, *inputs: Any) -> Any:
        """The output, or a list of them. Examples are stacked along the first axis of each input."""
        ends = self._graph.inputs
        if len(inputs) != len(ends):
            raise ArgumentError(f"the model has {len(ends)} inputs, but {len(inputs)} were given")
        tensors = [*map(_real, map(as_tensor, inputs), ends, self._quantizations)]
        results = Tensor.apply(self._computed, tensors, [*self.weights.values()])
        if (trace := tracing.current()) and not trace.trains:
            self._meanings.note(trace, [x.operand() for x in tensors], [y.operand() for y in results])
        return results[0] if len(results) == 1 else results

    def _computed(self, inputs: Sequence[Operand], weights: Sequence[Operand]) -> list[Operand]:
        ends = self._graph.inputs
        count = max(1, inputs[0].size // ends[0].size) if ends else 1
        for x, end in zip(inputs, ends):
            if x.shape != (*(count * size for size in end.shape[:1]), *end.shape[1:]):
                raise ShapeError(
                    f"the model takes {list(end.shape)}, or a stack of those along the first axis, not {list(x.shape)}"
                )
            if x.dtype.kind == "f" and end.dtype.kind != "f":
                raise DTypeError(f"the model takes {end.dtype}, not {x.dtype}")
        trained = Graph(ends, substituted(self._graph, dict(zip(self._weights.values(), weights))))
        return batched(
            trained, [x if x.dtype == end.dtype else x.cast(end.dtype) for x, end in zip(inputs, ends)], count
        )

    def _children(self) -> Mapping[str, Any]:
        return self.weights


def _real(x: Tensor, end: Operand, quantization: Quantization | None) -> Tensor:
    if end.dtype.kind != "f":
        return x
    real = x.astype(end.dtype)
    return (
        (real - quantization.zero_point) * quantization.scale
        if quantization and x.dtype.kind != "f"
        else real
    )


def _weights(graph: Graph, tensors: Mapping[str, Operand]) -> dict[str, Operand]:
    """The named float32 constants that are nearest to the nodes which compute with them."""
    names = {x: name for name, x in tensors.items() if x.is_constant and x.dtype == "float32" and x.rank}
    reached = dict.fromkeys(
        x for node in graph.nodes if not node.is_constant for x in node.inputs if x.is_constant
    )
    queue = list(reached)
    for x in queue:
        if x not in names and x.node:
            queue += [source for source in x.node.inputs if source not in reached]
            reached.update(dict.fromkeys(x.node.inputs))
    return {name: x for x, name in names.items() if x in reached}

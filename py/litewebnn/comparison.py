"""Finds the first node where two ways of running a model part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.errors import ArgumentError, BackendError
from litewebnn.graph import Array, Graph
from litewebnn.runtime.compiler import Backend
from litewebnn.runtime.model import Model
from litewebnn.runtime.program import Program
from litewebnn.runtime.tensors import TensorInfo, collect
from litewebnn.tflite import reader
from litewebnn.tflite.program import initial_state, make_program

Peer = Literal["numpy", "webnn", "litert"]

_FLOAT_TOLERANCE = 2e-3
_QUANTIZED_TOLERANCE = 0.1


class Observed(NamedTuple):
    """A run's outputs, and the result of each node in another run that keeps them all."""

    side: str
    outputs: Sequence[Array]
    inner: Sequence[Array]


class Difference(NamedTuple):
    """`distance` is the norm of the difference over the peer's, and infinite if the shapes or the NaNs differ."""

    node: str
    distance: float


@dataclass(frozen=True, repr=False)
class Comparison:
    """`differences` has one for each node, in order, and then one for each output."""

    sides: tuple[str, str]
    differences: tuple[Difference, ...]
    tolerance: float

    @property
    def first(self) -> Difference | None:
        """The first that is beyond the tolerance, or None if the two agree."""
        return next((found for found in self.differences if found.distance > self.tolerance), None)

    def __repr__(self) -> str:
        sides, limit = " and ".join(self.sides), f"the tolerance is {self.tolerance:g}"
        if first := self.first:
            return f"{sides} part at {first.node}, by {first.distance:.3g}; {limit}"
        worst = max((found.distance for found in self.differences), default=0)
        return f"{sides} agree on all {len(self.differences)} tensors, to {worst:.3g}; {limit}"


async def compare(
    model: Model,
    *inputs: ArrayLike | Mapping[str, ArrayLike],
    backend: Backend = "auto",
    against: Peer | None = None,
    tolerance: float | None = None,
) -> Comparison:
    """Run a model on `backend` and on a peer, and compare each node's result and then the outputs.

    The peer is by default "litert" where `ai-edge-litert` is installed, and else "numpy". `tolerance` is by default
    0.002, or 0.1 for a model with quantized tensors.
    """
    against, arrays = chosen_peer(against), collect(model.inputs, inputs)
    if against == "litert":
        probe = Probe(model.to_bytes())
        return probe.compare(await probe.observe(arrays, backend), probe.observe_litert(arrays), tolerance)
    probe = Probe(model.file or model.program())
    return probe.compare(
        await probe.observe(arrays, backend), await probe.observe(arrays, against), tolerance
    )


def chosen_peer(against: Peer | None) -> Peer:
    has_litert = find_spec("ai_edge_litert") is not None
    if against not in (None, *get_args(Peer)):
        raise ArgumentError(f"against must be one of {', '.join(get_args(Peer))}, not {against!r}")
    if against == "litert" and not has_litert:
        raise BackendError("LiteRT is not installed here: pip install ai-edge-litert")
    return against or ("litert" if has_litert else "numpy")


class Probe:
    """A file or a program, and its twin that gives every node's result.

    Keeping those stops neighbours from being fused, so the outputs are compared from a usual run.
    """

    _programs: tuple[Program, ...]

    def __init__(self, source: bytes | Program):
        if isinstance(source, Program):
            results = {
                y: str(node) for node in source.graph.nodes if not node.is_constant for y in node.outputs
            }
            names = [info.name for info in source.inputs], [*map(str, range(len(results)))]
            self._programs = source, Program.of(Graph(source.graph.inputs, results), *names)
            self._nodes = [f"node {i}, {text}" for i, text in enumerate(results.values())]
            self._is_quantized = any("quantize" in node.op.name for node in source.graph.nodes)
            return
        file, self._data = reader.read(source), source
        inner = file.main.subgraph.inner()
        signatures = file.main, file.main.giving(inner)
        self._programs = tuple(make_program(signature, initial_state(file), {}) for signature in signatures)
        self._nodes = [
            f"operator {i}, {operator.kind} {tensor.name!r}" for tensor, (i, operator) in inner.items()
        ]
        self._indices = [[tensor.index for tensor in s.subgraph.outputs] for s in signatures]
        self._is_quantized = any(tensor.quantization for tensors in file.tensors for tensor in tensors)

    async def observe(self, arrays: Sequence[Array], backend: Backend) -> Observed:
        runs, on_webnn = [], 0
        for program in self._programs:
            async with await Model(program).compile(backend) as session:
                runs.append([*(await session.run(*arrays)).values()])
            on_webnn += session.report.nodes["webnn"]
        return Observed("WebNN" if on_webnn else "NumPy", *runs)

    def observe_litert(self, arrays: Sequence[Array]) -> Observed:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        def run(indices: Sequence[int], **options: Any) -> list[Array]:
            interpreter = Interpreter(model_content=self._data, **options)
            inputs = [detail["index"] for detail in interpreter.get_input_details()]
            for index, array in zip(inputs, arrays):
                interpreter.resize_tensor_input(index, array.shape)
            interpreter.allocate_tensors()
            for index, array in zip(inputs, arrays):
                interpreter.set_tensor(index, array)
            interpreter.invoke()
            return [*map(interpreter.get_tensor, indices)]

        # A delegate would keep the inner tensors to itself.
        kernels = {"experimental_op_resolver_type": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES}
        try:
            inner = run(self._indices[1], experimental_preserve_all_tensors=True, **kernels)
            return Observed("LiteRT", run(self._indices[0], **kernels), inner)
        except (RuntimeError, ValueError) as error:
            raise BackendError(f"LiteRT can't run this model, so compare against numpy: {error}") from None

    def compare(self, ours: Observed, theirs: Observed, tolerance: float | None = None) -> Comparison:
        if ours.side == theirs.side:
            raise BackendError(
                f"both sides ran on {ours.side}, so there is nothing to compare; see litewebnn doctor"
            )
        outputs, inner = (program.outputs for program in self._programs)
        names = [*self._nodes, *(f"the output {info.name!r}" for info in outputs)]
        distances = map(
            _distance, [*inner, *outputs], [*ours.inner, *ours.outputs], [*theirs.inner, *theirs.outputs]
        )
        usual = _QUANTIZED_TOLERANCE if self._is_quantized else _FLOAT_TOLERANCE
        return Comparison(
            (ours.side, theirs.side),
            tuple(map(Difference, names, distances)),
            usual if tolerance is None else tolerance,
        )


def _distance(info: TensorInfo, ours: Array, theirs: Array) -> float:
    if ours.shape != theirs.shape or ours.dtype == object:
        return 0 if np.array_equal(ours, theirs) else np.inf
    zero = info.quantization.zero_point if info.quantization else 0
    ours, theirs = (x.astype(np.result_type(x, np.float64)) - zero for x in (ours, theirs))
    finite = np.isfinite(ours) & np.isfinite(theirs)
    if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
        return np.inf
    error, norm = np.linalg.norm(ours[finite] - theirs[finite]), np.linalg.norm(theirs[finite])
    return float(error / (norm or 1))

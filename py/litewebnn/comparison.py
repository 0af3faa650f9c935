"""Finds the first node where two ways of running a model part."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.errors import ArgumentError, BackendError
from litewebnn.graph import Array, Graph, Node, Operand
from litewebnn.io.tensors import collect
from litewebnn.model import Model
from litewebnn.runtime.compiler import Backend
from litewebnn.runtime.program import Program
from litewebnn.tflite import reader
from litewebnn.tflite.file import Signature, Subgraph, Tensor
from litewebnn.tflite.program import initial_state, make_program

Peer = Literal["numpy", "webnn", "litert"]

_FLOAT_TOLERANCE = 2e-3
_QUANTIZED_TOLERANCE = 0.1
_DRIFT = 3
"""How many tolerances the outputs of a quantized model get, since steps of rounding add up on the way."""


class Observed(NamedTuple):
    """A usual run's outputs, and the result of each node in another run that keeps them all."""

    side: str
    outputs: Sequence[Array]
    inner: Sequence[Array]


class Difference(NamedTuple):
    """`distance` is the norm of the difference over the peer's, and infinite if the shapes or the NaNs differ."""

    node: str
    distance: float
    allowed: float


@dataclass(frozen=True, repr=False)
class Comparison:
    """`differences` has one for each node, in order, and then one for each output."""

    sides: tuple[str, str]
    differences: tuple[Difference, ...]

    @property
    def first(self) -> Difference | None:
        """The first that is beyond what is allowed, or None if the two agree."""
        return next((found for found in self.differences if found.distance > found.allowed), None)

    def __repr__(self) -> str:
        sides = " and ".join(self.sides)
        if first := self.first:
            return (
                f"{sides} part at {first.node}, by {first.distance:.3g}, where {first.allowed:.3g} is allowed"
            )
        worst = max((found.distance for found in self.differences), default=0)
        return f"{sides} agree on all {len(self.differences)} tensors, {f'to {worst:.3g}' if worst else 'exactly'}"


async def compare(
    model: Model,
    *inputs: ArrayLike | Mapping[str, ArrayLike],
    backend: Backend = "auto",
    against: Peer | None = None,
    tolerance: float | None = None,
) -> Comparison:
    """Run a model on `backend` and on a peer, and compare each node's result and then the outputs.

    Each node is fed the peer's own operands, so that one is not blamed for the rounding of those before it.
    The peer is by default "litert" where `ai-edge-litert` is installed, and else "numpy". `tolerance` is by default
    0.002, or 0.1 for a model with quantized tensors.
    """
    against, arrays = chosen_peer(against), collect(model.inputs, inputs)
    probe = Probe(model.to_bytes() if against == "litert" else model.file or model.program())
    theirs = probe.observe_litert(arrays) if against == "litert" else await probe.observe(arrays, against)
    return probe.compare(await probe.observe(arrays, backend, theirs.inner), theirs, tolerance)


def chosen_peer(against: Peer | None) -> Peer:
    has_litert = find_spec("ai_edge_litert") is not None
    if against not in (None, *get_args(Peer)):
        raise ArgumentError(f"against must be one of {', '.join(get_args(Peer))}, not {against!r}")
    if against == "litert" and not has_litert:
        raise BackendError("LiteRT is not installed here: pip install ai-edge-litert")
    return against or ("litert" if has_litert else "numpy")


class Probe:
    """A file or a program, to run with every node's result kept.

    That stops neighbours from being fused, so the outputs are compared from a usual run.
    """

    def __init__(self, source: bytes | Program):
        self._source = source
        self._zeros: Sequence[Any]
        if isinstance(source, Program):
            self._usual, nodes = source, [node for node in source.graph.nodes if not node.is_constant]
            self._results = {y: f"node {i}, {node}" for i, node in enumerate(nodes) for y in node.outputs}
            self._names, self._zeros = [*self._results.values()], [None] * len(self._results)
            self._is_quantized = any("quantize" in node.op.name for node in source.graph.nodes)
            return
        self._file = file = reader.read(source)
        self._usual, self._inner = (
            make_program(file.main, initial_state(file), {}),
            file.main.subgraph.inner(),
        )
        self._names = [
            f"operator {i}, {operator.kind} {t.name!r}" for t, (i, operator) in self._inner.items()
        ]
        self._zeros = [tensor.quantization and tensor.quantization.zero_point for tensor in self._inner]
        self._is_quantized = any(tensor.quantization for tensors in file.tensors for tensor in tensors)

    async def observe(self, arrays: Sequence[Array], backend: Backend, fed: Sequence[Array] = ()) -> Observed:
        """If `fed` has a peer's result for each node, the nodes read those in the place of their own."""
        twin = self._graph_twin(fed) if isinstance(self._source, Program) else self._file_twin(arrays, fed)
        runs, on_webnn = [], 0
        for program, inputs in (self._usual, arrays), (twin, [*arrays, *fed]):
            async with await Model(program).compile(backend) as session:
                runs.append([*(await session.run(*inputs)).values()])
            on_webnn += session.report.nodes["webnn"]
        return Observed("WebNN" if on_webnn else "NumPy", *runs)

    def _graph_twin(self, fed: Sequence[Array]) -> Program:
        ports, results = {y: Operand(*y.type) for y, _ in zip(self._results, fed)}, [*self._results]
        if ports:
            nodes = dict.fromkeys(y.node for y in results if y.node)
            results = [
                y
                for node in nodes
                for y in Node(node.op, node.mapped(lambda x: ports.get(x, x)), node.types).outputs
            ]
        graph = Graph([*self._usual.graph.inputs, *ports.values()], results)
        return Program.of(graph, _numbers(graph.inputs), _numbers(results))

    def _file_twin(self, arrays: Sequence[Array], fed: Sequence[Array]) -> Program:
        main, ports = self._file.main.subgraph, {t: replace(t) for t, _ in zip(self._inner, fed)}
        operators = [op._replace(inputs=[t and ports.get(t, t) for t in op.inputs]) for op in main.operators]
        twin = Subgraph([*main.inputs, *ports.values()], [*self._inner], operators)
        shapes = {tensor: array.shape for tensor, array in zip(twin.inputs, [*arrays, *fed])}
        return make_program(
            Signature(twin, _numbers(twin.inputs), _numbers(twin.outputs)),
            initial_state(self._file),
            {},
            shapes,
        )

    def observe_litert(self, arrays: Sequence[Array]) -> Observed:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        def run(tensors: Iterable[Tensor], **options: Any) -> list[Array]:
            interpreter = Interpreter(model_content=self._source, **options)
            inputs = [detail["index"] for detail in interpreter.get_input_details()]
            for index, array in zip(inputs, arrays):
                interpreter.resize_tensor_input(index, array.shape)
            interpreter.allocate_tensors()
            for index, array in zip(inputs, arrays):
                interpreter.set_tensor(index, array)
            interpreter.invoke()
            return [np.asarray(interpreter.get_tensor(tensor.index)) for tensor in tensors]

        # A delegate would keep the inner tensors to itself.
        kernels = {"experimental_op_resolver_type": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES}
        try:
            inner = run(self._inner, experimental_preserve_all_tensors=True, **kernels)
            return Observed("LiteRT", run(self._file.main.subgraph.outputs, **kernels), inner)
        except (RuntimeError, ValueError) as error:
            raise BackendError(f"LiteRT can't run this model, so compare against numpy: {error}") from None

    def compare(self, ours: Observed, theirs: Observed, tolerance: float | None = None) -> Comparison:
        if ours.side == theirs.side:
            raise BackendError(
                f"both sides ran on {ours.side}, so there is nothing to compare; see litewebnn doctor"
            )
        if tolerance is None:
            tolerance = _QUANTIZED_TOLERANCE if self._is_quantized else _FLOAT_TOLERANCE
        inner = zip(self._names, map(_distance, self._zeros, ours.inner, theirs.inner))
        differences = [Difference(name, distance, tolerance) for name, distance in inner]
        for info, *pair in zip(self._usual.outputs, ours.outputs, theirs.outputs):
            distance = _distance(info.quantization and info.quantization.zero_point, *pair)
            differences.append(
                Difference(
                    f"the output {info.name!r}", distance, tolerance * (_DRIFT if self._is_quantized else 1)
                )
            )
        return Comparison((ours.side, theirs.side), tuple(differences))


def _numbers(items: Sized) -> list[str]:
    return [*map(str, range(len(items)))]


def _distance(zero_point: Any, ours: Array, theirs: Array) -> float:
    """One step of a quantized tensor doesn't count, and the largest float32 stands for infinity, as in LiteRT."""
    if ours.shape != theirs.shape or ours.dtype == object:
        return 0 if np.array_equal(ours, theirs) else np.inf
    ours, theirs = (x.astype(np.result_type(x, np.float64)) for x in (ours, theirs))
    largest = np.finfo(np.float32).max
    usual = (np.abs(ours) < largest) & (np.abs(theirs) < largest)
    ends = [np.clip(x[~usual].real, -largest, largest) for x in (ours, theirs)]
    if not np.array_equal(ends[0], ends[1], equal_nan=True):
        return np.inf
    zero, step = (0, 0) if zero_point is None else (zero_point, 1)
    errors = (np.abs(ours[usual] - theirs[usual]) - step).clip(0)
    return float(np.linalg.norm(errors) / (np.linalg.norm((theirs - zero)[usual]) or 1))

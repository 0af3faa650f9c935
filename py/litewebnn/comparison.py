"""Finds the first node where two ways of running a model part."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.backends import AUTOMATIC, FALLBACK, TITLES
from litewebnn.backends.protocol import DeviceKind, Layout
from litewebnn.errors import ArgumentError, BackendError
from litewebnn.graph import Array, Graph, Node, Operand
from litewebnn.io.inputs import collect
from litewebnn.loading import load
from litewebnn.model import Model
from litewebnn.runtime.program import Program
from litewebnn.runtime.report import Report
from litewebnn.runtime.settings import Choice
from litewebnn.source import InnerTensors, Source

RUNTIMES = {"litert": "ai-edge-litert", "onnxruntime": "onnxruntime"}
"""The formats' own, each with its package."""
PEERS = (*TITLES, *RUNTIMES)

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
    backend: Choice = "auto",
    against: str | None = None,
    tolerance: float | None = None,
    signature: str | None = None,
    device: DeviceKind | None = None,
    layout: Layout = "preferred",
) -> Comparison:
    """Run a model on `backend` and on a peer, and compare each node's result and then the outputs.

    Each node is fed the peer's own operands, so that one is not blamed for the rounding of those before it.
    The peer is by default "litert", or "onnxruntime" for an ONNX file, where that is installed, and else "numpy".
    `tolerance` is by default 0.002, or 0.1 for a model with quantized tensors. `signature`, `device` and `layout` are
    as for `Model.compile`.
    """
    (backend, against), program = chosen_sides(model, backend, against), model.program(signature)
    arrays = collect(program.inputs, inputs)
    probe = Probe(model.to_bytes() if against == "litert" else model, signature, device, layout)
    theirs = probe.observe_oracle(arrays) if against in RUNTIMES else await probe.observe(arrays, against)
    return probe.compare(await probe.observe(arrays, backend, theirs.inner), theirs, tolerance)


def own_runtime(model: Model) -> str:
    return (model.source or Source).runtime


def chosen_sides(model: Model, backend: Choice, against: str | None) -> tuple[Choice, str]:
    """Against a backend, "auto" has no rule of cost, which might put both sides in one place."""
    installed = [name for name, package in RUNTIMES.items() if find_spec(package.replace("-", "_"))]
    if against not in (None, *PEERS):
        raise ArgumentError(f"against must be one of {', '.join(PEERS)}, not {against!r}")
    if against == "onnxruntime" != own_runtime(model):
        raise ArgumentError("onnxruntime can be the peer only of a model from an ONNX file")
    if against in RUNTIMES and against not in installed:
        raise BackendError(f"{against} is not installed here: pip install {RUNTIMES[against]}")
    against = against or (own_runtime(model) if own_runtime(model) in installed else FALLBACK[0].name)
    return AUTOMATIC if backend == "auto" and against not in RUNTIMES else backend, against


def leader(report: Report) -> str:
    """The title of the first backend that ran anything. A side goes by it."""
    return next((TITLES[name] for name, count in report.nodes.items() if count), FALLBACK[0].title)


class _NodeResults(InnerTensors):
    """The results of a graph's nodes, for a model with no operators of a file's own."""

    def __init__(self, program: Program):
        nodes = [node for node in program.graph.nodes if not node.is_constant]
        self.program, self._results = program, [y for node in nodes for y in node.outputs]
        self.names = [f"node {i}, {node}" for i, node in enumerate(nodes) for _ in node.outputs]
        self.zero_points = [None] * len(self._results)
        self.is_quantized = any("quantize" in node.op.name for node in program.graph.nodes)

    def twin(self, inputs: Sequence[Array], fed: Sequence[Array]) -> Program:
        ports, results = {y: Operand(*y.type) for y, _ in zip(self._results, fed)}, self._results
        if ports:
            nodes = dict.fromkeys(y.node for y in results if y.node)
            results = [
                y
                for node in nodes
                for y in Node(node.op, node.mapped(lambda x: ports.get(x, x)), node.types).outputs
            ]
        graph = Graph([*self.program.graph.inputs, *ports.values()], results)
        return Program.of(graph, _numbers(graph.inputs), _numbers(results))


class Probe:
    """A model to run with every node's result kept.

    That stops neighbours from being fused, so the outputs are compared from a usual run.
    """

    def __init__(
        self,
        model: Model | bytes,
        signature: str | None = None,
        device: DeviceKind | None = None,
        layout: Layout = "preferred",
    ):
        model = model if isinstance(model, Model) else load(model)
        own = model.source and model.source.inner_tensors(signature)
        self._inner, self._device, self._layout = (
            own or _NodeResults(model.program(signature)),
            device,
            layout,
        )

    async def observe(self, arrays: Sequence[Array], backend: Choice, fed: Sequence[Array] = ()) -> Observed:
        """Run the model, and keep each node's result.

        If `fed` has a peer's result for each node, the nodes read those in the place of their own.
        """
        runs, reports = [], []
        for program, inputs in (
            (self._inner.program, arrays),
            (self._inner.twin(arrays, fed), [*arrays, *fed]),
        ):
            async with await Model(program).compile(
                backend, device=self._device, layout=self._layout
            ) as session:
                runs.append([*(await session.run(*inputs)).values()])
            reports.append(session.report)
        return Observed(leader(Report.total(reports)), *runs)

    def observe_oracle(self, arrays: Sequence[Array]) -> Observed:
        return Observed(*self._inner.in_oracle(arrays))

    def compare(self, ours: Observed, theirs: Observed, tolerance: float | None = None) -> Comparison:
        if ours.side == theirs.side:
            raise BackendError(
                f"both sides ran on {ours.side}, so there is nothing to compare; see litewebnn doctor"
            )
        if tolerance is None:
            tolerance = _QUANTIZED_TOLERANCE if self._inner.is_quantized else _FLOAT_TOLERANCE
        inner = zip(self._inner.names, map(_distance, self._inner.zero_points, ours.inner, theirs.inner))
        differences = [Difference(name, distance, tolerance) for name, distance in inner]
        for info, *pair in zip(self._inner.program.outputs, ours.outputs, theirs.outputs):
            distance = _distance(info.quantization and info.quantization.zero_point, *pair)
            differences.append(
                Difference(
                    f"the output {info.name!r}",
                    distance,
                    tolerance * (_DRIFT if self._inner.is_quantized else 1),
                )
            )
        return Comparison((ours.side, theirs.side), tuple(differences))


def _numbers(items: Sized) -> list[str]:
    return [*map(str, range(len(items)))]


def _distance(zero_point: Any, ours: Array, theirs: Array) -> float:
    """The distance between two results.

    One step of a quantized tensor doesn't count, and the largest float32 stands for infinity, as in LiteRT.
    """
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

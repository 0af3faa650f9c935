"""How an export's engines get their weights. Each widens or packs the sources, by a plan that runs once."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from litewebnn import ops
from litewebnn.backends import FALLBACK, WEBGPU, WEBNN
from litewebnn.backends.plan import descriptor, recipe
from litewebnn.backends.protocol import Backend, Options
from litewebnn.export.sources import Sources, narrowed
from litewebnn.graph import Graph, Operand
from litewebnn.graph.rewrite import substituted
from litewebnn.passes.sealing import sealed
from litewebnn.passes.weights import largest_source, preparation, sources_of

KERNELS = FALLBACK[0]
ENGINES = {WEBNN: "webnn", WEBGPU: "webgpu", KERNELS: "wasm"}

_BYTES_AT_ONCE = 64 << 20
_WORTH_A_RECIPE = 64
"""A weight of fewer bytes than this, or one that so many times its bytes go into, is stored as it is."""
_copy = sealed(ops.identity, folds=False)


class Weights:
    def __init__(self, targets: Mapping[Backend, Any], sources: Sources):
        self._targets, self._sources = targets, sources
        self._numbers: dict[Hashable, int] = {}
        self._wanted: list[tuple[Backend, Operand]] = []
        self._narrow: dict[Hashable, Operand] = {}
        self.used: set[int] = set()

    def number(self, backend: Backend, weight: Operand) -> int:
        number = self._numbers.setdefault((backend, recipe(weight)), len(self._wanted))
        self._wanted[number : number + 1] = [(backend, weight)]
        return number

    def stored(self, x: Operand) -> dict[str, Any]:
        self.used.add(number := self._sources.number(x.evaluate()))
        return descriptor(x.type) | {"source": number}

    def data(self) -> dict[str, Any]:
        """`weights` has those that need no plan, and `preparations` make the others."""
        weights: list[dict[str, Any] | None] = []
        recipes: dict[Backend, dict[int, Operand]] = {backend: {} for backend in self._targets}
        for number, (backend, weight) in enumerate(self._wanted):
            weight = self._of_narrow_sources(weight)
            weights.append(self._plain(backend, weight))
            if not weights[-1]:
                recipes[backend][number] = weight
        preparations = []
        for backend, own in recipes.items():
            for batch in _batches(own):
                if not self._lowered(backend, [*batch.values()]):
                    refused = [number for number, x in batch.items() if not self._lowered(backend, [x])] or [
                        *batch
                    ]
                    for number in refused:
                        weights[number] = self._as_it_is(batch.pop(number))
                preparations += [self._preparation(backend, batch)] if batch else []
        return {"weights": weights, "preparations": preparations}

    def _of_narrow_sources(self, weight: Operand) -> Operand:
        def narrow(leaf: Operand) -> Operand:
            if (key := recipe(leaf)) not in self._narrow:
                self._narrow[key] = narrowed(leaf.evaluate())
            return self._narrow[key]

        return substituted(Graph([], [weight]), {leaf: narrow(leaf) for leaf in sources_of(weight)})[0]

    def _as_it_is(self, weight: Operand) -> dict[str, Any]:
        return self.stored(weight) | {"as": weight.dtype.name}

    def _plain(self, backend: Backend, weight: Operand) -> dict[str, Any] | None:
        """A weight as a stored array, if it needs no plan. Wherever there is WebNN, JavaScript can widen float16."""
        inner = weight
        while node := inner.made_by(ops.reshape):
            inner = node.input
        if (
            backend is WEBNN
            and (cast := inner.made_by(ops.cast))
            and cast.input.dtype == "float16"
            and not cast.input.node
        ):
            return self.stored(cast.input) | {"as": weight.dtype.name}
        is_small = weight.nbytes < max(_WORTH_A_RECIPE, largest_source(weight).nbytes // _WORTH_A_RECIPE)
        return self._as_it_is(weight) if is_small or not inner.node else None

    def _lowered(self, backend: Backend, weights: Sequence[Operand]) -> tuple[Graph, list[Operand]] | None:
        """The graph that makes them, and the sources that are its inputs, if the backend can run all of it."""
        graph, sources = preparation(weights)
        lowered, left = backend.lower(graph, self._targets[backend], Options())
        if backend is WEBNN:  # its outputs must be distinct results
            outputs = lowered.outputs
            lowered = Graph(
                lowered.inputs,
                [y if y.node and y not in outputs[:i] else _copy(y) for i, y in enumerate(outputs)],
            )
        return None if left else (lowered, sources)

    def _preparation(self, backend: Backend, batch: Mapping[int, Operand]) -> dict[str, Any]:
        found = self._lowered(backend, [*batch.values()])
        assert found
        plan = backend.plan(found[0], self._targets[backend])
        ends = {"takes": [*map(self.stored, found[1])], "gives": [*batch]}
        return {
            "engine": ENGINES[backend],
            "constants": [*map(self.stored, plan.weights)],
            **ends,
            **plan.data(),
        }


def _batches(weights: Mapping[int, Operand]) -> Iterator[dict[int, Operand]]:
    """The weights in groups for one plan each. They are bounded, since a plan holds its sources beside its results."""
    batch, size = dict[int, Operand](), 0
    for number, weight in weights.items():
        if batch and size + weight.nbytes > _BYTES_AT_ONCE:
            yield batch
            batch, size = {}, 0
        batch[number], size = weight, size + weight.nbytes
    yield batch

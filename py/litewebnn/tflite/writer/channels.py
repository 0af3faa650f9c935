"""Estimates from the weights alone how large each channel of a tensor is, and how much the answers rest on it.

A saved model comes with no data, but its weights were fitted to some. A channel is a place on the last axis, and
channels are taken to vary independently. Only the ratios between the channels of one tensor mean anything.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from litewebnn.graph import Array, Graph, Node, Operand
from litewebnn.tflite.writer.layers import Layer

_SUMS, _PRODUCTS = {"ADD", "SUB"}, {"MUL", "DIV"}
_PROPORTIONAL = {
    *"RELU RELU6 LEAKY_RELU PRELU ELU GELU HARD_SWISH ABS NEG MAXIMUM MINIMUM".split(),
    *"MAX_POOL_2D AVERAGE_POOL_2D MEAN SUM REDUCE_MAX RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR".split(),
    *"RESHAPE PAD PADV2 MIRROR_PAD SLICE STRIDED_SLICE".split(),
}
"""Where these keep the number of channels, each channel of the result is about as large as that of the input."""
_BOUNDED = {"LOGISTIC", "TANH", "SOFTMAX"}
CHANCE = 1e-4
"""Weights that would be so small by chance no more often than this are taken to be small for a reason."""


class Channels:
    """The estimates for a graph of builtins, whose `layers` are given by node."""

    def __init__(self, graph: Graph, layers: Mapping[Node, Layer]):
        self._layers = layers
        self._variances: dict[Operand, Array] = {}
        """A tensor that has none, such as an input of the model, may have channels of any sizes."""
        for node in graph.nodes:
            if (variances := self._forward(node)) is not None:
                self._variances[node.output] = variances
        self._shares: dict[Operand, Array] = {}
        """Where a tensor has none, as an output of the model, each of its channels counts alike."""
        self._hidden: set[Operand] = set()
        """The tensors that lead to a layer."""
        self._factors: dict[Operand, Array] = {}
        """The constants by which a tensor's channels are multiplied next."""
        self._later_offsets: dict[Operand, float] = defaultdict(float)
        self._logits = {node.input for node in graph.nodes if node["kind"] == "SOFTMAX"}
        for node in reversed(graph.nodes):
            self._backward(node)

    def is_unknown(self, x: Operand) -> bool:
        """Whether earlier layers tell nothing of how large its channels are."""
        return x.dtype.kind == "f" and x not in self._variances

    def input_variances(self, layer: Layer, squares: Array) -> Array:
        """The variance of each input channel, as [groups, 1, channels], given the squares of the weights."""
        groups, _, channels = squares.shape
        if layer.input in self._variances:
            return self._variances[layer.input].reshape(groups, 1, channels)
        # Weights that are far smaller than their neighbours are for a feature that is as much larger. A few
        # weights may also be small by chance, so the fewer a channel has, the further below the rest they must be.
        columns = squares.sum(1, keepdims=True)
        count = layer.weights.size // columns.size
        ranks = np.searchsorted(np.sort(columns[columns > 0]), columns, "right")
        by_chance = columns.max() * (CHANCE * ranks / columns.size) ** (2 / count)
        variances = np.where(columns < by_chance, ratio(columns.max(), columns), 1)
        return ratio(variances, (squares * variances).sum(2).mean())

    def shares(self, x: Operand) -> Array:
        """How much of what follows rests on each channel. They sum to 1."""
        return _normalized(self._shares.get(x, np.ones(_count(x))))

    def offsets(self, layer: Layer) -> Array:
        """The largest constant that is added to each unit, or to a hidden tensor after it.

        Trained layers work on values of about 1, so a much larger offset is there to cancel a mean of that size.
        """
        y = layer.node.output
        variances = self._variances.get(y, np.ones(1))
        spreads = np.sqrt(
            np.maximum(1, ratio(variances, np.median(variances)))
        )  # some units work on larger values
        return np.asarray(np.maximum(self._offsets(layer.node) / spreads, self._later_offsets[y]))

    def _forward(self, node: Node) -> Array | None:
        kind, count = node["kind"], _count(node.output)
        if layer := self._layers.get(node):
            squares = layer.squares(layer.weights.evaluate())
            if self.is_unknown(layer.input) and len(squares) > 1:  # each group passes on its own unknown size
                return None
            units = (squares * self.input_variances(layer, squares)).sum(2).ravel()
            return units if units.size == count else None
        if kind in _BOUNDED:
            return np.ones(count)
        if kind == "PAD" and node.input in self._variances:
            return np.pad(self._variances[node.input], node.inputs[1].evaluate()[-1])
        is_joined = kind == "CONCATENATION" and sum(map(_count, node.inputs)) == count
        sources = node.inputs if is_joined else _sources(node)
        if not sources or any(self.is_unknown(x) and not x.is_constant for x in sources):
            return None
        parts = [self._variances.get(x, np.zeros(_count(x))) for x in sources]
        if is_joined:
            return np.concatenate(parts)
        if kind not in _PRODUCTS:
            return np.asarray(np.sum(parts, 0))
        if (factor := _factor(node)) is not None:
            return np.asarray(parts[0] * factor**2)
        return _normalized(np.prod(parts if kind == "MUL" else parts[:1], 0)) * count  # a gate or a norm

    def _backward(self, node: Node) -> None:
        y, layer = node.output, self._layers.get(node)
        is_hidden = y in self._hidden
        offset, own = self._later_offsets[y], self._offsets(node)
        if (
            is_hidden and own.any()
        ):  # a few outliers, or the zeros of dead units, say nothing of earlier layers
            offset = max(offset, float(np.quantile(own[own > 0], 0.75)))
        for x in _varying(node):
            self._later_offsets[x] = max(self._later_offsets[x], offset)
            if (factor := _factor(node)) is not None:
                self._factors[x] = factor * self._factors.get(y, 1)
            if layer or is_hidden:
                self._hidden.add(x)
            if x in self._variances and x in self._hidden:
                self._shares[x] = self._shares.get(x, 0) + _normalized(self._shares_in(node, x))

    def _shares_in(self, node: Node, x: Operand) -> Array:
        """How much of what follows a node rests on each channel of its input `x`."""
        y, variances, layer = node.output, self._variances[x], self._layers.get(node)
        if layer and x is layer.input and not layer.is_embedding:
            squares = layer.squares(layer.weights.evaluate())
            gains = ratio(self.shares(y), self._variances[y]).reshape(*squares.shape[:2], 1)
            return np.asarray((gains * squares).sum(1).ravel() * variances)
        if x not in _sources(node) or y not in self._variances:
            return variances if node["kind"] in _BOUNDED or _count(y) == 1 else np.ones(_count(x))
        return self.shares(y) * (ratio(variances, self._variances[y]) if node["kind"] in _SUMS else 1)

    def _offsets(self, node: Node) -> Array:
        """The size of the constant that a node adds to each channel, once it is scaled. A mask isn't one."""
        y, layer = node.output, self._layers.get(node)
        added = [layer.bias] if layer else node.inputs if node["kind"] in _SUMS else []
        values = next((values for x in added if x and (values := _by_channel(x)) is not None), None)
        if values is None or y in self._logits:
            return np.zeros(1)
        return np.asarray(values * self._factors.get(y, 1))


def _count(x: Operand) -> int:
    return x.shape[-1] if x.rank else 1


def _varying(node: Node) -> list[Operand]:
    return [x for x in node.inputs if not x.is_constant and x.dtype.kind == "f"]


def _sources(node: Node) -> list[Operand]:
    """The inputs whose channels go one for one into those of a node's result."""
    if node["kind"] not in _SUMS | _PRODUCTS | _PROPORTIONAL:
        return []
    return [x for x in _varying(node) if _count(x) == _count(node.output)]


def _by_channel(x: Operand) -> Array | None:
    """The sizes of a finite vector, one for each channel. One along another axis gets a single, typical size."""
    if x.data is None or x.size != max(x.shape, default=1) or not np.isfinite(x.data).all():
        return None
    sizes = np.abs(x.data.ravel(), dtype=np.float64)
    return sizes if x.size == _count(x) else np.median(sizes, keepdims=True)


def _factor(node: Node) -> Array | None:
    """The constants by which a node multiplies each channel, if that is what it does."""
    if node["kind"] not in _PRODUCTS or not _sources(node):
        return None
    first, second = map(_by_channel, node.inputs)
    if node["kind"] == "DIV":
        return None if second is None else ratio(1, second)
    return second if first is None else first


def ratio(a: Array | float, b: Array | float) -> Array:
    """a / b, but 0 where b is 0."""
    return np.asarray(a / np.where(np.equal(b, 0), np.inf, b))


def _normalized(values: Array) -> Array:
    return ratio(values, values.sum())

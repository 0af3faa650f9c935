"""One view of all the builtins that have weights: units that each sum some channels of an input."""

from dataclasses import dataclass

import numpy as np

from litewebnn.graph import Array, Node, Operand

_WEIGHTS = {
    "CONV_2D": (1, 0),
    "DEPTHWISE_CONV_2D": (1, 3),
    "TRANSPOSE_CONV": (1, 0),
    "FULLY_CONNECTED": (1, 0),
    "BATCH_MATMUL": (1, -1),
    "GATHER": (0, 0),
}
"""Which input of each has the weights, and which axis of those gets an int8 scale for each place."""


@dataclass(frozen=True)
class Layer:
    """A builtin with constant, finite float32 weights. An embedding counts as a dense layer of one-hot inputs."""

    node: Node
    place: int
    """Which of the node's inputs has the weights."""
    scale_axis: int

    @staticmethod
    def of(node: Node) -> "Layer | None":
        if node["kind"] not in _WEIGHTS:
            return None
        place, axis = _WEIGHTS[node["kind"]]
        x = node.inputs[place]
        if x.data is None or x.dtype != np.float32 or not np.isfinite(x.data).all():
            return None
        return Layer(node, place, axis % x.rank)

    @property
    def weights(self) -> Operand:
        return self.node.inputs[self.place]

    @property
    def is_embedding(self) -> bool:
        return bool(self.node["kind"] == "GATHER")

    @property
    def input(self) -> Operand:
        return self.node.inputs[{"GATHER": 1, "TRANSPOSE_CONV": 2}.get(self.node["kind"], 0)]

    @property
    def bias(self) -> Operand | None:
        return self.node.inputs[-1] if len(self.node.inputs) > 2 else None

    def arranged(self, values: Array) -> Array:
        """An array of the weights' shape, as [groups, units of a group, taps, input channels of a group]."""
        kind = self.node["kind"]
        if self.is_embedding:
            rows = np.moveaxis(values, self.node["axis"], 0)
            return rows.reshape(len(rows), -1).T[None, :, None]
        by_unit = np.moveaxis(values, self.scale_axis, 0)
        channels = 1 if kind == "DEPTHWISE_CONV_2D" else by_unit.shape[-1]
        groups = self.input.shape[-1] // channels
        return by_unit.reshape(groups, len(by_unit) // groups, -1, channels)

    def squares(self, values: Array) -> Array:
        """The squares of such an array, summed over the taps. They are float64, in which none underflows."""
        arranged = self.arranged(values)
        return np.asarray(np.einsum("guti,guti->gui", arranged, arranged, dtype=np.float64))

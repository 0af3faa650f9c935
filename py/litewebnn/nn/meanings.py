"""Carries what a file says of its inputs and outputs through the operations that a trace puts around it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from litewebnn import ops
from litewebnn.autograd.tracing import Trace
from litewebnn.graph import Node, Operand
from litewebnn.io.labels import without_labels
from litewebnn.io.normalization import Normalization
from litewebnn.model import Model

_ARITHMETIC = (ops.add, ops.sub, ops.mul, ops.div)
_KEEP_PIXELS = (ops.transpose, ops.resample2d, ops.slice, ops.expand)
_KEEP_CLASSES = (ops.softmax, ops.sigmoid, ops.exp, ops.log, ops.clamp)


Labels = tuple[str, ...]


@dataclass(frozen=True)
class Meanings:
    """What a loaded model's file says of its inputs and of some of its tensors, and what else is packed in it."""

    normalizations: Sequence[Normalization | None]
    labels: Sequence[Labels | None]
    files: Mapping[str, bytes]

    @classmethod
    def of(cls, model: Model, tensors: Sequence[Operand]) -> "Meanings":
        known = {y: info.labels for y, info in zip(model.graph.outputs, model.outputs) if info.labels}
        files = without_labels(model.files, known.values())
        return cls([info.normalization for info in model.inputs], [labels(y, known) for y in tensors], files)

    def note(self, trace: Trace, inputs: Sequence[Operand], tensors: Sequence[Operand]) -> None:
        trace.normalizations += ((x, wanted) for x, wanted in zip(inputs, self.normalizations) if wanted)
        trace.labels |= {y: names for y, names in zip(tensors, self.labels) if names}
        trace.files |= self.files


def normalization(input: Operand, fed: Sequence[tuple[Operand, Normalization]]) -> Normalization | None:
    """What `input` must have for the loaded models that it is `fed` to to get theirs, unless they disagree."""
    found = {_undone(x, wanted, input) for x, wanted in fed} - {None}
    return found.pop() if len(found) == 1 else None


def _undone(x: Operand, wanted: Normalization, input: Operand) -> Normalization | None:
    mean, std = map(np.array, wanted)
    while x.node:
        node, x = x.node, x.node.input
        if _is_copy(node) or node.op in _KEEP_PIXELS:
            continue
        if node.op not in _ARITHMETIC:
            return None
        x, number = node.inputs[::-1] if x.is_constant and node.op in (ops.add, ops.mul) else node.inputs
        sizes = {number.size, mean.size, std.size} - {1}
        if (
            not number.is_constant or len(sizes) > 1 or not sizes <= {3, 4}
        ):  # one for all, or for each channel
            return None
        values = number.evaluate().ravel().astype(float)
        if node.op in (ops.add, ops.sub):
            mean = mean + std * (values if node.op is ops.add else -values)
        elif values.all():
            std = std * values if node.op is ops.mul else std / values
        else:
            return None
    if x is not input:
        return None
    return Normalization(
        *(tuple(part.astype(np.float32).tolist()) for part in np.broadcast_arrays(mean, std))
    )


def labels(output: Operand, known: Mapping[Operand, Labels]) -> Labels | None:
    """The labels of the `known` tensor that scores the same classes, as logits and their softmax do."""
    source = _scores_behind(output)
    return next((names for y, names in known.items() if _scores_behind(y) is source), None)


def _scores_behind(y: Operand) -> Operand:
    while y.node and (source := _rescored(y.node)):
        y = source
    return y


def _rescored(node: Node) -> Operand | None:
    """The operand whose scores the node just rescales or shifts, all of a row alike."""
    if _is_copy(node) or node.op in _KEEP_CLASSES:
        return node.input
    if node.op is ops.slice:  # some of the examples, with all of their scores
        return node.input if node.input.shape[-1:] == node.output.shape[-1:] else None
    if node.op not in _ARITHMETIC:
        return None
    rows = [x for x in node.inputs if x.shape[-1:] not in ((), (1,))]
    return rows[0] if len(rows) == 1 else None


def _is_copy(node: Node) -> bool:
    """Whether a node leaves its values as they are. Indexing makes a `reverse` even with no axes."""
    is_idle = node.op is ops.reverse and not node["axes"]
    return is_idle or node.op in (ops.cast, ops.detach, ops.identity, ops.reshape)

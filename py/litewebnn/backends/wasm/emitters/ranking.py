"""Emitters for operators that put things in order."""

import numpy as np

from litewebnn.backends.wasm.records import Suppression, Top
from litewebnn.backends.wasm.selection import ELEMENT, Step, Work, emits, rounded_up, type_of
from litewebnn.graph import Node
from litewebnn.passes.epilogues import Chain

_HEAP_STEP = 50 * ELEMENT


@emits("top_k", when=[lambda node: node.input.dtype in ("float32", "int32")])
def _top_k(node: Node, chain: Chain) -> Work:
    x, (values, places), size = node.input, node.outputs, node.input.shape[-1]
    record = Top(x, values, places, type_of(x), x.size // size, size, node["k"])
    return [Step("top_k", record, ELEMENT * x.size + _HEAP_STEP * values.size, scratch=8 * node["k"])]


@emits("suppress", when=[lambda node: node.input.dtype == np.float32])
def _suppress(node: Node, chain: Chain) -> Work:
    (boxes, scores, overlap, least, sigma), (places, kept, counts) = node.inputs, node.outputs
    size, most = scores.shape[-1], node["most"]
    record = Suppression(boxes, scores, overlap, least, sigma, places, kept, counts, counts.size, size, most)
    cost = 2 * ELEMENT * scores.size + _HEAP_STEP * places.size
    scratch = 16 * size + 20 * rounded_up(min(most, size), 4)
    return [Step("suppress", record, cost * (counts.size > 1), scratch)]

"""WGSL has no int64. Models mostly have it for indices, which these rules keep to 32 bits."""

import numpy as np

from litewebnn import ops
from litewebnn.graph import Node, Operand
from litewebnn.graph.rewrite import Replacement

_MOST = 2**31 - 1
_MOVES = (ops.reshape, ops.transpose, ops.slice, ops.expand, ops.tile, ops.reverse, ops.require)


def _is_long(x: Operand) -> bool:
    return x.dtype == np.int64


def _short(x: Operand) -> Operand | None:
    """The int32 of which a long was made."""
    cast = x.made_by(ops.cast) if _is_long(x) else None
    is_exact = cast and cast.input.dtype.kind in "iu" and np.can_cast(cast.input.dtype, np.int32)
    return ops.cast_to(cast.input, "int32") if cast and is_exact else None


def avoided(node: Node) -> Replacement:
    """Widen as late as possible, and not at all where the reader takes 32 bits too."""
    if node.is_constant:
        return None
    if node.op in (ops.arg_max, ops.arg_min) and _is_long(node.output):
        return ops.cast(node.again(output_data_type="int32"), "int64")
    if node.op is ops.cast and not _is_long(node.output) and (short := _short(node.input)):
        return ops.cast_to(short, node.output.dtype)
    if node.op in _MOVES and (short := _short(node.input)):
        return ops.cast(node.again(input=short), "int64")
    for name in "indices", "starts":
        if isinstance(node[name], Operand) and (short := _short(node[name])):
            return node.again(**{name: short})
    return None


def in_words(node: Node) -> Replacement:
    """Indices as int32, and casts between integers by way of a long's two words."""
    for name in "indices", "starts":
        if isinstance(node[name], Operand) and node[name].dtype != np.int32:
            return node.again(**{name: _nearest(node[name])})
    if node.op is not ops.cast or node.input.dtype.kind not in "iu" or node.output.dtype.kind not in "iu":
        return None
    x, y = node.input, node.output
    if _is_long(x) and y.dtype.itemsize < 8:
        return ops.cast_to(_words(x)[0], y.dtype)
    if _is_long(y) and x.dtype.itemsize < 8:
        low = ops.cast_to(x, "int32")
        high = _sign_word(low) if x.dtype.kind == "i" else ops.expand(low.like(0), low.shape)
        return ops.bitcast(ops.stack([low, high], x.rank), "int64")
    return None


def _words(x: Operand) -> list[Operand]:
    return [ops.reshape(word, x.shape) for word in ops.split(ops.bitcast(x, "int32"), 2, axis=x.rank)]


def _sign_word(low: Operand) -> Operand:
    return -ops.cast(ops.lesser(low, low.like(0)), "int32")


def _nearest(x: Operand) -> Operand:
    """An index that doesn't fit is out of range either way."""
    if x.is_constant or not _is_long(x):
        return ops.cast(ops.clamp(x, min_value=-_MOST, max_value=_MOST), "int32")
    low, high = _words(x)
    far = ops.where(ops.lesser(high, high.like(0)), low.like(-_MOST), low.like(_MOST))
    return ops.where(ops.equal(high, _sign_word(low)), low, far)

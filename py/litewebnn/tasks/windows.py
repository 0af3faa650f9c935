"""Windows over a sound's samples or a text's tokens, in graph operators. All numbers are int32."""

from litewebnn import ops
from litewebnn.graph import Operand


def count_of(length: Operand, size: Operand | int) -> Operand:
    """The fewest windows of that size that cover the length. It is at least 1."""
    return ops.max(length - 1, length.like(0)) / size + 1


def start_of(i: Operand, count: Operand, length: Operand, size: Operand | int) -> Operand:
    """Where window `i` starts. They are evenly spread, so none is a scrap, and the last ends with the length."""
    spare, steps = ops.max(length - size, length.like(0)), ops.max(count - 1, count.like(1))
    return (spare.cast("int64") * i.cast("int64") / steps.cast("int64")).cast("int32")

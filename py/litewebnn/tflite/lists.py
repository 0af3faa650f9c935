"""Finds where a loop writes an item of a list.

LiteRT's converter spells that as the part before the item, the item and the part after it, joined. Those parts have
another shape in each turn. As a write at an offset, it has the same.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Operand
from litewebnn.ops import pieces
from litewebnn.tflite.file import TfliteOperator, TfliteSubgraph

WRITE = "CONCATENATION of slices"


def with_writes(subgraph: TfliteSubgraph) -> Iterator[tuple[int, TfliteOperator]]:
    """Its operators with their numbers, and one of the kind `WRITE` in the place of the three for each write."""
    slices = {op.outputs[0]: op for op in subgraph.operators if op.kind == "SLICE" and op.outputs}
    uses = Counter([*subgraph.outputs, *(tensor for op in subgraph.operators for tensor in op.inputs)])
    changed: dict[int, TfliteOperator | None] = {}
    for op in subgraph.operators:
        if op.kind != "CONCATENATION" or len(op.inputs) != 3 or op.options.axis:
            continue
        head, item, tail = op.inputs
        if not (head in slices and tail in slices and item and uses[head] == uses[tail] == 1):
            continue
        (whole, *head_window), (same, *tail_window) = slices[head].inputs, slices[tail].inputs
        windows = [*filter(None, [*head_window, *tail_window])]
        is_plain = len({str(t.quantization) for t in (head, item, tail, *op.outputs)}) == 1
        if whole and whole is same and is_plain and len(windows) == 4 and windows[1].data is None:
            changed[id(slices[head])] = changed[id(slices[tail])] = None
            changed[id(op)] = op._replace(kind=WRITE, inputs=[whole, item, *windows])
    return ((i, own) for i, op in enumerate(subgraph.operators) if (own := changed.get(id(op), op)))


def written(operator: TfliteOperator, whole: Operand, item: Operand, *windows: Operand) -> Operand:
    """`windows` are the starts and the sizes of the part before the item, and those of the part after it."""
    zeros, (count, *sizes), (start, *starts), (rest, *rest_sizes) = (
        _entries(x) or [_Entry()] for x in windows
    )
    are_whole_rows = all(entry == _Entry() for entry in (*zeros, *starts)) and all(
        entry in (_Entry(plus=-1), _Entry(plus=size))
        for own in (sizes, rest_sizes)
        for entry, size in zip(own, whole.shape[1:])
    )
    fits = len(zeros) == whole.rank == item.rank > 0 and whole.shape[1:] == item.shape[1:]
    if not (count.base and are_whole_rows and fits and rest == _Entry(plus=-1)):
        raise ShapeError("its parts change their shapes")
    if start != _Entry(count.base, count.plus + item.shape[0]):
        raise ShapeError("its parts don't leave room for just the item")
    name = f"CONCATENATION {operator.outputs[0].name!r} writes at the index"
    index = ops.within(ops.reshape(count.base, [1]) + count.plus, 0, whole.shape[0] - item.shape[0], name)
    return ops.update_slice(whole, item, index * [1, *[0] * (whole.rank - 1)])


class _Entry(NamedTuple):
    """A number of a list: what `base` holds, if there is one, and so much more."""

    base: Operand | None = None
    plus: int = 0


def _entries(x: Operand) -> list[_Entry]:
    return [*map(_entry, pieces.entries(x))]


def _entry(number: int | Operand) -> _Entry:
    if isinstance(number, int):
        return _Entry(plus=number)
    if node := number.made_by(ops.add):
        (a,), (b,) = map(_entries, node.inputs)
        if not (a.base and b.base):
            return _Entry(a.base or b.base, a.plus + b.plus)
    return _Entry(number)

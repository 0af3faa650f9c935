"""Makes `loop` nodes of a file's loops and branches. A `ShapeError` says that their types don't stay the same."""

from collections.abc import Callable, Sequence
from typing import Any

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Graph, Operand, constant
from litewebnn.io.resident import zeros
from litewebnn.runtime.subgraph import Subgraph

Operands = dict[Any, Operand]
"""What an iteration may read or change: the variables by their keys, and other operands by numbers."""
Inline = Callable[[Subgraph, Sequence[Operand], Operands], list[Operand]]
"""Gives a subgraph's outputs for its inputs, and updates the variables."""


def repeat(
    subgraphs: Sequence[Subgraph], inputs: Sequence[Operand], variables: Operands, inline: Inline
) -> list[Operand]:
    """The condition is traced twice, before the loop and at the end of its body, so that an iteration is one graph."""
    (condition, body), places = subgraphs, range(len(inputs))
    known = {i: x for i, x in enumerate(inputs) if x.is_constant and body.inputs[i] is body.outputs[i]}
    starts = _flag(inline(condition, inputs, variables))
    first = variables | {i: inputs[i] for i in places if i not in known}
    before = _placeholders(first)
    after = {key: before[key] for key in variables}
    following = inline(body, [known.get(i) or before[i] for i in places], after)
    goes_on = _flag(inline(condition, following, after))
    last = _loop(starts, first, before, goes_on, after | {i: following[i] for i in places if i not in known})
    variables.update({key: last[key] for key in variables})
    return [known.get(i) or last[i] for i in places]


def choose(
    sides: Sequence[Subgraph], inputs: Sequence[Operand], variables: Operands, inline: Inline
) -> list[Operand]:
    """Each side is a loop of one iteration or of none, so the other side's checks and work are left out."""
    taken, arguments = _flag(inputs[:1]), dict(enumerate(inputs[1:], 1))
    operands = variables | {-i: x for i, x in arguments.items() if not x.is_constant}
    for flag, side in zip((taken, ops.logical_not(taken)), sides):
        before = _placeholders(operands)
        after = {key: before[key] for key in variables}
        results = dict(enumerate(inline(side, [before.get(-i, x) for i, x in arguments.items()], after)))
        blanks = {i: constant(zeros(y.type)) for i, y in results.items() if i not in operands}
        before |= _placeholders(blanks)
        operands = _loop(flag, operands | blanks, before, constant(0, "uint8"), before | after | results)
    variables.update({key: operands[key] for key in variables})
    return [operands[i] for i in results]


def _flag(results: Sequence[Operand]) -> Operand:
    if results[0].size != 1 or results[0].dtype != "uint8":
        raise ShapeError("a condition must be one bool")
    return ops.reshape_to(results[0], [])


def _placeholders(operands: Operands) -> Operands:
    return {key: Operand(*x.type) for key, x in operands.items()}


def _loop(starts: Operand, first: Operands, before: Operands, goes_on: Operand, after: Operands) -> Operands:
    """What `first` has become after all the iterations, each of which makes `after` and `goes_on` of `before`."""
    if after.keys() != before.keys():
        raise ShapeError("an iteration assigns variables that had no value before it")
    # A loop that changes nothing has no end, and needs results so that it isn't dropped as idle.
    changing = [key for key in before if after[key] is not before[key]] or [*before]
    outputs = [goes_on, *(after[key] for key in changing)]
    read = Graph([], outputs).uses()
    fixed = [key for key, x in before.items() if x in read and key not in changing]
    body = Graph([Operand(*starts.type), *(before[key] for key in (*changing, *fixed))], outputs)
    _, *last = ops.loop([starts, *(first[key] for key in changing)], [first[key] for key in fixed], body)
    return first | dict(zip(changing, last))

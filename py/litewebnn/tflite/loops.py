"""Makes graph loops of WHILE, and of an IF inside one. `ShapeError` says that their types don't stay the same."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Graph, Operand, constant
from litewebnn.tflite.converters.pieces import filled
from litewebnn.tflite.file import Key, Subgraph

Variables = dict[Key, Operand]
Inline = Callable[[Subgraph, Sequence[Operand], Variables], list[Operand]]
"""Gives a subgraph's outputs, and updates the variables."""

Values = dict[Any, Operand]
"""What a turn may read or change: the variables, and operands under numbers."""


def repeat(
    subgraphs: Sequence[Subgraph], inputs: Sequence[Operand], variables: Variables, inline: Inline
) -> list[Operand]:
    """The condition is traced twice, before the loop and at the end of its body, so that a turn is one graph."""
    condition, body = subgraphs
    if not len(inputs) == len(body.inputs) == len(body.outputs):
        raise ShapeError("its body doesn't take and give its inputs")
    known = {i: x for i, x in enumerate(inputs) if x.is_constant and body.inputs[i] is body.outputs[i]}

    def turn(values: Values) -> tuple[Operand, Values]:
        own = {key: values[key] for key in variables}
        following = inline(body, [known.get(i) or values[i] for i in range(len(inputs))], own)
        goes_on = _flag(inline(condition, following, own))
        return goes_on, own | {i: x for i, x in enumerate(following) if i not in known}

    starts = _flag(inline(condition, inputs, variables))
    last = _while(starts, variables | {i: x for i, x in enumerate(inputs) if i not in known}, turn)
    variables.update({key: last[key] for key in variables})
    return [known.get(i) or last[i] for i in range(len(inputs))]


def choose(
    branches: Sequence[Subgraph], inputs: Sequence[Operand], variables: Variables, inline: Inline
) -> list[Operand]:
    """Each branch is a loop of one turn or of none, so the other's checks and work are left out."""
    taken, arguments = _flag(inputs[:1]), inputs[1:]
    blanks = [filled(x.shape, 0, x.dtype) for x in inline(branches[0], arguments, dict(variables))]
    values: Values = variables | dict(enumerate(blanks))
    values |= {-1 - i: x for i, x in enumerate(arguments) if not x.is_constant}

    def turn_of(branch: Subgraph) -> Callable[[Values], tuple[Operand, Values]]:
        def turn(values: Values) -> tuple[Operand, Values]:
            own = {key: values[key] for key in variables}
            results = inline(branch, [values.get(-1 - i, x) for i, x in enumerate(arguments)], own)
            return constant(0, "uint8"), values | own | dict(enumerate(results))

        return turn

    for flag, branch in zip((taken, ops.logical_not(taken)), branches):
        values = _while(flag, values, turn_of(branch))
    variables.update({key: values[key] for key in variables})
    return [values[i] for i in range(len(blanks))]


def _flag(results: Sequence[Operand]) -> Operand:
    if not results or results[0].size != 1 or results[0].dtype != "uint8":
        raise ShapeError("a condition must be one bool")
    return ops.reshape_to(results[0], [])


def _while(
    starts: Operand, values: Mapping[Hashable, Operand], turn: Callable[[Values], tuple[Operand, Values]]
) -> Values:
    """The values after all the turns. Only those that a turn changes are the loop's state."""
    before = {key: Operand(*x.type) for key, x in values.items()}
    goes_on, after = turn(dict(before))
    if after.keys() != before.keys():
        raise ShapeError("a turn makes values that weren't there before it")
    # A loop that changes nothing has no end, and needs results so that it isn't dropped as idle.
    moving = [key for key in before if after[key] is not before[key]] or [*before]
    outputs = [goes_on, *(after[key] for key in moving)]
    read = Graph([], outputs).uses()
    fixed = [key for key, x in before.items() if x in read and key not in moving]
    body = Graph([Operand(*starts.type), *(before[key] for key in (*moving, *fixed))], outputs)
    _, *last = ops.loop([starts, *(values[key] for key in moving)], [values[key] for key in fixed], body)
    return {**values, **dict(zip(moving, last))}

"""The form of an answer: where each part of it stands among a graph's outputs.

A task describes its answer in plain dicts, with operands in the places of values. `flattened` makes JSON of that, and
`filled` reads a run's outputs by it. `webnn_bridge/tasks/forms.js` reads them in the same way.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import compress
from operator import getitem
from typing import Any, NamedTuple

from litewebnn.graph import Array, Operand

Form = list[Any]
"""A tag and its arguments."""


class Rows(NamedTuple):
    """A list, with an `item` for each row in which `used` is not 0. The operands in `item` have those rows too."""

    used: Operand
    item: Any


class Chosen(NamedTuple):
    """A list of those `items` for which `used` is not 0. They are numbers, or tuples of numbers."""

    used: Operand
    items: Sequence[Any]


class Name(NamedTuple):
    """The name that has this number. A number beyond the names is spelled out."""

    number: Operand
    names: Sequence[str]


class Named(NamedTuple):
    """A dict from each name to its number along the last axis of `values`."""

    values: Operand
    names: Sequence[str]


class Made(NamedTuple):
    """What the call's medium has under this name once the graph has run, such as a mask that the graph painted.

    In `Rows`, the medium has one for each row. `after` is a result of the call that makes it, if nothing else in
    the answer depends on that call.
    """

    name: str
    after: Operand | None = None


class AsTensor(NamedTuple):
    """An operand that an export gives as a typed array with its shape, and not as nested lists."""

    operand: Operand


class Kept(NamedTuple):
    """A whole answer that may stay in the kernels' memory, as a resident tensor. No export has one."""

    operand: Operand


def flattened(answer: Any, outputs: list[Operand]) -> Form:
    """The form of an answer. Its operands are added to `outputs`."""

    def place(operand: Operand) -> int:
        if operand not in outputs:
            outputs.append(operand)
        return outputs.index(operand)

    match answer:
        case Operand():
            return ["value", place(answer)]
        case AsTensor(operand):
            return ["tensor", place(operand)]
        case Kept(operand):
            return ["kept", place(operand)]
        case Rows(used, item):
            return ["rows", place(used), flattened(item, outputs)]
        case Chosen(used, items):
            return ["chosen", place(used), items]
        case Name(number, names):
            return ["name", place(number), names]
        case Named(values, names):
            return ["named", place(values), names]
        case Made(name, after):
            if after:
                place(after)
            return ["made", name]
        case Mapping():
            return ["fields", {key: flattened(value, outputs) for key, value in answer.items()}]
    return ["constant", answer]


def kept_outputs(form: Form) -> list[int]:
    tag, *arguments = form
    return arguments if tag == "kept" else []


def filled(form: Form, outputs: Sequence[Array], medium: Any, row: tuple[int, ...] = ()) -> Any:
    """The answer. A value is a number, or an array if it has axes left."""
    match form:
        case ["value" | "tensor", place]:
            value = outputs[place][row]
            return value.copy() if value.ndim else value.item()
        case ["rows", place, item]:
            used = outputs[place][row].nonzero()[0].tolist()
            return [filled(item, outputs, medium, (*row, i)) for i in used]
        case ["chosen", place, items]:
            return [*compress(items, outputs[place][row].tolist())]
        case ["name", place, names]:
            number = int(outputs[place][row])
            return names[number] if 0 <= number < len(names) else str(number)
        case ["named", place, names]:
            return dict(zip(names, outputs[place][row].tolist()))
        case ["kept", place]:
            return outputs[place]
        case ["made", name]:
            return reduce(getitem, row, getattr(medium, name))
        case ["fields", fields]:
            return {key: filled(value, outputs, medium, row) for key, value in fields.items()}
    return form[1]

"""`carry`: a transform that makes a variable of an output and the input that takes it in the next run."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from litewebnn.errors import ArgumentError, DTypeError, ShapeError
from litewebnn.graph import Array, TensorType
from litewebnn.io.resident import zeros
from litewebnn.io.tensors import TensorInfo, fits
from litewebnn.runtime.program import Program
from litewebnn.runtime.rewiring import Rewired


class Carried(NamedTuple):
    """The key of a carried variable. Programs that share a state share it by its input's name."""

    name: str


def carrying(program: Program, carry: Mapping[str, str]) -> Program:
    """The program without the outputs that are keys of `carry`, and without the inputs that are their values."""
    _check_form(carry)
    if not carry:
        return program
    _check_ends(program, carry)
    return _with_variables(program, carry, [info for info in program.inputs if info.name in carry.values()])


def sharing(program: Program, variables: Sequence[TensorInfo]) -> Program:
    """The program with a variable in the place of each input and each output that is named as one of `variables`.

    One program may then write what another reads, if their sessions share a state.
    """
    named = {info.name: info for info in variables}
    written = [info for info in program.outputs if info.name in named]
    for info in written:
        _check_fit(info, named[info.name], "the output")
    return _with_variables(program, {info.name: info.name for info in written}, variables)


def _with_variables(program: Program, carry: Mapping[str, str], variables: Sequence[TensorInfo]) -> Program:
    inputs, outputs, fed = (
        [*enumerate(program.inputs)],
        [*enumerate(program.outputs)],
        {x.name for x in variables},
    )
    taken = {place: info for place, info in inputs if info.name not in fed}
    given = {place: info for place, info in outputs if info.name not in carry}
    reads = {Carried(info.name): (place, info) for place, info in inputs if info.name in fed}
    writes = {Carried(carry[info.name]): place for place, info in outputs if info.name in carry}
    return Program(
        tuple(taken.values()),
        tuple(given.values()),
        Rewired(program.function, [*taken], [*given], reads, writes),
        {**program.variables, **{Carried(info.name): _zeros(info) for info in variables}},
    )


def all_carrying(programs: Sequence[Program], carry: Mapping[str, str]) -> list[Program]:
    """Each of a model's programs, carrying those pairs that it has. Some program must have each pair.

    A file's main graph is mostly a signature's too, with other names. It carries the same tensors as that does.
    """
    _check_form(carry)
    names: dict[Hashable, str] = {}
    carried: dict[str, TensorInfo] = {}
    unknown = dict(carry)
    for program in programs:
        own = _pairs_in(program, carry)
        unknown = {output: input for output, input in unknown.items() if output not in own}
        inputs, outputs = _ends(program)
        names |= {end: info.name for end, info in outputs if info.name in own}
        for end, info in inputs:
            if info.name in own.values():
                names[end] = info.name
                _check_fit(carried.setdefault(info.name, info), info, "another signature's")
    _check_ends(programs[-1], unknown)
    renamed = (_renamed(program, names) for program in programs)
    return [carrying(program, _pairs_in(program, carry)) for program in renamed]


def _pairs_in(program: Program, carry: Mapping[str, str]) -> dict[str, str]:
    inputs, outputs = ({info.name for info in ends} for ends in (program.inputs, program.stated_outputs))
    return {output: input for output, input in carry.items() if output in outputs and input in inputs}


def _ends(program: Program) -> list[list[tuple[Hashable, TensorInfo]]]:
    """The inputs and the outputs, each with a key that is the same in all the programs of one function."""
    function, arguments, results = program.function, None, None
    if isinstance(function, Rewired):
        arguments, results, function = function.arguments, function.results, function.function
    sides = ("input", arguments, program.inputs), ("output", results, program.stated_outputs)
    return [
        [((id(function), side, place), info) for place, info in zip(places or count(), infos)]
        for side, places, infos in sides
    ]


def _renamed(program: Program, names: Mapping[Hashable, str]) -> Program:
    unused = dict(names)  # of several ends that are one tensor, only the first takes its name
    inputs, outputs = (
        tuple(info._replace(name=unused.pop(end, info.name)) for end, info in side) for side in _ends(program)
    )
    return program if unused == names else replace(program, inputs=inputs, stated_outputs=outputs)


def _check_form(carry: object) -> None:
    is_of_names = isinstance(carry, Mapping) and all(
        isinstance(x, str) for pair in carry.items() for x in pair
    )
    if not is_of_names:
        raise ArgumentError(
            f"carry must be a dict from the names of outputs to those of inputs, not {carry!r:.60}"
        )


def _check_ends(program: Program, carry: Mapping[str, str]) -> None:
    inputs, outputs = ({info.name: info for info in ends} for ends in (program.inputs, program.outputs))
    counts = Counter(carry.values())
    for output, input in carry.items():
        for role, name, ends in ("output", output, outputs), ("input", input, inputs):
            if name not in ends:
                raise ArgumentError(
                    f"can't carry {name!r}: the model has no such {role}; it has {list(ends)}"
                )
        if counts[input] > 1:
            raise ArgumentError(f"more than one output is carried to the input {input!r}")
        _check_fit(outputs[output], inputs[input], "the output")


def _check_fit(source: TensorInfo, target: TensorInfo, role: str) -> None:
    mismatch = f"can't carry {role} {source} to the input {target}"
    if (source.dtype, source.storage_type) != (target.dtype, target.storage_type):
        raise DTypeError(mismatch)
    if -1 not in source.shape_signature and not fits(target, source.shape):
        raise ShapeError(mismatch)


def _zeros(info: TensorInfo) -> Array:
    """Zeros, or if the input is quantized, the integers that stand for them."""
    if info.dtype == object:
        return np.full(info.shape, b"", object)
    if info.quantization:
        return info.quantize(np.zeros(info.shape)).astype(info.storage_type)
    return zeros(TensorType(info.shape, info.storage_type))

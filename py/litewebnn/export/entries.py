"""The ways into an export, each as one graph if it can be: the main one, the signatures, and those for pictures."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from litewebnn.errors import ArgumentError, Error, UnsupportedError
from litewebnn.graph import Array, Graph, Operand
from litewebnn.io import pixels, ranges
from litewebnn.io.ranges import Range
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model
from litewebnn.runtime import carry as carried
from litewebnn.runtime.program import Program, Whole


class Entry(NamedTuple):
    """`inputs` and `outputs` are those that the caller gives and gets, each with its key in `whole`.

    `state` has the first value of each other input, and `writes` says which of those each other output replaces.
    """

    name: str | None
    inputs: Mapping[Hashable, TensorInfo]
    outputs: Sequence[tuple[Hashable, TensorInfo]]
    carry: Mapping[str, str]
    whole: Whole | None
    state: Mapping[Hashable, Array] = {}
    writes: Mapping[Hashable, Hashable] = {}

    @property
    def varies(self) -> bool:
        return any(-1 in info.shape_signature for info in self.inputs.values())


def entries_of(model: Model, signature: str | None, carry: Mapping[str, str]) -> list[Entry]:
    """The first is what `run` calls. With no `signature`, all the others follow that JavaScript can call."""
    first = model.program(signature)
    if why := _objection(first):
        raise UnsupportedError(why)
    others = (
        {} if signature else {name: each for name, each in model.signatures.items() if not _objection(each)}
    )
    programs: dict[str | None, Program] = {signature: first, **others}  # type: ignore[dict-item]
    wholes = {name: program.whole() for name, program in programs.items()}
    pairs = _carried(programs, wholes, carry)
    return [_entry(name, program, wholes[name], carry, pairs) for name, program in programs.items()]


def _objection(program: Program) -> str | None:
    if odd := [info for info in (*program.inputs, *program.outputs) if info.dtype.kind not in "biuf"]:
        return f"can't export a model with {odd[0]}: JavaScript has no typed array for it"
    return program.refusal


def _own(program: Program, carry: Mapping[str, str]) -> dict[str, str]:
    inputs, outputs = ({info.name for info in ends} for ends in (program.inputs, program.outputs))
    return {output: input for output, input in carry.items() if output in outputs and input in inputs}


def _keys(program: Program, whole: Whole | None) -> tuple[Sequence[Hashable], Sequence[Hashable]]:
    inputs, outputs = (
        (whole.inputs, whole.outputs) if whole else map(_places, (program.inputs, program.outputs))
    )
    return inputs[: len(program.inputs)], outputs[: len(program.outputs)]


def _places(ends: Sequence[TensorInfo]) -> list[Hashable]:
    return [object() for _ in ends]


def _carried(
    programs: Mapping[str | None, Program],
    wholes: Mapping[str | None, Whole | None],
    carry: Mapping[str, str],
) -> dict[Hashable, str]:
    """The name in the state of each tensor that is carried. The main graph may be a signature's, by other names."""
    if not isinstance(carry, Mapping):
        raise ArgumentError(
            f"carry must be a dict from the names of outputs to those of inputs, not {carry!r:.60}"
        )
    names: dict[Hashable, str] = {}
    left = dict(carry)
    for name, program in programs.items():
        carried.check(program, own := _own(program, carry))
        inputs, outputs = _keys(program, wholes[name])
        names |= {key: info.name for key, info in zip(inputs, program.inputs) if info.name in own.values()}
        names |= {key: own[info.name] for key, info in zip(outputs, program.outputs) if info.name in own}
        left = {output: input for output, input in left.items() if output not in own}
    carried.check([*programs.values()][-1], left)
    return names


def _entry(
    name: str | None,
    program: Program,
    whole: Whole | None,
    carry: Mapping[str, str],
    names: Mapping[Hashable, str],
) -> Entry:
    inputs, outputs = (
        [*zip(keys, ends)] for keys, ends in zip(_keys(program, whole), (program.inputs, program.outputs))
    )
    if not whole:
        own = _own(program, carry)
        given = {key: info for key, info in inputs if info.name not in own.values()}
        return Entry(name, given, [(key, info) for key, info in outputs if info.name not in own], own, None)
    fed = {names[key]: (key, info) for key, info in inputs if key in names}
    kept = {key: (fed[names[key]], info) for key, info in outputs if key in names and names[key] in fed}
    return Entry(
        name,
        {key: info for key, info in inputs if key not in names},
        [(key, info) for key, info in outputs if key not in kept],
        {info.name: target.name for (_, target), info in kept.values()},
        whole._replace(inputs=[("carried", names[key]) if key in names else key for key in whole.inputs]),
        {**whole.variables, **{("carried", name): carried.start(info) for name, (_, info) in fed.items()}},
        {key: key for key in whole.outputs[len(outputs) :]} | {key: ("carried", names[key]) for key in kept},
    )


def takes_rgba(info: TensorInfo) -> bool:
    return info.dtype == np.uint8 and info.shape[2:] == (4,)


def for_pictures(info: TensorInfo, range: Range | None) -> Entry | None:
    """The way from RGBA pixels to an input, if that is a picture's and its range is known."""
    sizes = pixels.axes_of(info.shape)
    if not sizes or info.dtype.name not in ("float32", "int8", "uint8") or takes_rgba(info):
        return None
    try:
        ranges.chosen(info, range)
    except Error:
        if range is None:
            return None
        raise
    rgba = Operand((sizes["h"], sizes["w"], 4), np.dtype(np.uint8))
    whole = Whole(Graph([rgba], [pixels.from_rgba(rgba, info, range)]), [rgba], [info.name])
    return Entry(None, {rgba: TensorInfo("pixels", *rgba.type, rgba.shape)}, [(info.name, info)], {}, whole)

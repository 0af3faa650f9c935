"""The ways into an export: the main program, the signatures, and those that make an input of a picture."""

from collections.abc import Mapping

import numpy as np

from litewebnn.errors import Error, UnsupportedError
from litewebnn.graph import Graph, Operand
from litewebnn.io import pixels, ranges
from litewebnn.io.ranges import Range
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model
from litewebnn.runtime.carry import all_carrying
from litewebnn.runtime.program import Program

Entries = Mapping[str | None, Program]
"""By the names of their signatures. The first is the one that `run` calls."""


def entries_of(model: Model, signature: str | None, carry: Mapping[str, str]) -> Entries:
    """With no `signature`, the main program is followed by all the signatures that JavaScript can call."""
    first = model.program(signature)
    if why := _objection(first):
        raise UnsupportedError(why)
    programs: dict[str | None, Program] = {signature: first}
    if signature is None:
        programs.update((name, each) for name, each in model.signatures.items() if not _objection(each))
    return dict(zip(programs, all_carrying([*programs.values()], carry)))


def _objection(program: Program) -> str | None:
    if odd := [info for info in (*program.inputs, *program.outputs) if info.dtype.kind not in "biuf"]:
        return f"can't export a model with {odd[0]}: JavaScript has no typed array for it"
    return program.refusal


def takes_rgba(info: TensorInfo) -> bool:
    return info.dtype == np.uint8 and info.shape[2:] == (4,)


def for_pictures(info: TensorInfo, range: Range | None) -> Program | None:
    """The program from RGBA pixels to an input, if that is a picture's and its range is known."""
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
    return Program.of(Graph([rgba], [pixels.from_rgba(rgba, info, range)]), ["pixels"], [info.name])

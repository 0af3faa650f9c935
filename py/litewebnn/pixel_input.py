"""Puts the making of a model's input from pixels into its graph."""

import numpy as np

from litewebnn import ops
from litewebnn.graph import Graph, Operand
from litewebnn.graph.rewrite import substituted
from litewebnn.graph.shape import Shape
from litewebnn.io.pixels import from_rgba, picture_axes
from litewebnn.io.ranges import Range
from litewebnn.io.tensors import TensorInfo
from litewebnn.runtime.program import Fixed, Program, Stage


def program_for_rgba(program: Program, width: int | None, height: int | None, ends: Range | None) -> Program:
    """A whole program of one picture, with the making of its input at the start of its graph."""
    (info,), (old,) = program.inputs, program.graph.inputs
    sizes = picture_axes(info)
    shape = tuple(
        Shape([sizes["h"] if height is None else height, sizes["w"] if width is None else width, 4])
    )
    rgba = Operand(shape, np.dtype(np.uint8))
    graph = Graph(
        [rgba], substituted(program.graph, {old: ops.cast_to(from_rgba(rgba, info, ends), old.dtype)})
    )
    outputs = tuple(info._replace(shape_signature=info.shape) for info in program.outputs)
    return Program((TensorInfo(info.name, *rgba.type, shape),), outputs, Fixed(Stage(graph)))

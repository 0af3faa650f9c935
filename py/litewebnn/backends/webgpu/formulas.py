"""Operators whose every element is a short formula, so that a shader computes it where it is read."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate

import numpy as np

from litewebnn import ops
from litewebnn.backends.webgpu import fused
from litewebnn.backends.webgpu.elements import divided, fitted, type_of
from litewebnn.backends.webgpu.shader import Shader
from litewebnn.backends.webgpu.sliding import Sliding
from litewebnn.graph import DType, Node, Operand, shapes
from litewebnn.passes.strides import Strided, steps_of
from litewebnn.passes.table import OperatorTable

_Formula = Callable[[Shader, Node, str, int], str | None]
"""Writes a node's result at a flat index, or gives None where four elements have to be computed one by one."""
_FORMULAS = OperatorTable[_Formula]()

MOVES = (ops.transpose, ops.slice, ops.expand, ops.reverse, ops.tile)
POOLS = (ops.average_pool2d, ops.max_pool2d, ops.l2_pool2d)


def has_formula(node: Node) -> bool:
    return bool(node.op.wgsl) or node.op in _FORMULAS


def formula(shader: Shader, node: Node, i: str, lanes: int) -> str:
    write = _FORMULAS.get(node.op, _elementwise)
    return write(shader, node, i, lanes) or shader.by_lane(
        node.output.dtype, i, lambda one: formula(shader, node, one, 1)
    )


def _are_whole(lanes: int, *counts: int) -> bool:
    return not any(count % lanes for count in counts)


def _along(shader: Shader, x: Operand, access: Strided, i: str, lanes: int) -> str:
    """The element of `x` that `access` reaches in its iteration number `i`."""
    *outer, (size, step) = access.loops or [(1, 0)]
    if lanes == 1 or (step == 0 and size % 4 == 0) or x.size == 1:
        return f"{type_of(x.dtype, lanes)}({shader.read(x, shader.offset(i, access.loops, access.start), 1)})"
    if step == 1 and _are_whole(4, access.start, *(count for _, apart in outer for count in (size, apart))):
        return shader.read(x, shader.offset(i, access.loops, access.start), 4)
    return shader.by_lane(x.dtype, i, lambda one: _along(shader, x, access, one, 1))


@_FORMULAS.of(ops.cast)
def _elementwise(shader: Shader, node: Node, i: str, lanes: int) -> str:
    """A function of single values, from the operator's row. GPUs compute the lanes of a vector one by one anyway."""
    y, type = node.output, type_of(node.inputs[-1].dtype)
    parameters, values = [], []
    for name, x in node.arguments.items():
        if isinstance(x, Operand):
            access = Strided.whole(x.shape).expanded(y.shape)
            own = (
                shader.read(x, i, lanes)
                if x.size == y.size
                else shader.let(_along(shader, x, access, i, lanes))
            )
            values.append([own] if lanes == 1 else [f"{own}.{lane}" for lane in "xyzw"])
        elif node.op is not ops.cast:
            values.append([shader.number(x, type)] * lanes)
        else:
            continue
        parameters.append(
            f"{'x' if name == 'input' else name}: {type_of(x.dtype) if isinstance(x, Operand) else type}"
        )
    value = re.sub(r"T\b", type, node.op.wgsl) if node.op.wgsl else _cast(node.input.dtype, y.dtype)
    name, result = f"{node.op.name}_{node.inputs[-1].dtype}_{y.dtype}", type_of(y.dtype)
    shader.declare(
        f"fn {name}({', '.join(parameters)}) -> {result} {{ return {fitted(f'{result}({value})', y.dtype)}; }}"
    )
    calls = (f"{name}({', '.join(each)})" for each in zip(*values))
    return f"{type_of(y.dtype, lanes)}({', '.join(calls)})"


def _cast(source: DType, target: DType) -> str:
    if source.kind != "f" or target.kind == "f":
        return "x"
    limits = np.iinfo(target)
    return f"saturated_{type_of(target)}(x)" if limits.bits == 32 else f"clamp(x, {limits.min}, {limits.max})"


@_FORMULAS.of(ops.reshape)
def _reshaped(shader: Shader, node: Node, i: str, lanes: int) -> str:
    return shader.read(node.input, i, lanes)


@_FORMULAS.of(*MOVES)
def _moved(shader: Shader, node: Node, i: str, lanes: int) -> str:
    axes = [*zip(node.input.shape, steps_of(node.input.shape))]
    if node.op is ops.tile:
        access: Strided | None = Strided(
            tuple(((times, 0), axis) for times, axis in zip(node["repetitions"], axes))
        )
    elif node.op is ops.reverse:
        loops = (((size, -step if axis in node["axes"] else step),) for axis, (size, step) in enumerate(axes))
        access = Strided(tuple(loops), sum((axes[axis][0] - 1) * axes[axis][1] for axis in node["axes"]))
    else:
        access = Strided.whole(node.input.shape).after(node)
    assert access
    return _along(shader, node.input, access, i, lanes)


@contextmanager
def _inside(shader: Shader, i: str, whole: int, start: int, length: int) -> Iterator[str]:
    """A block for where `i` is in a stretch of each `whole`. It gives the index among those stretches."""
    period, size = shader.number(whole), shader.number(length)
    place = shader.let(f"{i} % {period} - {shader.number(start)}")
    with shader.block(f"if ({place} < {size})"):
        yield shader.let(f"{i} / {period} * {size} + {place}")


@_FORMULAS.of(ops.concat)
def _joined(shader: Shader, node: Node, i: str, lanes: int) -> str | None:
    lengths = [math.prod(x.shape[node["axis"] :]) for x in node.inputs]
    if not _are_whole(lanes, *lengths):
        return None
    value = shader.var(type_of(node.output.dtype, lanes))
    for x, length, end in zip(node.inputs, lengths, accumulate(lengths)):
        with _inside(shader, i, sum(lengths), end - length, length) as own:
            shader.add(f"{value} = {shader.read(x, own, lanes)};")
    return value


@_FORMULAS.of(ops.pad)
def _padded(shader: Shader, node: Node, i: str, lanes: int) -> str | None:
    x, y, stretches = node.input, node.output, []
    for axis, (size, whole, before) in enumerate(zip(x.shape, y.shape, node["beginning_padding"])):
        inner = math.prod(y.shape[axis + 1 :])
        if size < whole:
            stretches.append((whole * inner, before * inner, size * inner))
    if not _are_whole(lanes, *(count for stretch in stretches for count in stretch)):
        return None
    value = shader.var(type_of(y.dtype, lanes), shader.number(node["value"], type_of(y.dtype)))
    with ExitStack() as blocks:
        for stretch in stretches:
            i = blocks.enter_context(_inside(shader, i, *stretch))
        shader.add(f"{value} = {shader.read(x, i, lanes)};")
    return value


def in_range(shader: Shader, index: str, size: int) -> str:
    """The place that an int32 index stands for."""
    count = shader.number(size, "i32")
    return shader.let(f"u32(clamp(select({index}, {index} + {count}, {index} < 0), 0, {count} - 1))")


def _around(shader: Shader, node: Node, i: str, count: int) -> tuple[str, Callable[[str], str]]:
    """The cell that `i` is in, of `count` along the node's axis, and a function from an input's cell to its index."""
    _, size, inner = shapes.around(node.input.shape, node["axis"])
    step, cells = shader.number(inner), shader.number(count)
    start = shader.let(f"{i} / {step} / {cells} * {shader.number(size * inner)} + {i} % {step}")
    return shader.let(f"{i} / {step} % {cells}"), lambda cell: shader.let(f"{start} + {cell} * {step}")


@_FORMULAS.of(ops.gather)
def _gathered(shader: Shader, node: Node, i: str, lanes: int) -> str | None:
    x, indices, axis = node.input, node["indices"], node["axis"]
    if not _are_whole(lanes, math.prod(x.shape[axis + 1 :])):
        return None
    cell, index_of = _around(shader, node, i, indices.size)
    return shader.read(x, index_of(in_range(shader, shader.read(indices, cell, 1), x.shape[axis])), lanes)


@_FORMULAS.of(fused.blend)
def _blended(shader: Shader, node: Node, i: str, lanes: int) -> str | None:
    x, axis = node.input, node["axis"]
    if not _are_whole(lanes, math.prod(x.shape[axis + 1 :])):
        return None
    cell, index_of = _around(shader, node, i, node.output.shape[axis])
    below, share = (shader.read(node["table"], shader.let(f"2 * {cell} + {j}"), 1) for j in (0, 1))
    cells = f"u32({below})", f"min(u32({below}) + 1, {shader.number(x.shape[axis] - 1)})"
    low, high = (shader.read(x, index_of(each), lanes) for each in cells)
    return f"{low} + ({high} - {low}) * {share}"


@_FORMULAS.of(*POOLS)
def _pooled(shader: Shader, node: Node, i: str, lanes: int) -> str | None:
    x, type, number = node.input, type_of(node.output.dtype, lanes), shader.number
    if not _are_whole(lanes, x.shape[3]):
        return None
    window = Sliding(shader, fused.WindowGeometry.of(node, node["window_dimensions"]))
    channels = number(x.shape[3])
    corner, start = window.first_cell(f"{i} / {channels}")
    total, count = shader.var(type), shader.var("f32")
    with window.cells() as (_, shift):
        is_inside, pixel = window.pixel(f"{corner} + {shift}")
        with shader.block(f"if ({is_inside})"):
            value = shader.read(x, shader.let(f"({start} + {pixel}) * {channels} + {i} % {channels}"), lanes)
            if node.op is ops.max_pool2d:
                following = f"select(max({total}, {value}), {value}, {count} == 0)"
            else:
                following = (
                    f"{total} + {value} * {value}" if node.op is ops.l2_pool2d else f"{total} + {value}"
                )
            shader.add(f"{total} = {following};", f"{count} += 1;")
    if node.op is ops.average_pool2d:
        return divided(total, f"max({count}, 1)", lanes)
    return total if node.op is ops.max_pool2d else f"sqrt({total})"

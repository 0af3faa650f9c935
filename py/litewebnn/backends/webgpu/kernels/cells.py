"""Kernels with a thread for each element, or for each four: formulas, scatters and checks."""

import math

from litewebnn import ops
from litewebnn.backends.webgpu.formulas import in_range
from litewebnn.backends.webgpu.kernels.registry import KERNELS, enough
from litewebnn.backends.webgpu.shader import STATUS, THREADS, Shader
from litewebnn.graph import Node, Operand
from litewebnn.passes.strides import Strided, steps_of

SCATTERS = (ops.update_slice, ops.scatter_nd)
"""The operators that write over a result which starts out as their input."""


def each(shader: Shader, size: int, lanes: int = 1) -> int:
    """Give each thread an index `i` below `size`, and return the number of workgroups."""
    shader.add(
        f"let i = (group * {THREADS} + local) * {lanes};", f"if (i >= {shader.number(size)}) {{ return; }}"
    )
    return enough(size, THREADS * lanes)


def lanes_for(*counts: int) -> int:
    return 1 if any(count % 4 for count in counts) else 4


def stored(shader: Shader, y: Operand) -> int:
    """The kernel that just reads `y`."""
    groups = each(shader, y.size, lanes := lanes_for(y.size))
    shader.storing(y, lanes)
    shader.add(f"store(i, {shader.read(y, 'i', lanes)});")
    return groups


def _scattering(shader: Shader, updates: Operand, y: Operand, lanes: int) -> int:
    """The result may be a carried input, which a run that has failed a check must leave as it was."""
    shader.add(f"if ({shader.bind(STATUS, 'i32')}[0] != 0) {{ return; }}")
    shader.storing(y, lanes)
    return each(shader, updates.size, lanes)


@KERNELS.of(ops.scatter_nd)
def _rows(shader: Shader, node: Node, y: Operand) -> int:
    length, updates = math.prod(y.shape[1:]), node["updates"]
    groups, step = _scattering(shader, updates, y, lanes := lanes_for(length)), shader.number(length)
    row = in_range(shader, shader.read(node["indices"], shader.let(f"i / {step}"), 1), y.shape[0])
    shader.add(f"store({row} * {step} + i % {step}, {shader.read(updates, 'i', lanes)});")
    return groups


@KERNELS.of(ops.update_slice)
def _slice(shader: Shader, node: Node, y: Operand) -> int:
    update, steps = node["update"], steps_of(y.shape)
    lanes = lanes_for(update.shape[-1]) if y.rank and update.shape[-1] == y.shape[-1] else 1
    groups, start_of = _scattering(shader, update, y, lanes), shader.reader(node["starts"], 1)
    terms = [shader.offset("i", Strided(tuple((loop,) for loop in zip(update.shape, steps))).loops)]
    terms += [
        f"u32(clamp({start_of}({axis}), 0, {shader.number(size - cells, 'i32')})) * {shader.number(step)}"
        for axis, (size, cells, step) in enumerate(zip(y.shape, update.shape, steps))
        if cells < size
    ]
    shader.add(f"store({' + '.join(terms)}, {shader.read(update, 'i', lanes)});")
    return groups


def checked(shader: Shader, node: Node, number: int) -> int:
    """A thread whose value fails looks back for another, so that just the first one reports."""
    most = node.input.like([min(bound, 2**31 - 1) for bound in node["most"]])
    with shader.function("(i: u32) -> bool") as fails:
        value = shader.read(node.input, "i", 1)
        bound = shader.read(most, shader.let(f"i % {shader.number(most.size)}"), 1)
        shader.add(
            f"return {value} < {shader.number(max(node['least'], -(2**31)), 'i32')} || {value} > {bound};"
        )
    groups = each(shader, node.input.size)
    shader.storing(STATUS, 1)
    shader.add(
        f"if (!{fails}(i)) {{ return; }}",
        f"for (var j = i; j > 0; j--) {{ if ({fails}(j - 1)) {{ return; }} }}",
    )
    value = shader.read(node.input, "i", 1)
    shader.add(f"if (result[0] == 0) {{ store(0, {shader.number(number, 'i32')}); store(1, {value}); }}")
    return groups

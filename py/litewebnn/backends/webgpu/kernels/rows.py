"""Kernels that work along one axis: reductions, softmax, norms and running sums."""

from collections.abc import Iterator
from contextlib import contextmanager

from litewebnn import ops
from litewebnn.backends.webgpu import fused
from litewebnn.backends.webgpu.elements import divided, type_of
from litewebnn.backends.webgpu.kernels.cells import each, lanes_for
from litewebnn.backends.webgpu.kernels.registry import KERNELS, enough, power_of_two
from litewebnn.backends.webgpu.shader import THREADS, Shader
from litewebnn.graph import Dims, Node, Operand, Operator, shapes
from litewebnn.passes.fused import normalize

_SUM, _LARGEST, _SMALLEST = "({} + {})", "max({}, {})", "min({}, {})"
REDUCTIONS: dict[Operator, str] = {
    ops.reduce_sum: _SUM,
    ops.reduce_mean: _SUM,
    ops.reduce_product: "({} * {})",
    ops.reduce_max: _LARGEST,
    ops.reduce_min: _SMALLEST,
}
_LONGEST_ALONE = 32
_PLENTY = 8192
"""The number of lines that fill a GPU with a thread each."""


class _Lines:
    """The lines along the middle axis of [outer, size, inner]. A team of threads has each, or four side by side.

    Neighbouring threads read neighbouring elements. Where a line lies in one piece, they read it in fours.
    """

    def __init__(self, shader: Shader, x: Operand, sizes: Dims):
        outer, self.size, inner = sizes
        self.shader, number = shader, shader.number
        self.lanes = lanes_for(self.size if inner == 1 else inner)
        self.type, self.is_folded = type_of(x.dtype, self.lanes), inner == 1 and self.lanes == 4
        across, length = (1, self.size // self.lanes) if inner == 1 else (inner // self.lanes, self.size)
        count = outer * across
        is_alone = self.size <= _LONGEST_ALONE or (inner > 1 and count >= _PLENTY)
        self._team = 1 if is_alone else min(power_of_two(length // 4), THREADS)
        self.groups, self._read = enough(count, THREADS // self._team), shader.reader(x, self.lanes)
        shader.add(
            f"let team = {number(self._team)};",
            f"let teams = {THREADS} / team;",
            f"let gap = {'1u' if inner == 1 else 'teams'};",
            "let member = local / gap % team;",
            f"let wanted = group * teams + {'local / team' if inner == 1 else 'local % teams'};",
            f"let own = min(wanted, {number(count - 1)});",  # threads past the end have to reach the barriers too
            f"let across = {number(across)};",
            f"let start = own / across * {number(self.size * inner)} + own % across * {self.lanes};",
            f"let stride = {number(self.lanes if inner == 1 else inner)};",
            f"let count = {number(length)};",
        )

    @property
    def first(self) -> str:
        return f"{self._read}(start)"

    @contextmanager
    def loop(self) -> Iterator[None]:
        """A loop over this thread's share of a line. It declares the counter `k`, the index `i` and the element `x`."""
        with self.shader.block("for (var k = member; k < count; k += team)"):
            self.shader.add("let i = start + k * stride;", f"let x = {self._read}(i);")
            yield

    def total(self, term: str, combine: str = _SUM, start: str = "", type: str = "") -> str:
        """What each of the team gets when `term` is combined over its line."""
        shader, type = self.shader, type or self.type
        total = shader.var(type, start)
        with self.loop():
            shader.add(f"{total} = {combine.format(total, term)};")
        if self._team > 1:
            shares = shader.name("shares")
            shader.declare(f"var<workgroup> {shares}: array<{type}, {THREADS}>;")
            following = combine.format(total, f"{shares}[local + (j - member) * gap]")
            shader.add(
                f"{shares}[local] = {total};",
                "workgroupBarrier();",
                f"{total} = {shares}[local - member * gap];",
                f"for (var j = 1u; j < team; j++) {{ {total} = {following}; }}",
            )
        if self.is_folded:
            halves = (combine.format(f"{total}.{a}", f"{total}.{b}") for a, b in ("xy", "zw"))
            shader.add(f"{total} = {type}({combine.format(*halves)});")
        return total

    def give_one(self, value: str, node: Node, y: Operand) -> int:
        """Finish with a value for each line, and give the number of workgroups."""
        lanes = 1 if self.is_folded else self.lanes
        finish = self.shader.finisher(node.output, y, lanes)
        value = f"({value}).x" if self.is_folded else value
        self.shader.add(f"if (own == wanted && member == 0) {{ {finish}(own * {lanes}, {value}); }}")
        return self.groups

    def give_all(self, value: str, node: Node, y: Operand) -> int:
        """Finish with a value for each element, and give the number of workgroups."""
        finish = self.shader.finisher(node.output, y, self.lanes)
        with self.shader.block("if (own == wanted)"), self.loop():
            self.shader.add(f"{finish}(i, {value});")
        return self.groups


@KERNELS.of(*REDUCTIONS)
def _reduced(shader: Shader, node: Node, y: Operand) -> int:
    x, combine, axes = node.input, REDUCTIONS[node.op], node["axes"]
    lines = _Lines(shader, x, shapes.around(x.shape, min(axes), max(axes)))
    start = "" if combine == _SUM else "1" if node.op is ops.reduce_product else lines.first
    total = lines.total("x", combine, start)
    if node.op is ops.reduce_mean:
        total = divided(total, shader.number(lines.size, "f32"), lines.lanes)
    return lines.give_one(total, node, y)


@KERNELS.of(ops.arg_max, ops.arg_min)
def _place(shader: Shader, node: Node, y: Operand) -> int:
    lines = _Lines(shader, node.input, shapes.around(node.input.shape, node["axis"]))
    best = lines.total("x", _LARGEST if node.op is ops.arg_max else _SMALLEST, lines.first)
    type, last = type_of(node.output.dtype, lines.lanes), shader.number(lines.size - 1, "i32")
    place = "i32(4 * k) + vec4(0, 1, 2, 3)" if lines.is_folded else f"{type}(i32(k))"
    return lines.give_one(
        lines.total(f"select({type}({last}), {place}, x == {best})", _SMALLEST, last, type), node, y
    )


@KERNELS.of(fused.finite_softmax)
def _softmax(shader: Shader, node: Node, y: Operand) -> int:
    lines = _Lines(shader, node.input, shapes.around(node.input.shape, node["axis"]))
    below = f"x - {lines.total('x', _LARGEST, lines.first)}"
    weight = f"select(exp({below}), {lines.type}(), {below} < {lines.type}(-87))"
    return lines.give_all(f"{weight} / {lines.total(weight)}", node, y)


@KERNELS.of(normalize)
def _normalized(shader: Shader, node: Node, y: Operand) -> int:
    lines = _Lines(shader, node.input, shapes.around(node.input.shape, node.input.rank - 1))
    size, epsilon = shader.number(lines.size, "f32"), shader.number(node["epsilon"], "f32")
    mean = shader.let(f"{lines.total('x')} / {size}" if node["is_centred"] else "0.0")
    deviation = shader.let(f"sqrt({lines.total(f'(x - {mean}) * (x - {mean})')} / {size} + {epsilon})")
    return lines.give_all(f"(x - {mean}) / {deviation}", node, y)


@KERNELS.of(ops.cumulative_sum)
def _running_sum(shader: Shader, node: Node, y: Operand) -> int:
    x, number = node.input, shader.number
    outer, size, inner = shapes.around(x.shape, node["axis"])
    groups = each(shader, outer * inner, lanes := lanes_for(inner))
    first, step = ((size - 1) * inner, -inner) if node["reversed"] else (0, inner)
    start = shader.offset("i", ((outer, size * inner), (inner, 1)), first)
    finish, total = shader.finisher(node.output, y, lanes), shader.var(type_of(x.dtype, lanes))
    with shader.block(f"for (var k = 0u; k < {number(size)}; k++)"):
        place = shader.let(f"{start} + k * {number(step)}")
        steps = [f"{total} += {shader.read(x, place, lanes)};", f"{finish}({place}, {total});"]
        shader.add(*steps[:: -1 if node["exclusive"] else 1])
    return groups

"""Matrix products and convolutions.

A thread keeps a tile of sums in its registers: a few rows by a few fours of columns. It multiplies by blocks of 4 by 4
weights, which neighbouring threads read side by side. Where that leaves too few threads, as for a vector times a
matrix, a team of them shares each sum.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import product
from typing import NamedTuple

from litewebnn.backends.webgpu import fused
from litewebnn.backends.webgpu.elements import type_of
from litewebnn.backends.webgpu.fused import Side
from litewebnn.backends.webgpu.kernels.cells import each, lanes_for
from litewebnn.backends.webgpu.kernels.registry import KERNELS, enough, power_of_two
from litewebnn.backends.webgpu.shader import THREADS, Shader
from litewebnn.backends.webgpu.sliding import ALL, Iterations, Sliding
from litewebnn.graph import Dims, Node, Operand

_BUSY = 16384
"""About the fewest threads that keep a GPU busy. Teams cost little, so they grow toward four times that."""
_LEAST_SHARE = 4
"""The fewest blocks that pay for a place in a team."""
_LARGEST_TEAM = 32
_SHARE = Iterations("member", "team")
"""A team shares out the blocks of each cell, or else the cells, whichever are more."""


class _Tiling(NamedTuple):
    """The rows and the fours of a thread, the threads of a team, and the teams side by side in a workgroup."""

    rows: int
    fours: int
    team: int
    wide: int

    @classmethod
    def of(cls, batches: int, rows: int, fours: int, depth: int, cells: int) -> "_Tiling":
        """The tiling for a product of these sizes. `depth` counts the blocks in each of the `cells` of a window."""
        sums = batches * rows * fours
        most = min(depth * cells // _LEAST_SHARE, max(depth, cells), _LARGEST_TEAM)
        tall = 4 if rows >= 4 and sums * max(most, 1) >= 2 * _BUSY else 1
        broad = 2 if tall > 1 and sums >= 16 * _BUSY and fours % 2 == 0 else 1
        team = power_of_two(min(most, 4 * _BUSY * tall * broad // sums))
        across, teams = fours // broad, THREADS // team
        if rows <= tall:
            return cls(tall, broad, team, min(teams, power_of_two(2 * across - 1)))
        return cls(
            tall, broad, team, next(n for n in (8, 4, 2, 1) if n <= teams and -across % n <= across // 8)
        )


def _four(shader: Shader, x: Operand, is_whole: bool, step: int) -> str:
    """The name of a function that reads up to four elements, `step` apart, given the first index and how many."""
    with shader.function("(i: u32, count: u32) -> vec4f") as name:
        if is_whole:
            shader.add(f"return {shader.read(x, 'i', 4)};")
        else:
            shader.add(f"let places = i + min(vec4(0, 1, 2, 3), vec4(count - 1)) * {shader.number(step)};")
            values = ", ".join(shader.read(x, f"places.{lane}", 1) for lane in "xyzw")
            shader.add(f"return select(vec4f(), vec4({values}), vec4(0, 1, 2, 3) < vec4(count));")
    return name


def _is_whole(side: Side, size: int, step: int, other_step: int) -> bool:
    """Whether a side can be read in aligned fours along an axis of this size and step."""
    return step == 1 and lanes_for(size, other_step, side.start, *(step for _, step in side.batches)) == 4


def _packed_block(shader: Shader, weights: Operand, bits: int, i: str) -> list[str]:
    """The four rows of block number `i`, in as few loads as its bytes allow."""
    if bits == 32:
        return [f"{shader.bind(weights, 'vec4f')}[4 * {i} + {k}]" for k in range(4)]
    if bits == 16:
        halves = [shader.let(f"{shader.bind(weights, 'vec4u')}[2 * {i} + {k}]") for k in range(2)]
        pairs = product(halves, [("x", "y"), ("z", "w")])
        return [
            f"vec4(unpack2x16float({words}.{a}), unpack2x16float({words}.{b}))" for words, (a, b) in pairs
        ]
    words = shader.let(f"{shader.bind(weights, 'vec4i' if bits == 8 else 'vec2i')}[{i}]")
    rows = [(lane, 0) for lane in "xyzw"] if bits == 8 else [("x", 0), ("y", 0), ("x", 4), ("y", 4)]
    return [
        f"vec4f((vec4({words}.{lane}) << (vec4u(24, 16, 8, 0) + {shift})) >> vec4u({32 - bits}))"
        for lane, shift in rows
    ]


def _blocks(shader: Shader, node: Node, cells: int) -> str:
    """The name of a function that gives a block of weights: its place along the sum is `k`, and its column `n`."""
    (_, _, depth, columns), weights, side, number = (
        node["sizes"],
        node["weights"],
        node["right"],
        shader.number,
    )
    with shader.function("(batch: u32, cell: u32, k: u32, n: u32) -> mat4x4f") as name:
        if not side:
            fours = number(enough(columns, 4))
            i = shader.let(
                f"((batch * {number(cells)} + cell) * {number(enough(depth, 4))} + k) * {fours} + n"
            )
            rows = _packed_block(shader, weights, node["bits"], i)
            if node["zero"]:
                zero = number(node["zero"], "f32")
                rows = [f"({row} - {zero})" for row in rows]
            if node["scales"]:
                scale = shader.read(
                    node["scales"], shader.let(f"4 * (k / {number(node['block'] // 4)} * {fours} + n)"), 4
                )
                rows = [f"{row} * {scale}" for row in rows]
            shader.add(f"return mat4x4({', '.join(rows)});")
        else:
            shader.add(f"return {_strided_block(shader, weights, side, (depth, columns))};")
    return name


def _strided_block(shader: Shader, x: Operand, side: Side, sizes: Dims) -> str:
    """A block of 4 by 4 elements of `x`, read by rows or by columns, whichever are contiguous."""
    along, across, depth, columns = map(shader.number, (side.along, side.across, *sizes))
    start = shader.offset("batch", side.batches, side.start)
    start = shader.let(f"{start} + (cell * {depth} + 4 * k) * {along} + 4 * n * {across}")
    axes = [
        (sizes[0], side.along, along, f"{depth} - 4 * k"),
        (sizes[1], side.across, across, f"{columns} - 4 * n"),
    ]
    is_transposed = side.along == 1 != side.across
    (outer_size, outer_step, apart, lines), (size, step, _, count) = axes[:: -1 if is_transposed else 1]
    read = _four(shader, x, _is_whole(side, size, step, outer_step), step)
    fours = [f"{read}({start} + {j} * {apart}, {count})" for j in range(4)]
    if outer_size % 4:
        fours = [
            f"select(vec4f(), {read}({start} + min({j}, {lines} - 1) * {apart}, {count}), {j} < {lines})"
            for j in range(4)
        ]
    block = f"mat4x4({', '.join(fours)})"
    return f"transpose({block})" if is_transposed else block


@KERNELS.of(fused.product)
def _product(shader: Shader, node: Node, y: Operand) -> int:
    (batches, rows, depth, columns), left, window, number = (
        node["sizes"],
        node["left"],
        node["window"],
        shader.number,
    )
    cells, fours = window.cells[0] * window.cells[1] if window else 1, enough(columns, 4)
    tile = _Tiling.of(batches, rows, fours, enough(depth, 4), cells)
    across, down = (
        enough(fours, tile.wide * tile.fours),
        enough(rows, THREADS // tile.team // tile.wide * tile.rows),
    )
    names = {
        "team": tile.team,
        "wide": tile.wide,
        "across": across,
        "down": down,
        "rows": rows,
        "fours": fours,
    }
    shader.add(
        *(f"let {name} = {number(value)};" for name, value in names.items()),
        f"let teams = {THREADS} / team;",
        "let member = local / teams;",
        "let batch = group / across / down;",
        f"let row = (group / across % down * (teams / wide) + local % teams / wide) * {tile.rows};",
        f"let column = group % across * wide * {tile.fours} + local % wide;",
    )
    sums = [[shader.var("vec4f") for _ in range(tile.fours)] for _ in range(tile.rows)]
    block_at = _blocks(shader, node, cells)
    read = _four(shader, node.input, _is_whole(left, depth, left.along, left.across), left.along)
    with ExitStack() as loops:
        loops.enter_context(shader.block("if (row < rows && column < fours)"))
        start, step = shader.offset("batch", left.batches, left.start), number(left.across)
        lines = [shader.let(f"min(row + {r}, rows - 1)") for r in range(tile.rows)]
        cell, places = "0", [("true", line) for line in lines]
        outer, inner = (_SHARE, ALL) if tile.team > 1 and cells > enough(depth, 4) else (ALL, _SHARE)
        if window:
            cell, places = _pixels(shader, loops, window, lines, outer)
        starts = [shader.let(f"{start} + {line} * {step}") for _, line in places]
        count, along = number(depth), "1" if left.along == 1 else number(left.along)
        loops.enter_context(shader.block(f"for (var k = {inner.first}; 4 * k < {count}; k += {inner.step})"))
        blocks = [
            shader.let(f"{block_at}(batch, {cell}, k, min(column + {q} * wide, fours - 1))")
            for q in range(tile.fours)
        ]
        for own, first, (is_inside, _) in zip(sums, starts, places):
            terms = shader.let(
                f"select(vec4f(), {read}({first} + 4 * k * {along}, {count} - 4 * k), {is_inside})"
            )
            shader.add(*(f"{total} += {block} * {terms};" for total, block in zip(own, blocks)))
    _finish(shader, node, y, tile, [total for own in sums for total in own])
    return int(batches) * down * across


def _pixels(
    shader: Shader,
    loops: ExitStack,
    window: fused.WindowGeometry,
    places: Sequence[str],
    iterations: Iterations = ALL,
) -> tuple[str, list[tuple[str, str]]]:
    """Enter the loop over a window's cells. Give the cell, and for each place whether it has a pixel, and which."""
    sliding = Sliding(shader, window)
    corners = [*map(sliding.first_cell, places)]
    cell, shift = loops.enter_context(sliding.cells(iterations))
    pixels = [(sliding.pixel(f"{corner} + {shift}"), start) for corner, start in corners]
    return cell, [(is_inside, f"({start} + {pixel})") for (is_inside, pixel), start in pixels]


def _finish(shader: Shader, node: Node, y: Operand, tile: _Tiling, sums: Sequence[str]) -> None:
    """Add up a team's sums, a share for each member. The loop keeps the shader to one copy of the epilogue."""
    (batches, _, _, columns), number, count = node["sizes"], shader.number, len(sums)
    width = batches * columns if node["window"] else columns
    finish = shader.finisher(node.output, y, lanes := lanes_for(columns), width)
    if tile.team > 1:
        shader.declare(f"var<workgroup> shares: array<vec4f, {THREADS * count}>;")
        shader.add(
            *(f"shares[{j * THREADS} + local] = {total};" for j, total in enumerate(sums)),
            "workgroupBarrier();",
        )
        total = f"var sum = vec4f(); for (var t = local % teams; t < {THREADS}; t += teams)"
        total += f" {{ sum += shares[j * {THREADS} + t]; }}"
    else:
        shader.add(f"var sums = array({', '.join(sums)});")
        total = "let sum = sums[j];"
    first, step = _SHARE if tile.team > 1 else ALL
    with shader.block(f"for (var j = {first}; j < {count}; j += {step})"):
        shader.add(
            f"let m = row + j / {tile.fours};",
            f"let n = 4 * (column + j % {tile.fours} * wide);",
            f"let columns = {number(columns)};",
            "if (m >= rows || n >= columns) { continue; }",
            total,
            f"let place = {'batch * columns + n' if node['window'] else 'n'};",
            f"let i = {'m' if node['window'] else '(batch * rows + m)'} * {number(width)} + place;",
            f"{finish}(i, sum, place);"
            if lanes == 4
            else f"for (var l = 0u; l < min(4, columns - n); l++) {{ {finish}(i + l, sum[l], place + l); }}",
        )


@KERNELS.of(fused.depthwise)
def _depthwise(shader: Shader, node: Node, y: Operand) -> int:
    """A thread has a few pixels of its channels, which share each weight."""
    x, size, channels = node.input, node.output.size, node.output.shape[3]
    lanes, pixels = lanes_for(channels), size // channels
    tall, type = 4 if size >= 4 * lanes * _BUSY else 1, type_of(x.dtype, lanes)
    groups = each(shader, enough(pixels, tall) * channels, lanes)
    shader.add(
        f"let channels = {shader.number(channels)};",
        f"let pixels = {shader.number(pixels)};",
        f"let row = i / channels * {tall};",
        "let channel = i % channels;",
    )
    sums, zero = [shader.var(type) for _ in range(tall)], shader.number(node["zero"], "f32")
    with ExitStack() as loops:
        lines = [shader.let(f"min(row + {r}, pixels - 1)") for r in range(tall)]
        cell, places = _pixels(shader, loops, node["window"], lines)
        stored = shader.read(node["weights"], shader.let(f"{cell} * channels + channel"), lanes)
        weight = shader.let(f"{type}({stored}) - {zero}")
        for total, (is_inside, pixel) in zip(sums, places):
            value = shader.read(x, shader.let(f"{pixel} * channels + channel"), lanes)
            shader.add(f"{total} += select({type}(), {value}, {is_inside}) * {weight};")
    finish = shader.finisher(node.output, y, lanes, channels)
    shader.add(
        f"var sums = array({', '.join(sums)});",
        f"for (var j = 0u; j < {tall}; j++) {{",
        f"if (row + j < pixels) {{ {finish}((row + j) * channels + channel, sums[j], channel); }}",
        "}",
    )
    return groups

"""Writes a graph as a plan: shaders, and dispatches over buffers. `engines/webgpu.js` describes the format."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from litewebnn import ops
from litewebnn.backends.plan import Plan
from litewebnn.backends.webgpu import fused, fusion
from litewebnn.backends.webgpu.device import Target
from litewebnn.backends.webgpu.formulas import formula
from litewebnn.backends.webgpu.kernels import cells
from litewebnn.backends.webgpu.kernels.registry import KERNELS, enough
from litewebnn.backends.webgpu.shader import STATUS, Shader
from litewebnn.graph import Graph, Node, Operand
from litewebnn.passes import memory
from litewebnn.passes.assembly import Assembly, At, Emitted, Reuse, View

_WORK_OF_A_SUBMIT = 500_000_000
"""The most multiplications in one submit. A system resets a GPU that takes some seconds over one."""


class _Dispatch(NamedTuple):
    shader: Shader
    groups: int
    result: Operand
    work: int = 0


class _Assembly(Assembly[_Dispatch]):
    def _emit_all(self, graph: Graph) -> list[Emitted[_Dispatch]]:
        self._numbers: dict[Node, int] = {}
        return [*map(self._emit, fusion.groups(graph))]

    def _emit(self, group: fusion.Group) -> Emitted[_Dispatch]:
        last, head = group.nodes[0], group.head
        y, shader = last.output, Shader(formula, {*group.nodes} - {head})
        work: list[_Dispatch | View | Reuse] = []
        if last.op is ops.require:
            number = self._numbers.setdefault(last, len(self._numbers) + 1)
            work.append(_Dispatch(shader, cells.checked(shader, last, number), STATUS))
        if last.op in fusion.VIEWS:
            return Emitted([last], last.inputs, [y], [*work, View(y, At(last.input))])
        sources = [last.input] if last.op in cells.SCATTERS else []
        groups = KERNELS[head.op](shader, head, y) if head else cells.stored(shader, y)
        work += [
            *(Reuse(y, x) for x in sources),
            _Dispatch(shader, groups, y, sum(map(_work, group.nodes))),
        ]
        others = [node for node in reversed(group.nodes) if node is not head and node.op is not ops.reshape]
        return Emitted([head, *others] if head else others, [*sources, *shader.reads], [y], work)

    def _copy(self, source: Operand, result: Operand) -> _Dispatch:
        """Copy whole words, whatever the type: buffers end at a multiple of 16 bytes."""
        shader = Shader(formula)
        groups = cells.each(shader, enough(source.nbytes, 16) * 4, 4)
        shader.storing(STATUS, 4)
        shader.add(f"store(i, {shader.bind(source, 'vec4i')}[i / 4]);")
        return _Dispatch(shader, groups, result)


def _work(node: Node) -> int:
    """A node's work, roughly, in multiplications."""
    window = node["window"].cells if node["window"] else node["window_dimensions"] or ()
    terms = math.prod(window) * (node["sizes"][2] if node.op is fused.product else 1)
    read = sum(x.size for x in node.inputs if not x.is_constant)
    return max(node.output.size * terms, read)


def _cuts(steps: Sequence[_Dispatch]) -> list[int]:
    """The steps before which a new submit starts."""
    cuts, work = [], 0
    for index, step in enumerate(steps):
        if work and work + step.work > _WORK_OF_A_SUBMIT:
            cuts.append(index)
            work = 0
        work += step.work
    return cuts


def make_plan(graph: Graph, target: Target) -> Plan:
    assembly = _Assembly(graph)
    touched = [
        [assembly.home(x).operand for x in (step.result, *step.shader.reads)] for step in assembly.steps
    ]
    weights = [*dict.fromkeys(block for blocks in touched for block in blocks if block.is_constant)]
    given = [STATUS, *graph.inputs, *assembly.outputs, *weights]
    # An input that is updated in place gets the region of its output.
    regions = {block: region for region, block in enumerate(given)}
    lives = memory.lives([x for x in blocks if x not in regions] for blocks in touched)
    numbers, buffers = memory.share(lives, {block: block.nbytes for block in lives})
    regions |= {block: len(given) + number for block, number in numbers.items()}

    sources: dict[str, int] = {}
    steps = []
    for (shader, groups, *_), blocks in zip(assembly.steps, touched):
        rows = enough(groups, target.grid_side)
        steps.append(
            {
                "shader": sources.setdefault(shader.source(), len(sources)),
                "grid": [enough(groups, rows), rows],
                "words": shader.words(groups),
                "regions": [regions[block] for block in blocks],
            }
        )
    body = {
        "shaders": [*sources],
        "steps": steps,
        "cuts": _cuts(assembly.steps),
        "sizes": [x.nbytes for x in (*graph.inputs, *graph.outputs)],
        "buffers": buffers,
        "inPlace": assembly.in_place,
        "checks": [*assembly.checks.values()],
    }
    return Plan([x.type for x in graph.inputs], [y.type for y in graph.outputs], weights, body, assembly.work)

"""Chooses a kernel for each float32 node that has one, and fuses into it the nodes that only it feeds."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.backends.simd.instructions import (
    FUNCTIONS,
    MOST_TAPS,
    OPERATIONS,
    PANEL,
    SLACK,
    At,
    Field,
    Instruction,
    Kind,
    loops,
    panels,
    roomy,
    steps_of,
)
from litewebnn.graph import Array, Graph, Node, Operand, Primitive, constant, shapes
from litewebnn.graph.options import permutation


class Task(NamedTuple):
    """Some nodes, and the instructions that do their work. None leaves the one node to NumPy."""

    nodes: Sequence[Node]
    instructions: Sequence[Instruction] | None


class Chain:
    """A node, and those after it that have been fused in so far."""

    def __init__(self, node: Node, sole_readers: dict[Operand, Node]):
        self.nodes = [node]
        self._sole_readers = sole_readers

    @property
    def result(self) -> Operand:
        return self.nodes[-1].output

    def next(self, *kinds: Primitive[..., Any]) -> Node | None:
        node = self._sole_readers.get(self.result)
        return node if node and node.op in kinds and node.output.type == self.result.type else None

    def _other(self, node: Node) -> Operand:
        return node.inputs[node.input is self.result]

    def per_channel(self, *kinds: Primitive[..., Any]) -> Array | None:
        """Fuse an operator with a constant that varies by nothing but the last axis, and give that."""
        node = self.next(*kinds)
        if not node or not (other := self._other(node)).is_constant or math.prod(other.shape[:-1]) > 1:
            return None
        if node.op is ops.prelu and other is node.input:
            return None
        self.nodes.append(node)
        return np.broadcast_to(other.evaluate().ravel(), self.result.shape[-1])

    def clamp(self) -> list[Field]:
        if node := self.next(ops.relu, ops.clamp):
            self.nodes.append(node)
            return _bounds(node)
        return [-math.inf, math.inf]

    def finish(self) -> list[Field]:
        """Fuse the steps of a `Finish` that follow, and give its fields."""
        scale = residual = None
        if (node := self.next(ops.mul)) and Chain(node, self._sole_readers).next(ops.round_even):
            scale = self.per_channel(ops.mul)
            self.nodes += [self._sole_readers[self.result]] if scale is not None else []
        if (node := self.next(ops.add)) and self._other(node).shape == self.result.shape:
            residual = At(self._other(node))
            self.nodes.append(node)
        bounds, slope = self.clamp(), self.per_channel(ops.prelu)
        if slope is None and (node := self.next(ops.leaky_relu)):
            slope = np.full(self.result.shape[-1], float(node["alpha"]))
            self.nodes.append(node)
        return [
            None if scale is None else roomy(scale),
            residual,
            *bounds,
            None if slope is None else roomy(slope),
        ]


Emitter = Callable[[Node, Chain], Sequence[Instruction] | None]
"""Gives None, before it fuses anything, for a node that its kernel can't take."""

_EMITTERS: dict[str, Emitter] = {}


def select(graph: Graph) -> list[Task]:
    """The graph's work, in an order to do it in. Constant nodes are left out: their readers evaluate them."""
    uses = graph.uses()
    sole_readers = {x: node for node in graph.nodes for x in node.inputs if uses[x] == 1}
    tasks: dict[Node, Task] = {}
    taken: set[Node] = set()
    for node in graph.nodes:
        if node.is_constant or node in taken:
            continue
        chain, emit = Chain(node, sole_readers), _EMITTERS.get(node.op.name)
        floats = [node.input, *node.outputs] if node.op is ops.gather else [*node.inputs, *node.outputs]
        instructions = (
            emit(node, chain) if emit and all(x.dtype == np.float32 and x.size for x in floats) else None
        )
        tasks[chain.nodes[-1]] = Task(chain.nodes, instructions)  # by then, all that it reads is ready
        taken.update(chain.nodes)
        for operand in (x for fused in chain.nodes for x in fused.inputs):
            sole_readers.pop(operand, None)
    return [tasks[node] for node in graph.nodes if node in tasks]


def _emits(*names: str) -> Callable[[Emitter], Emitter]:
    def register(emit: Emitter) -> Emitter:
        _EMITTERS.update(dict.fromkeys(names, emit))
        return emit

    return register


def _bounds(node: Node) -> list[Field]:
    return [*map(float, ops.bounds_of(node))]


def _geometry(node: Node, window: Sequence[int]) -> list[Field]:
    top, _, left, _ = node["padding"]
    return [
        *node.input.shape,
        *node.output.shape[1:],
        *window,
        *node["strides"],
        *node["dilations"],
        top,
        left,
    ]


@_emits("conv2d")
def _convolution(node: Node, chain: Chain) -> Sequence[Instruction] | None:
    order, groups = permutation(node["filter_layout"], "hwio"), node["groups"]
    height, width, depth, outputs = (node["filter"].shape[axis] for axis in order)
    if (
        node["input_layout"] != "nhwc"
        or height * width > MOST_TAPS
        or (groups > 1 and (depth, outputs) != (1, groups))
    ):
        return None
    filter, packing = node["filter"], list[Instruction]()
    weights: Field
    if filter.is_constant:
        weights = (panels if groups == 1 else roomy)(filter.evaluate().transpose(order))
    elif node["filter_layout"] != "hwio":
        return None
    elif groups > 1:
        weights = At(filter)
    else:
        count, rows = -(-outputs // PANEL), height * width * depth
        weights = np.zeros(count * rows * PANEL + SLACK, np.float32)
        nest = loops([count, rows, PANEL], [PANEL, outputs, 1], [rows * PANEL, PANEL, 1], depth=5)
        packing.append([Kind.COPY, At(filter), weights, *(nest or ())])
    kind, bias = (
        Kind.CONVOLVE if groups == 1 else Kind.DEPTHWISE,
        At(node["bias"]) if node["bias"] else roomy(np.zeros(outputs)),
    )
    zeros, finish = roomy(np.zeros(width * depth)), chain.finish()
    geometry = _geometry(node, (height, width))
    return [*packing, [kind, At(node.input), At(chain.result), weights, bias, zeros, *geometry, *finish]]


@_emits("max_pool2d", "average_pool2d")
def _pool(node: Node, chain: Chain) -> Sequence[Instruction] | None:
    window, (batch, *image, channels) = node["window_dimensions"], node.input.shape
    if node["layout"] != "nhwc":
        return None
    if node.op is ops.average_pool2d and [*window] == image and not any(node["padding"]):
        return [
            [
                Kind.SUM,
                At(node.input),
                At(node.output),
                batch,
                math.prod(image),
                channels,
                float(math.prod(image)),
            ]
        ]
    if math.prod(window) > MOST_TAPS:
        return None
    kind, finish = Kind.MAX_POOL if node.op is ops.max_pool2d else Kind.AVERAGE_POOL, chain.finish()
    return [[kind, At(node.input), At(chain.result), None, None, None, *_geometry(node, window), *finish]]


@_emits("matmul")
def _matrix_product(node: Node, chain: Chain) -> Sequence[Instruction] | None:
    a, b = node.inputs
    depth, columns = b.shape[-2:]

    def pointwise(rows: int) -> list[Field]:
        return [1, 1, rows, depth, 1, rows, columns, 1, 1, 1, 1, 1, 1, 0, 0]

    if b.is_constant and b.size == depth * columns:
        weights, given = panels(b.evaluate().reshape(depth, columns)), chain.per_channel(ops.add)
        bias, finish = roomy(np.zeros(columns) if given is None else given), chain.finish()
        return [
            [
                Kind.CONVOLVE,
                At(a),
                At(chain.result),
                weights,
                bias,
                None,
                *pointwise(a.size // depth),
                *finish,
            ]
        ]
    count, sizes = math.prod(node.output.shape[:-2]), [math.prod(x.shape[-2:]) for x in (a, b)]
    if any(x.size not in (size, size * count) for x, size in zip((a, b), sizes)):
        return None
    scratch, bias = np.zeros(depth * (columns + PANEL), np.float32), roomy(np.zeros(columns))
    finish = [None, None, *chain.clamp(), None]
    steps = [size * (x.size > size) for x, size in zip((a, b), sizes)]
    return [
        [
            Kind.MULTIPLY,
            At(a),
            At(chain.result),
            scratch,
            bias,
            None,
            *pointwise(a.shape[-2]),
            *finish,
            At(b),
            count,
            *steps,
        ]
    ]


@_emits(*FUNCTIONS, "relu")
def _unary(node: Node, chain: Chain) -> Sequence[Instruction]:
    is_clamp = node.op in (ops.relu, ops.clamp)
    function, bounds = (
        FUNCTIONS.index("clamp" if is_clamp else node.op.name),
        _bounds(node) if is_clamp else chain.clamp(),
    )
    return [[Kind.UNARY, At(node.input), At(chain.result), function, node.output.size, *bounds]]


@_emits(*OPERATIONS)
def _binary(node: Node, chain: Chain) -> Sequence[Instruction] | None:
    shape = node.output.shape
    nest = loops(shape, *(steps_of(shapes.at_rank(x.shape, len(shape))) for x in node.inputs), depth=4)
    if not nest:
        return None
    bounds = chain.clamp()
    return [
        [Kind.BINARY, *map(At, node.inputs), At(chain.result), OPERATIONS.index(node.op.name), *nest, *bounds]
    ]


@_emits("reduce_sum", "reduce_mean")
def _sum(node: Node, chain: Chain) -> Sequence[Instruction] | None:
    axes = [axis for axis in node["axes"] if node.input.shape[axis] > 1] or [0]
    outer, size, inner = shapes.around(node.input.shape, min(axes), max(axes))
    if outer * inner != node.output.size:  # the axes aren't neighbours
        return None
    return [
        [
            Kind.SUM,
            At(node.input),
            At(node.output),
            outer,
            size,
            inner,
            float(size if node.op is ops.reduce_mean else 1),
        ]
    ]


@_emits("softmax")
def _softmax(node: Node, chain: Chain) -> Sequence[Instruction] | None:
    sizes = shapes.around(node.input.shape, node["axis"])
    return [[Kind.SOFTMAX, At(node.input), At(node.output), *sizes]] if sizes[2] == 1 else None


@_emits("gather")
def _gather(node: Node, chain: Chain) -> Sequence[Instruction] | None:
    if not node["indices"].is_constant:
        return None
    sizes = shapes.around(node.input.shape, node["axis"])
    indices = ops.gather(constant(np.arange(sizes[1], dtype=np.int32)), node["indices"]).evaluate()
    return [[Kind.GATHER, At(node.input), At(node.output), roomy(indices), *sizes, indices.size]]


@_emits("reshape")
def _reshape(node: Node, chain: Chain) -> Sequence[Instruction]:
    """No work: the machine gives both shapes one place."""
    return []


class _Box(NamedTuple):
    source: At | Array
    source_steps: Sequence[int]
    offset: int
    sizes: Sequence[int]


def _boxes(node: Node) -> list[_Box]:
    """The boxes of floats that make up the output of a node that moves them."""
    x, shape = node.input, node.output.shape
    steps, own = steps_of(x.shape), steps_of(shape)
    if node.op is ops.transpose:
        return [_Box(At(x), [steps[axis] for axis in node["permutation"]], 0, shape)]
    if node.op is ops.expand:
        return [_Box(At(x), [0] * (len(shape) - x.rank) + steps, 0, shape)]
    if node.op is ops.slice:
        return [
            _Box(
                At(x, int(np.dot(node["starts"], steps))),
                np.multiply(steps, node["strides"]).tolist(),
                0,
                shape,
            )
        ]
    if node.op is ops.pad:
        inside = _Box(At(x), steps, int(np.dot(node["beginning_padding"], own)), x.shape)
        return [_Box(roomy(float(node["value"])), [0] * x.rank, 0, shape), inside]
    starts = np.cumsum([0, *(part.shape[node["axis"]] for part in node.inputs)]) * own[node["axis"]]
    return [
        _Box(At(part), steps_of(part.shape), int(start), part.shape)
        for part, start in zip(node.inputs, starts)
    ]


@_emits("transpose", "expand", "slice", "pad", "concat")
def _copy(node: Node, chain: Chain) -> Sequence[Instruction] | None:
    if node["mode"] not in (None, "constant"):
        return None
    instructions = []
    for box in _boxes(node):
        if not (nest := loops(box.sizes, box.source_steps, steps_of(node.output.shape), depth=5)):
            return None
        instructions.append([Kind.COPY, box.source, At(node.output, box.offset), *nest])
    return instructions

"""Operators that run a graph repeatedly. Its types are the same in each iteration, so it is compiled once."""

from collections.abc import Callable, Sequence

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.graph import Graph, Node, Operand, Results, TensorType, constant, primitive
from litewebnn.graph.dtypes import ANY
from litewebnn.graph.ir import in_order
from litewebnn.graph.rewrite import substituted
from litewebnn.ops.elementwise import lesser
from litewebnn.ops.indexing import gather, update_slice
from litewebnn.ops.movement import item, reshape, stack

Step = Callable[[Operand, Sequence[Operand]], tuple[Operand, Sequence[Operand]]]
"""A function from an item of a sequence and the state, to an item of the result and the next state."""

LONGEST_UNROLLED = 64
"""The steps of a scan that a backend with no loops of its own still writes out. Compiling takes 6 ms for each."""


def _check_types(what: str, found: Sequence[Operand], wanted: Sequence[TensorType]) -> None:
    if [x.type for x in found] != [*wanted]:
        types = (", ".join(map(str, types)) for types in ([x.type for x in found], wanted))
        raise ShapeError("the body {} {}, not {}".format(what, *types))


@primitive(ANY, webnn=False, public=False)
def loop(state: Sequence[Operand], fixed: Sequence[Operand], body: Graph) -> Results:
    """While the first of `state`, one uint8, is not 0, `body` makes the next state of it and of `fixed`."""
    _check_types("takes", body.inputs, [x.type for x in (*state, *fixed)])
    _check_types("gives", body.outputs, [x.type for x in state])
    return Results.of([x.type for x in state])


loop.ends = False


@primitive(ANY, webnn=False, public=False)
def scan(
    sequence: Operand,
    state: Sequence[Operand],
    fixed: Sequence[Operand],
    body: Graph,
    *,
    backward: bool = False,
) -> Results:
    """`body` takes each item of `sequence` with the state and `fixed`, and gives an item and the next state.

    The results are its items, in the order of the sequence, and the last state.
    """
    each = TensorType(sequence.shape[1:], sequence.dtype)
    _check_types("takes", body.inputs, [each, *(x.type for x in (*state, *fixed))])
    _check_types("gives", body.outputs[1:], [x.type for x in state])
    shape, dtype = body.outputs[0].type
    return Results.of([TensorType((sequence.shape[0], *shape), dtype), *(x.type for x in state)])


@scan.definition
def _unrolled(
    sequence: Operand, state: Sequence[Operand], fixed: Sequence[Operand], body: Graph, backward: bool
) -> list[Operand]:
    way, items = -1 if backward else 1, []
    for index in range(sequence.shape[0])[::way]:
        result, *state = _called(body, [item(sequence, index), *state, *fixed])
        items.append(result)
    return [stack(items[::way]), *state]


def is_loop(node: Node) -> bool:
    """Whether the node is a loop on every backend."""
    return node.op is loop or (node.op is scan and node.input.shape[0] > LONGEST_UNROLLED)


def as_loop(node: Node) -> list[Operand]:
    """A scan's results, by a loop that counts."""
    steps, items = node.input.shape[0], node.output
    empty = constant(np.broadcast_to(items.dtype.type(0), items.shape))
    first = [constant(1, "uint8"), constant(0, "int32"), empty, *node["state"]]
    fixed = [node.input, *node["fixed"]]
    inputs = [Operand(*x.type) for x in (*first, *fixed)]
    _, count, so_far, *state = inputs[: len(first)]
    sequence, *others = inputs[len(first) :]
    index = steps - 1 - count if node["backward"] else count
    result, *following = _called(node["body"], [gather(sequence, index), *state, *others])
    starts = index * [1, *[0] * result.rank]
    so_far, count = update_slice(so_far, reshape(result, (1, *result.shape)), starts), count + 1
    return loop(first, fixed, Graph(inputs, [lesser(count, count.like(steps)), count, so_far, *following]))[
        2:
    ]


def scanned(
    step: Step, sequence: Operand, state: Sequence[Operand], backward: bool = False
) -> tuple[Operand, list[Operand]]:
    """`scan` with a function for its body. What doesn't change from step to step is computed once, before."""
    now, *before = inputs = [Operand(sequence.shape[1:], sequence.dtype), *(Operand(*x.type) for x in state)]
    result, following = step(now, before)
    body, fixed = _closed(inputs, [result, *following])
    items, *last = scan(sequence, state, fixed, body, backward=backward)
    return items, last


def looped(step: Callable[..., Sequence[Operand]], state: Sequence[Operand]) -> list[Operand]:
    """`loop` with a function from the state to the next for its body. What doesn't change is computed once, before."""
    before = [Operand(*x.type) for x in state]
    body, fixed = _closed(before, step(*before))
    return loop(state, fixed, body)


def _closed(inputs: Sequence[Operand], outputs: Sequence[Operand]) -> tuple[Graph, list[Operand]]:
    """The graph of all that depends on `inputs`, and the other operands that it reads, which are its further inputs."""
    varying, read = set(inputs), list[Operand]()
    for node in in_order(outputs):
        if not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
            read += node.inputs
    fixed = {x: Operand(*x.type) for x in (*read, *outputs) if x not in varying and not x.is_constant}
    return Graph([*inputs, *fixed.values()], substituted(Graph([*inputs, *fixed], outputs), fixed)), [*fixed]


def _called(body: Graph, arguments: Sequence[Operand]) -> tuple[Operand, ...]:
    return substituted(body, dict(zip(body.inputs, arguments, strict=True)))

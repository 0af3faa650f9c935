"""GRU and LSTM networks, and their cells.

A weight stacks one block of `hidden_size` rows per gate, in the order that `layout` spells.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from litewebnn import limits
from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import Dims, DType, Operand, Result, Results, constant, primitive, shapes
from litewebnn.graph.dtypes import FLOATS
from litewebnn.graph.ir import OPERATORS, as_list
from litewebnn.graph.primitive import common_dtype
from litewebnn.ops.control import scanned
from litewebnn.ops.linalg import gemm
from litewebnn.ops.movement import item, split, stack

Activations = Sequence[Literal["relu", "sigmoid", "tanh"]]
Direction = Literal["forward", "backward", "both"]


def _check(
    input: Operand, leading: Dims, gates: int, size: int, activations: Activations, **operands: Operand | None
) -> DType:
    """Check the operands of a cell, or with `leading` directions those of a network."""
    shapes.check_rank("input", input.shape, 2 + len(leading))
    if size < 1:
        raise ShapeError(f"hidden_size must be positive, not {size}")
    if len(activations) != gates - 1:
        raise ArgumentError(f"there must be {gates - 1} activations, not {list(activations)}")
    batch, depth = input.shape[-2:]
    rows = gates * size
    expected = {"weight": (rows, depth), "recurrent_weight": (rows, size), "peephole_weight": (3 * size,)}
    for name, operand in operands.items():
        shape = expected.get(name, (rows,) if name.endswith("bias") else (batch, size))
        shapes.check_equal(name, operand.shape if operand else None, (*leading, *shape))
    return common_dtype(input=input, **operands)


def _network_results(
    input: Operand, steps: int, state: Dims, states: int, return_sequence: bool
) -> list[Dims]:
    if steps != input.shape[0]:
        raise ShapeError(f"steps is {steps}, but the input {list(input.shape)} has {input.shape[0]}")
    limits.check("the steps", steps, limits.PIECES)
    return [state] * states + [(steps, *state)] * return_sequence


def _gates(x: Operand, weight: Operand, bias: Operand | None, layout: str) -> dict[str, Operand]:
    return dict(zip(layout, split(gemm(x, weight, c=bias, b_transpose=True), len(layout), axis=1)))


def _network(
    cell: Callable[..., Any],
    input: Operand,
    states: Sequence[Operand | None],
    steps: int,
    hidden_size: int,
    direction: Direction,
    return_sequence: bool,
    **arguments: Any,
) -> list[Operand]:
    """A network as a scan of its cell in each direction."""
    zeros = constant(np.zeros((input.shape[1], hidden_size), input.dtype))

    def one_direction(i: int, direction: str) -> tuple[Operand, list[Operand]]:
        own = {name: item(x, i) if isinstance(x, Operand) else x for name, x in arguments.items()}
        weights = own.pop("weight"), own.pop("recurrent_weight")

        def step(now: Operand, state: Sequence[Operand]) -> tuple[Operand, Sequence[Operand]]:
            following = as_list(cell(now, *weights, *state, hidden_size, **own))
            return following[0], following

        first = [item(state, i) if state else zeros for state in states]
        return scanned(step, input, first, backward=direction == "backward")

    directions = ["forward", "backward"] if direction == "both" else [direction]
    sequences, finals = zip(*map(one_direction, range(2), directions))
    results = [*map(stack, zip(*finals))]
    return [*results, stack(sequences, axis=1)] if return_sequence else results


@primitive(FLOATS)
def gru_cell(
    input: Operand,
    weight: Operand,
    recurrent_weight: Operand,
    hidden_state: Operand,
    hidden_size: int,
    *,
    bias: Operand | None = None,
    recurrent_bias: Operand | None = None,
    reset_after: bool = True,
    layout: Literal["zrn", "rzn"] = "zrn",
    activations: Activations = ("sigmoid", "tanh"),
) -> Result:
    """One step of a GRU on an input [batch, size]. Gives the new hidden state.

    The gates are update (z), reset (r) and new (n). `reset_after` applies the reset gate after the
    recurrent product. `activations` are those of the first two gates, and of the new gate.
    """
    weights = {
        "weight": weight,
        "recurrent_weight": recurrent_weight,
        "bias": bias,
        "recurrent_bias": recurrent_bias,
    }
    dtype = _check(input, (), 3, hidden_size, activations, hidden_state=hidden_state, **weights)
    return Result(hidden_state.shape, dtype)


@gru_cell.definition
def _gru_cell(
    input: Operand,
    weight: Operand,
    recurrent_weight: Operand,
    hidden_state: Operand,
    hidden_size: int,
    reset_after: bool,
    layout: str,
    activations: Activations,
    bias: Operand | None = None,
    recurrent_bias: Operand | None = None,
) -> Operand:
    gate, candidate = (OPERATORS[name] for name in activations)
    fed, recalled = (
        _gates(input, weight, bias, layout),
        _gates(hidden_state, recurrent_weight, recurrent_bias, layout),
    )
    update, reset = (gate(fed[name] + recalled[name]) for name in "zr")
    if reset_after:
        memory = reset * recalled["n"]
    else:
        memory = _gates(reset * hidden_state, recurrent_weight, recurrent_bias, layout)["n"]
    result: Operand = update * hidden_state + (1 - update) * candidate(fed["n"] + memory)
    return result


@primitive(FLOATS)
def gru(
    input: Operand,
    weight: Operand,
    recurrent_weight: Operand,
    steps: int,
    hidden_size: int,
    *,
    bias: Operand | None = None,
    recurrent_bias: Operand | None = None,
    initial_hidden_state: Operand | None = None,
    reset_after: bool = True,
    return_sequence: bool = False,
    direction: Direction = "forward",
    layout: Literal["zrn", "rzn"] = "zrn",
    activations: Activations = ("sigmoid", "tanh"),
) -> Results:
    """`gru_cell` over an input [steps, batch, size]. The other operands have a first axis of directions.

    Gives the last hidden state, and with `return_sequence` also that of each step.
    """
    directions = (2 if direction == "both" else 1,)
    weights = {
        "weight": weight,
        "recurrent_weight": recurrent_weight,
        "bias": bias,
        "recurrent_bias": recurrent_bias,
    }
    dtype = _check(
        input, directions, 3, hidden_size, activations, initial_hidden_state=initial_hidden_state, **weights
    )
    return Results(
        _network_results(input, steps, (*directions, input.shape[1], hidden_size), 1, return_sequence), dtype
    )


@gru.definition
def _gru(input: Operand, initial_hidden_state: Operand | None = None, **arguments: Any) -> list[Operand]:
    return _network(gru_cell, input, [initial_hidden_state], **arguments)


@primitive(FLOATS)
def lstm_cell(
    input: Operand,
    weight: Operand,
    recurrent_weight: Operand,
    hidden_state: Operand,
    cell_state: Operand,
    hidden_size: int,
    *,
    bias: Operand | None = None,
    recurrent_bias: Operand | None = None,
    peephole_weight: Operand | None = None,
    layout: Literal["iofg", "ifgo"] = "iofg",
    activations: Activations = ("sigmoid", "tanh", "tanh"),
) -> Results:
    """One step of an LSTM on an input [batch, size]. Gives the new hidden state and cell state.

    The gates are input (i), output (o), forget (f) and cell (g); peepholes are in the order i, o, f.
    `activations` are those of the first three gates, of the cell gate, and of the cell state.
    """
    weights = {
        "weight": weight,
        "recurrent_weight": recurrent_weight,
        "bias": bias,
        "recurrent_bias": recurrent_bias,
    }
    others = {"hidden_state": hidden_state, "cell_state": cell_state, "peephole_weight": peephole_weight}
    return Results(
        [hidden_state.shape] * 2, _check(input, (), 4, hidden_size, activations, **weights, **others)
    )


@lstm_cell.definition
def _lstm_cell(
    input: Operand,
    weight: Operand,
    recurrent_weight: Operand,
    hidden_state: Operand,
    cell_state: Operand,
    hidden_size: int,
    layout: str,
    activations: Activations,
    bias: Operand | None = None,
    recurrent_bias: Operand | None = None,
    peephole_weight: Operand | None = None,
) -> list[Operand]:
    gate, candidate, squash = (OPERATORS[name] for name in activations)
    fed, recalled = (
        _gates(input, weight, bias, layout),
        _gates(hidden_state, recurrent_weight, recurrent_bias, layout),
    )
    sums = {name: fed[name] + recalled[name] for name in layout}
    for name, peephole in zip("iof", split(peephole_weight, 3) if peephole_weight else ()):
        sums[name] += peephole * cell_state
    cell = gate(sums["f"]) * cell_state + gate(sums["i"]) * candidate(sums["g"])
    return [gate(sums["o"]) * squash(cell), cell]


@primitive(FLOATS)
def lstm(
    input: Operand,
    weight: Operand,
    recurrent_weight: Operand,
    steps: int,
    hidden_size: int,
    *,
    bias: Operand | None = None,
    recurrent_bias: Operand | None = None,
    peephole_weight: Operand | None = None,
    initial_hidden_state: Operand | None = None,
    initial_cell_state: Operand | None = None,
    return_sequence: bool = False,
    direction: Direction = "forward",
    layout: Literal["iofg", "ifgo"] = "iofg",
    activations: Activations = ("sigmoid", "tanh", "tanh"),
) -> Results:
    """`lstm_cell` over an input [steps, batch, size]. The other operands have a first axis of directions.

    Gives the last hidden state and cell state, and with `return_sequence` also each step's hidden state.
    """
    directions = (2 if direction == "both" else 1,)
    weights = {
        "weight": weight,
        "recurrent_weight": recurrent_weight,
        "bias": bias,
        "recurrent_bias": recurrent_bias,
    }
    states = {"initial_hidden_state": initial_hidden_state, "initial_cell_state": initial_cell_state}
    dtype = _check(
        input, directions, 4, hidden_size, activations, peephole_weight=peephole_weight, **weights, **states
    )
    return Results(
        _network_results(input, steps, (*directions, input.shape[1], hidden_size), 2, return_sequence), dtype
    )


@lstm.definition
def _lstm(
    input: Operand,
    initial_hidden_state: Operand | None = None,
    initial_cell_state: Operand | None = None,
    **arguments: Any,
) -> list[Operand]:
    return _network(lstm_cell, input, [initial_hidden_state, initial_cell_state], **arguments)

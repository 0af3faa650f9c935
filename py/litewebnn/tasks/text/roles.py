"""Tells which of a model's inputs takes a text's ids, which their mask, and which their segments."""

from collections.abc import Sequence
from typing import NamedTuple

from litewebnn.errors import ArgumentError
from litewebnn.graph import Operand
from litewebnn.model import Model
from litewebnn.tasks.spec import Basis, Fact

ROLES = "ids", "mask", "segments"
_WORDS = {
    "mask": "mask",
    "segment": "segments",
    "type": "segments",
    "position": None,
    "ids": "ids",
    "token": "ids",
}
"""The role of an input that has one of these in its name. The first that it has decides."""
_MOST_SEGMENTS = 16


class EmbeddingTable(NamedTuple):
    rows: int
    width: int
    is_indexed: bool
    """Whether its rows are gathered. Otherwise it is multiplied by rows that are one-hot."""


def tables_of(model: Model) -> dict[int, EmbeddingTable]:
    """The largest table of weights from which each input alone picks rows, by the input's index."""
    if not (whole := model.program().whole()):
        return {}
    # The operands that are made of one input and constants alone, and that no table has gone into.
    sources: dict[Operand, int] = {operand: i for i, operand in enumerate(whole.graph.inputs)}
    tables: dict[int, EmbeddingTable] = {}
    for node in whole.graph.work:
        used = {sources.get(operand) for operand in node.inputs if not operand.is_constant}
        if len(used) != 1 or (source := used.pop()) is None:
            continue
        name, first = node.op.name, node.inputs[0]
        if name in ("gather", "gather_nd") and first.is_constant and len(first.shape) == 2:
            table = EmbeddingTable(first.shape[0], first.shape[1], True)
        elif name in ("gemm", "matmul", "quantized_product") and node.inputs[1].is_constant:
            table = EmbeddingTable(first.shape[-1], node.outputs[0].shape[-1], False)
        else:
            sources |= dict.fromkeys(node.outputs, source)
            continue
        tables[source] = max(table, tables.get(source, table))
    return tables


def embeddings_of(model: Model) -> EmbeddingTable | None:
    """The table that has a row for each piece of the vocabulary, if the graph shows it."""
    return max((table for table in tables_of(model).values() if table.is_indexed), default=None)


def roles_of(model: Model, given: Sequence[str] | None) -> Fact:
    """One of `ROLES` for each input. `given` are the caller's."""
    names = [info.name for info in model.inputs]
    if given is not None:
        if not (isinstance(given, list | tuple) and len(given) == len(names) and _are_whole(given)):
            raise ArgumentError(
                f"roles= must have one of {ROLES} for each of the inputs {names}, with 'ids' and none twice"
            )
        return Fact(tuple(given), Basis.OPTION, "you passed roles=")
    if len(names) == 1:
        return Fact(("ids",), Basis.SHAPES, "the model has one input")
    named = [next((role for word, role in _WORDS.items() if word in name.lower()), None) for name in names]
    if _are_whole(traced := _traced(model)) and not any("position" in name.lower() for name in names):
        return Fact(traced, Basis.GRAPH, "the tables that the inputs index")
    if _are_whole(named):
        return Fact(tuple(named), Basis.GRAPH, "the inputs' names")
    raise ArgumentError(
        f"neither the graph nor the names tell which of the inputs {names} takes what."
        f" Pass one of {ROLES} for each, as in roles={list(ROLES[: len(names)])}"
    )


def _traced(model: Model) -> tuple[str | None, ...]:
    """The ids index the largest table, the segments a small one, and the mask none."""
    tables = tables_of(model)
    most = max((table.rows for table in tables.values()), default=0)

    def role(table: EmbeddingTable | None) -> str | None:
        if not table:
            return "mask"
        return "ids" if table.rows == most else "segments" if table.rows <= _MOST_SEGMENTS else None

    return tuple(role(tables.get(i)) for i in range(len(model.inputs)))


def _are_whole(roles: Sequence[object]) -> bool:
    return "ids" in roles and all(role in ROLES and roles.count(role) == 1 for role in roles)

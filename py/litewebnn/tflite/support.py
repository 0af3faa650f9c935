"""Refuses a signature that needs what litewebnn lacks. It names all of it, and what to do."""

from collections import Counter
from collections.abc import Mapping

from litewebnn.errors import UnsupportedError
from litewebnn.runtime.subgraph import Control
from litewebnn.tflite import weights
from litewebnn.tflite.converters import converter_of
from litewebnn.tflite.file import File, TfliteOperator, TfliteSubgraph

CONTROL_FLOW: Mapping[str, Control] = {"IF": "if", "WHILE": "while", "STABLEHLO_COMPOSITE": "call"}
"""These have no converter, since the runtime traces their subgraphs."""


def check(subgraph: TfliteSubgraph) -> None:
    if lacks := _lacks(subgraph):
        advice = dict.fromkeys(filter(None, map(_advice, _missing(subgraph))))
        raise UnsupportedError(
            ". ".join([f"the model needs what litewebnn doesn't have: {', '.join(lacks)}", *advice])
        )


def runnable(file: File) -> list[TfliteOperator]:
    """The operators of the signatures that lack nothing, each once."""
    signatures = (file.main, *file.signatures.values())
    entries = {entry.subgraph_index: entry.subgraph for entry in signatures}.values()
    return [*{id(op): op for entry in entries if not _lacks(entry) for op in entry.reachable()}.values()]


def _missing(subgraph: TfliteSubgraph) -> list[TfliteOperator]:
    return [
        op
        for op in subgraph.reachable()
        if not converter_of(op) and (op.is_custom or op.kind not in CONTROL_FLOW)
    ]


def _lacks(subgraph: TfliteSubgraph) -> list[str]:
    counts = Counter(operator.kind for operator in _missing(subgraph))
    lacks = [f"{kind} ({count} times)" if count > 1 else kind for kind, count in counts.items()]
    kinds = {tensor.kind for op in subgraph.reachable() for tensor in (*op.inputs, *op.outputs) if tensor}
    return lacks + [f"tensors of type {kind}" for kind in sorted(kinds) if not weights.is_supported(kind)]


def _advice(operator: TfliteOperator) -> str | None:
    if not operator.is_custom:
        return None
    if operator.kind == "edgetpu-custom-op":
        return "It is compiled for an Edge TPU: use the file that was given to edgetpu_compiler"
    if operator.kind.startswith("Flex"):
        return (
            "Flex operators need TensorFlow itself: convert the model without SELECT_TF_OPS, or register them"
        )
    return "A custom operator can be supplied with litewebnn.register_operator"

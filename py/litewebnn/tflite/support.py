"""Refuses a model that needs what litewebnn lacks. It names all of it, and what to do."""

from collections import Counter

from litewebnn.errors import UnsupportedError
from litewebnn.tflite import weights
from litewebnn.tflite.converters import converter_of
from litewebnn.tflite.file import File, Operator

CONTROL_FLOW = ("IF", "WHILE", "STABLEHLO_COMPOSITE")
"""These have no converter: `importer` and `program` run their subgraphs."""


def check(file: File) -> None:
    entries = [file.main, *file.signatures.values()]  # a subgraph that nothing calls may need what it likes
    operators = {
        id(operator): operator for entry in entries for operator in entry.subgraph.reachable()
    }.values()
    missing = [
        op for op in operators if not converter_of(op) and (op.is_custom or op.kind not in CONTROL_FLOW)
    ]
    counts = Counter(operator.kind for operator in missing)
    lacks = [f"{kind} ({count} times)" if count > 1 else kind for kind, count in counts.items()]
    kinds = {
        tensor.kind for operator in operators for tensor in (*operator.inputs, *operator.outputs) if tensor
    }
    lacks += [f"tensors of type {kind}" for kind in sorted(kinds) if not weights.is_supported(kind)]
    if lacks:
        advice = "".join(f". {text}" for text in dict.fromkeys(filter(None, map(_advice, missing))))
        raise UnsupportedError(f"the model needs what litewebnn doesn't have: {', '.join(lacks)}{advice}")


def _advice(operator: Operator) -> str | None:
    if not operator.is_custom:
        return None
    if operator.kind == "edgetpu-custom-op":
        return "It is compiled for an Edge TPU: use the file that was given to edgetpu_compiler"
    if operator.kind.startswith("Flex"):
        return (
            "Flex operators need TensorFlow itself: convert the model without SELECT_TF_OPS, or register them"
        )
    return "A custom operator can be supplied with litewebnn.register_operator"

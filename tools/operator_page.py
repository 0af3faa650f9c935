"""Makes docs/operators.md from the operator records and the converters."""

import textwrap
from typing import Any

import onnx

from litewebnn import ops
from litewebnn.backends.webnn.faults import FAULTS
from litewebnn.graph import Primitive
from litewebnn.graph.ir import OPERATORS
from litewebnn.onnx.converters import CONVERTERS
from litewebnn.onnx.file import NEWEST_OPSET, OLDEST_OPSET
from litewebnn.tflite.converters import BUILTINS, CUSTOM
from litewebnn.tflite.flatbuffer import MODEL
from litewebnn.tflite.support import CONTROL_FLOW

GIVE_INTEGERS = (ops.not_equal, ops.is_nan, ops.is_infinite, ops.quantize_linear)
_MICROSOFT = "com.microsoft."
NOT_OPERATORS = ("CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES")
REFUSED = """Of these, LiteRT runs only `STABLEHLO_CASE`. A refusal names each one that a signature has."""

INTRODUCTION = """# Operators

Generated from the code by `python dev.py generate`.

## Graph operators

`GraphBuilder` has the {count} that WebNN has, and {own}. Importers and passes make the
rest. An editor, or `help(builder.conv2d)`, shows each one's options.

- **NumPy** is a *kernel* of its own, or the operator's *definition* in other operators.
- **Data types** are those of the first operand. Floats are float16, float32 and float64; WebNN lacks the last.
  Where a browser lacks a type, the node works in a wider one, or else on NumPy.
- **Derivative** is a *rule* of its own in other operators, or that of its *definition*. No gradient flows through
  integers or masks. [Training](training.md#gradients) says what ties and kinks give.

| Operator | WebNN | NumPy | Derivative | Data types |
|---|---|---|---|---|
"""

FAULTS_INTRODUCTION = """
## Browser faults

What Chromium 158 gets wrong or refuses, though its limits allow it. litewebnn rewrites each into calls
that any browser gets right.

| Fault | Symptom | Operators |
|---|---|---|
"""


def render() -> str:
    operators = [op for _, op in sorted(OPERATORS.items()) if isinstance(op, Primitive)]
    own = ", ".join(f"`{op.name}`" for op in operators if op.is_public and not op.webnn)
    page = INTRODUCTION.format(count=sum(bool(op.webnn) for op in operators), own=own) + "".join(
        map(_row, operators)
    )
    page += FAULTS_INTRODUCTION
    for name, fault in FAULTS.items():
        page += f"| {name} | {fault.symptom} | {', '.join(f'`{op.name}`' for op in fault.operators)} |\n"
    return page + _litert() + _onnx()


def _row(op: Primitive[..., Any]) -> str:
    webnn = f"`{op.webnn}`" if op.webnn else "none"
    numpy = "kernel" if op.compute else "definition" if op.define else "turn by turn"
    derivative = "rule" if op.derive else "definition" if op.define and op not in GIVE_INTEGERS else "none"
    return f"| `{op.name}` | {webnn} | {numpy} | {derivative} | {op.takes.words} |\n"


def _litert() -> str:
    builtins = [name for name in MODEL.enums["BuiltinOperator"] if name and name not in NOT_OPERATORS]
    webnn = [name for name in builtins if name in CONTROL_FLOW or (name in BUILTINS and BUILTINS[name].webnn)]
    numpy = [name for name in builtins if name in BUILTINS and name not in webnn]
    groups = {
        "WebNN": (
            webnn,
            "These become graph operators. Python runs control flow around its compiled subgraphs.",
        ),
        "NumPy only": (
            numpy,
            "WebNN has nothing to express these in. Only they fall back, not the whole model.",
        ),
        "Refused": ([name for name in builtins if name not in webnn + numpy], REFUSED),
        "Custom, on WebNN": (
            [name for name, custom in CUSTOM.items() if custom.webnn],
            "MediaPipe's, those that LiteRT's own tools write, and TensorFlow's Flex operators.",
        ),
        "Custom, on NumPy": (
            [name for name, custom in CUSTOM.items() if not custom.webnn],
            "The front end of a speech model, the last step of an SSD, and more Flex operators.",
        ),
    }
    return f"\n## LiteRT operators\n\nLiteRT's schema has {len(builtins)} builtins.\n" + _listed(groups)


def _onnx() -> str:
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    read = standard & {*CONVERTERS, "If", "Loop", "Scan", "Identity", "Constant"}
    contributed = [name.removeprefix(_MICROSOFT) for name in CONVERTERS if name.startswith(_MICROSOFT)]
    groups = {
        "Read": (
            [*read],
            f"In the opsets from {OLDEST_OPSET} to {NEWEST_OPSET}. [ONNX](onnx.md) has the exceptions.",
        ),
        "Not read": ([*standard - read], "A refusal names each one that a file has."),
        "From com.microsoft": (
            contributed,
            "Those that ONNX Runtime's quantizers and its optimizer of encoders write.",
        ),
    }
    return "\n## ONNX operators\n" + _listed(groups)


def _listed(groups: dict[str, tuple[list[str], str]]) -> str:
    page = ""
    for title, (names, remark) in groups.items():
        listed = textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)), 110)
        page += f"\n### {title}: {len(names)}\n\n{remark}\n\n{listed}\n"
    return page

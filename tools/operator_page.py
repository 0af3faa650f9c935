"""Makes docs/operators.md from the operator records and the converters."""

from typing import Any

from litewebnn.backends.webnn.faults import FAULTS
from litewebnn.graph import Primitive
from litewebnn.graph.ir import OPERATORS
from litewebnn.tflite.converters import CONVERTERS

INTRODUCTION = """# Operators

Generated from the code by `python dev.py generate`.

## Graph operators

`GraphBuilder` has the {count} that WebNN has. An editor, or `help(builder.conv2d)`, shows each one's options.

- **NumPy** is a *kernel* of its own, or the operator's *definition* in other operators.
- **Data types** are those of the first operand. Floats are float16, float32 and float64; WebNN lacks the last.
  Where a browser lacks a type, the node works in a wider one, or else on NumPy.
- **Derivative** is empty throughout: litewebnn has no autograd.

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
    operators = [op for _, op in sorted(OPERATORS.items())]
    page = INTRODUCTION.format(count=sum(bool(op.webnn) for op in operators)) + "".join(map(_row, operators))
    page += FAULTS_INTRODUCTION
    for name, fault in FAULTS.items():
        page += f"| {name} | {fault.symptom} | {', '.join(f'`{op.name}`' for op in fault.operators)} |\n"
    return page + _litert()


def _row(op: Primitive[..., Any]) -> str:
    webnn = f"`{op.webnn}`" if op.webnn else "none"
    return f"| `{op.name}` | {webnn} | {'kernel' if op.compute else 'definition'} | | {op.takes.words} |\n"


def _litert() -> str:
    return "\n## LiteRT operators\n\n" + ", ".join(f"`{kind}`" for kind in sorted(CONVERTERS)) + "\n"

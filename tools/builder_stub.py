"""Makes the stub that shows `GraphBuilder`'s operators, with signatures and docstrings, to an editor."""

import inspect
import re
import subprocess
import sys
import textwrap
from collections.abc import Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from numpy.typing import DTypeLike

from litewebnn.authoring.operators import Operators
from litewebnn.graph import Primitive

HEADER = '''"""Generated from the operators by `python dev.py generate`."""

from collections.abc import Sequence
from typing import Literal

from numpy.typing import DTypeLike

from litewebnn.graph import Operand

class Operators:
'''


def render() -> str:
    methods = [_method(op) for _, op in sorted(vars(Operators).items()) if isinstance(op, Primitive)]
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", __file__ + "i"]
    return subprocess.check_output(
        command, input=HEADER + textwrap.indent("".join(methods), "    "), encoding="utf-8"
    )


def _method(op: Primitive[..., Any]) -> str:
    signature = inspect.signature(op)
    parameters = [
        f"{name}: {_spelled(p.annotation)}" + ("" if p.default is p.empty else f" = {p.default!r}")
        for name, p in signature.parameters.items()
    ]
    parameters.insert(len(op.positional), "*")
    paragraphs = (textwrap.fill(text, 96) for text in re.split(r"\n\s*\n", inspect.getdoc(op) or ""))
    doc = textwrap.indent('"""' + "\n\n".join(paragraphs) + '"""', "    ")
    return (
        f"def {op.name}(self, {', '.join(parameters)}) -> {_spelled(signature.return_annotation)}:\n{doc}\n"
    )


def _spelled(annotation: Any) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation == DTypeLike:
        return "DTypeLike"
    if origin is Literal:
        return f"Literal{list(parts)}"
    if origin in (Union, UnionType):
        return " | ".join(map(_spelled, parts))
    if origin in (Sequence, list):
        return f"{origin.__name__}[{_spelled(parts[0])}]"
    return "None" if annotation is NoneType else str(annotation.__name__)

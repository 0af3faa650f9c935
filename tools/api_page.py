"""Makes docs/api.md from the signatures and the docstrings of the public names."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from litewebnn.graph import Primitive

MODULES = [
    "litewebnn",
    *(f"litewebnn.{name}" for name in "nn optim interpreter display page tasks testing".split()),
]
INTERNAL = set(
    """
    Checkpoint CompiledStep Comparison Lowerable Model Operand Optimizer Report Session SignatureRunner
    LiteRtNode.apply Operand.of Operand.made_by Parameter.fitted Parameter.operand Profile.of Session.start
    Tensor.operand Optimizer.cells Optimizer.rates Optimizer.count_step SGD.rule AdamW.rule AdamW.count_step
    Adam.rule Session.as_callee
    Quantization.quantize Quantization.dequantize Task Task.fits Detections Landmarks Segmentation
    Ranking.scene Detections.scene Landmarks.scene Segmentation.scene
""".split()
)
"""The constructors and the members that only the package itself calls."""
INTRODUCTION = """# API

Generated from the docstrings by `python dev.py generate`. [Operators](operators.md) lists those of `GraphBuilder`.
"""


def render() -> str:
    lines = [INTRODUCTION]
    for module in map(import_module, MODULES):
        lines += [f"## {module.__name__}\n", f"{inspect.getdoc(module)}\n"]
        for name in module.__all__:
            if not inspect.ismodule(thing := getattr(module, name)):
                lines += [f"### {name}\n", *_entry(name, thing)]
    return "\n".join(lines)


def _entry(name: str, thing: Any) -> Iterator[str]:
    if not inspect.isclass(thing):
        yield f"`{_call(name, thing)}`\n\n{inspect.getdoc(thing) or ''}\n"
        return
    bases = [base for base in thing.__mro__ if base.__module__.startswith("litewebnn")]
    public = next((base for base in bases[1:] if _is_public(base)), None)
    is_made = name not in INTERNAL and any(
        "__init__" in vars(base) or "_fields" in vars(base) for base in bases
    )
    kind = f", a kind of `{public.__name__}`" if public else ""
    text = inspect.cleandoc(thing.__doc__ or "")
    doc = f"\n{text}\n" if text and not text.startswith(f"{name}(") else ""  # a dataclass makes one up
    yield f"`{_call(name, thing) if is_made else name}`{kind}\n{doc}"
    members = {
        key: member
        for base in bases[: bases.index(public) if public else None][::-1]
        for key, member in vars(base).items()
        if (key[0] != "_" or key == "__call__")
        and not isinstance(member, Primitive)
        and getattr(member, "__name__", "") != "<lambda>"  # an operand's method for each operator
        and f"{name}.{key}" not in INTERNAL
    }
    rows = [
        *filter(None, (_member(key, getattr(member, "__func__", member)) for key, member in members.items()))
    ]
    yield from [*rows, ""] if rows else []


def _is_public(kind: type) -> bool:
    return any(kind.__name__ in import_module(name).__all__ for name in MODULES)


def _member(name: str, member: Any) -> str | None:
    if not inspect.isfunction(member) and not isinstance(member, property):
        return None
    doc = re.sub(r"\s+", " ", member.__doc__ or "").strip()
    return f"- `{name if isinstance(member, property) else _call(name, member)}`{f': {doc}' if doc else ''}"


def _call(name: str, thing: Any) -> str:
    """Its signature, without the annotations, which an editor shows better."""
    parameters = [
        p.replace(annotation=p.empty)
        for p in inspect.signature(thing).parameters.values()
        if p.name not in ("self", "cls")
    ]
    is_awaited = inspect.iscoroutinefunction(thing) or "Coroutine" in str(
        inspect.signature(thing).return_annotation
    )
    listed = re.sub(r"<(\w+\.\w+): .*?>", r"\1", str(inspect.Signature(parameters)))
    return f"{'await ' if is_awaited else ''}{name}{listed}"

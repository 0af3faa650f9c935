"""Spells an option in a message as its reader would pass it: as a keyword in Python, or as a command's flag."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_as_flags = ContextVar("as_flags", default=False)


@contextmanager
def as_flags() -> Iterator[None]:
    """The messages that are made inside this context are for the user of a command."""
    token = _as_flags.set(True)
    try:
        yield
    finally:
        _as_flags.reset(token)


def spelled(name: str, value: str | tuple[float, float] | None = None) -> str:
    """An option with its value, if any: `scores="sigmoid"` or `--scores sigmoid`."""
    if not _as_flags.get():
        return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value or ''}"
    if (name, value) == ("range", "imagenet"):
        return "--imagenet"
    if name == "shapes":
        return "--shape NAME=SIZES"
    values = [value] if isinstance(value, str) else value or ()
    return " ".join([f"--{name.replace('_', '-')}", *map(str, values)])


def for_tensors() -> str:
    """The end of an advice to run a model with no task."""
    return "with --tensors" if _as_flags.get() else "with lw.load and compile"

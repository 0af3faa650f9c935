"""What a task knows of its model: plain facts, each settled once as the task loads, and each with its evidence."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from litewebnn.io.options import spelled
from litewebnn.markup import table

_MOST_SHOWN = 3
"""How many items of a long list are printed."""


class Basis(IntEnum):
    """What a fact rests on. A later member overrules an earlier one."""

    DEFAULT = 0
    """What the family's maker does unless told otherwise."""
    SHAPES = 1
    """Shapes that match one family exactly."""
    GRAPH = 2
    """The operators that make an output or read an input, or the tensors' names."""
    METADATA = 3
    """The file's metadata, its packed record, or the config files beside it."""
    OPTION = 4
    """What the caller passed."""


class Fact(NamedTuple):
    """`value` is plain data. `evidence` says how it is known, as in "the output comes from a softmax"."""

    value: Any
    basis: Basis
    evidence: str


class Reading(NamedTuple):
    """One account of what a model is. Its `kind` may be one that no task reads yet, such as "heatmaps"."""

    kind: str
    family: str | None
    basis: Basis
    evidence: str


def option(name: str, value: Any) -> Fact | None:
    """The fact that the caller passed as `name=`, if they did."""
    return None if value is None else Fact(value, Basis.OPTION, f"you passed {spelled(name)}")


class Spec(Mapping[str, Any]):
    """The value of each fact, as `spec["family"]` or `spec.family`. It prints each with its evidence."""

    def __init__(self) -> None:
        self.facts: dict[str, Fact] = {}

    def settle(self, name: str, *candidates: Fact | None) -> Any:
        """Note the candidate that has the strongest basis, and give its value. With no candidate, give None."""
        known = [fact for fact in candidates if fact]
        if not known:
            return None
        self.facts[name] = max(known, key=lambda fact: fact.basis)
        return self[name]

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """Each fact's `value`, `basis` and `evidence`."""
        return {
            name: fact._asdict() | {"basis": fact.basis.name.lower()} for name, fact in self.facts.items()
        }

    def __getitem__(self, name: str) -> Any:
        return self.facts[name].value

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("facts", ()):
            raise AttributeError(f"this task's spec has no fact named {name!r}")
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.facts)

    def __len__(self) -> int:
        return len(self.facts)

    def rows(self) -> list[tuple[str, str, str]]:
        """Each fact's name, value and evidence, as text."""
        return [(name, _shown(fact.value), fact.evidence) for name, fact in self.facts.items()]

    def __repr__(self) -> str:
        rows = self.rows()
        names, values = (max((len(row[i]) for row in rows), default=0) for i in (0, 1))
        return "\n".join(f"{name:{names}}  {value:{values}}  {evidence}" for name, value, evidence in rows)

    def _repr_html_(self) -> str:
        return table(self.rows(), ("Fact", "Value", "Evidence"))


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple) and len(value) > 2 * _MOST_SHOWN:
        return f"{', '.join(map(str, value[:_MOST_SHOWN]))}, … ({len(value):,} in all)"
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

"""Tells which output of a model of landmarks is which. Converters reorder outputs, so their order tells nothing."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from litewebnn.errors import ArgumentError
from litewebnn.model import Model
from litewebnn.tasks.ports import size_of
from litewebnn.tasks.spec import Basis, Fact, Spec, option

_NUMBERED = re.compile(r"Identity(?:_(\d+))?(?::0)?|(?:Stateful)?PartitionedCall:(\d+)|output_(\d+)")
"""TensorFlow's names for outputs that have none. They keep the order in which the model's author listed them."""


class Role(NamedTuple):
    """How to know the output that has one meaning."""

    sizes: tuple[int, ...]
    number: int
    """The output's index in MediaPipe's own model."""
    words: str
    """A pattern that its name has, and that the names of other outputs of its size don't."""
    need: Literal["required", "refining", "extra"] = "required"
    """A model may lack the last two. The points don't depend on an extra, so it is left out if it can't be told."""

    def candidates(self, model: Model) -> list[int]:
        return [i for i, info in enumerate(model.outputs) if size_of(info) in self.sizes]


def settle_outputs(
    spec: Spec, model: Model, roles: Mapping[str, Role], given: Mapping[str, str] | None
) -> dict[str, int]:
    """Settle the output of each role that the model has, and give their indices. `given` is the caller's `outputs=`."""
    if not isinstance(given, Mapping | None) or not (given or {}).keys() <= roles.keys():
        raise ArgumentError(f"outputs= is a dict of outputs' names for any of {[*roles]}, not {given!r:.80}")
    names, indices = [info.name for info in model.outputs], dict[str, int]()
    for name, role in roles.items():
        candidates, passed = [names[i] for i in role.candidates(model)], (given or {}).get(name)
        if passed is not None and passed not in candidates:
            raise ArgumentError(f"the output with the {name} must be one of {candidates}, not {passed!r:.60}")
        if role.need == "extra":
            candidates = [each for each in candidates if names.index(each) not in indices.values()]
        chosen = spec.settle(f"{name}_output", option("outputs", passed), _evident(candidates, role))
        if chosen is None and (not candidates or role.need == "extra"):
            continue
        if chosen is None:
            raise ArgumentError(
                f"the outputs {candidates} have one size, and their names don't tell which has the {name}. Pass "
                + " or ".join(f"outputs={ {name: each} }" for each in candidates)
            )
        indices[name] = names.index(chosen)
    if len({*indices.values()}) < len(indices):
        raise ArgumentError(f"one output can't have two roles: { {k: names[i] for k, i in indices.items()} }")
    return indices


def _evident(names: list[str], role: Role) -> Fact | None:
    """The output among these that the file shows to have this role, if it shows just one."""
    worded = [name for name in names if re.search(role.words, name, re.IGNORECASE)]
    numbered = [name for name in names if _number_in(name) == role.number]
    for found, basis, evidence in (
        (names, Basis.SHAPES, "no other output has its size"),
        (worded, Basis.GRAPH, "its name says so"),
        (numbered, Basis.GRAPH, "its name has the number of that output of MediaPipe's model"),
    ):
        if len(found) == 1:
            return Fact(found[0], basis, evidence)
    return None


def _number_in(name: str) -> int | None:
    match = _NUMBERED.fullmatch(name)
    return int("".join(match.groups("")) or 0) if match else None

"""What a task is made of: the models and files in its source, and what the caller adds."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from litewebnn.errors import ArgumentError, located
from litewebnn.files import AnyPath, BytesLike
from litewebnn.io.ranges import Range
from litewebnn.loading import ModelFile, Shapes
from litewebnn.model import Model

Source = AnyPath | BytesLike | Model


class Parts(NamedTuple):
    """`files` are those packed with the models, such as a vocabulary. The rest is as the caller gave it."""

    models: tuple[Model, ...]
    files: Mapping[str, bytes]
    labels: tuple[str, ...] | None = None
    range: Range | None = None
    tokenizer: Any = None
    outputs: Mapping[str, str] | None = None
    sample_rate: int | None = None
    signature: str | None = None
    family: str | None = None
    scores: str | None = None
    boxes: str | None = None
    roles: Sequence[str] | None = None
    pooling: str | None = None

    @property
    def model(self) -> Model:
        """The first model, entered by the caller's signature if there is one."""
        first = self.models[0]
        if self.signature is None:
            return first
        return Model(first.program(self.signature), files=first.files, source=first.source)


def opened(source: Source, shapes: Shapes | None = None) -> Parts:
    if isinstance(source, Model):
        if shapes:
            raise ArgumentError("a Model has its shapes already: pass them to lw.load")
        return Parts((source,), source.files)
    if isinstance(source, BytesLike):
        return Parts(*ModelFile(bytes(source)).models(shapes))
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(f"a task is loaded from a path, bytes or a Model, not {type(source).__name__}")
    file = ModelFile.at(source)
    with located(file.name):
        return Parts(*file.models(shapes))

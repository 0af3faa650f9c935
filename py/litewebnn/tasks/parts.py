"""What a task is made of: the models and files in its source, and what the caller adds."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from litewebnn import loading
from litewebnn.errors import ArgumentError, located
from litewebnn.files import AnyPath, BytesLike, read_bytes
from litewebnn.io.ranges import Range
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


def opened(source: Source) -> Parts:
    if isinstance(source, Model):
        return Parts((source,), source.files)
    if isinstance(source, BytesLike):
        return Parts(*loading.models_in(bytes(source)))
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(f"a task is loaded from a path, bytes or a Model, not {type(source).__name__}")
    data = read_bytes(source)
    with located(os.fspath(source)):
        return Parts(*loading.models_in(data))

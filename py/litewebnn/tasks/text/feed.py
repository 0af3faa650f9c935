"""Makes a model's inputs of a text or a pair of texts, in as many windows as it takes to see all of it."""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from math import ceil
from typing import NamedTuple

import numpy as np

from litewebnn.errors import ArgumentError, DTypeError, ShapeError
from litewebnn.graph import Array
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.spec import Basis, Fact, Spec
from litewebnn.tasks.text.encoder import TextEncoder
from litewebnn.tasks.text.roles import roles_of
from litewebnn.tasks.tokenization.files import settings

_USUAL_LENGTH = 512
_LIMITS = {
    "sentence_bert_config.json": "max_seq_length",
    "tokenizer_config.json": "model_max_length",
    "config.json": "max_position_embeddings",
}
"""Where a model of any length may tell the most tokens that it was made for."""


class TextWindow(NamedTuple):
    """The `inputs` of one run. They have `length` tokens before the padding, of which those at `indices` are text."""

    inputs: list[Array]
    length: int
    indices: list[int]


class TextFeed:
    """The feed of a model that takes a text's ids, and perhaps their mask and their segments."""

    def __init__(self, parts: Parts, spec: Spec):
        self._inputs = parts.model.inputs
        self.encoder = TextEncoder(parts)
        spec.settle("tokenizer", self.encoder.fact)
        self._roles = spec.settle("roles", roles_of(parts.model, parts.roles))
        first = self._inputs[0]
        self._is_free = (first.shape_signature[1], first.shape[1]) == (-1, 1)
        fixed = Fact(first.shape[1], Basis.SHAPES, "the inputs' shape")
        self._length: int = spec.settle("length", _longest(parts) if self._is_free else fixed)

    def capacity(self, count: int) -> int:
        """How many tokens of one text, or of `count` texts together, fit beside the special tokens."""
        slots = self.encoder.layouts[count - 1]
        if not slots:
            raise ArgumentError("the model's tokenizer takes one text, and no pair")
        capacity = self._length - sum(len(slot.ids) for slot in slots)
        if capacity < count:
            raise ShapeError(f"the model takes {self._length} tokens, which leaves no capacity for the text")
        return capacity

    def windows(self, texts: Sequence[str], truncate: bool) -> Iterator[TextWindow]:
        """The windows of one text or a pair. With `truncate`, only the first window.

        The shorter of a pair is whole in each window, unless it takes more than half of one. Then each part of one
        text meets each part of the other.
        """
        rows = [self.encoder.encode(checked_text(text)).ids for text in texts]
        sizes = [capacity := self.capacity(len(rows))]
        if len(rows) == 2:
            short = min(*map(len, rows), capacity // 2)
            sizes = [short, capacity - short] if len(rows[0]) <= len(rows[1]) else [capacity - short, short]
        parts = map(_in_parts, rows, sizes)
        return map(self.window, islice(product(*parts), 1 if truncate else None))

    def window(self, rows: Sequence[Sequence[int]]) -> TextWindow:
        """The window for the ids of one text or of a pair, which fit in it."""
        ids: list[int] = []
        segments: list[int] = []
        indices: list[int] = []
        for slot in self.encoder.layouts[len(rows) - 1]:
            own = slot.ids if slot.text is None else rows[slot.text]
            if slot.text is not None:
                indices += range(len(ids), len(ids) + len(own))
            ids += own
            segments += [slot.segment] * len(own)
        spare = max((1 if self._is_free else self._length) - len(ids), 0)
        values = {
            "ids": ids + [self.encoder.padding] * spare,
            "mask": [1] * len(ids) + [0] * spare,
            "segments": segments + [0] * spare,
        }
        inputs = [np.array([values[role]], info.dtype) for role, info in zip(self._roles, self._inputs)]
        return TextWindow(inputs, len(ids), indices)


def checked_text(text: object) -> str:
    if not isinstance(text, str):
        raise DTypeError(f"the model takes text, not {text!r:.60}")
    return text


def _in_parts(ids: list[int], size: int) -> list[list[int]]:
    """The fewest parts of that size that cover the ids, evenly spread. No part is a scrap that lacks its context."""
    spare = len(ids) - size
    if spare <= 0:
        return [ids]
    steps = ceil(spare / size)
    return [ids[start : start + size] for start in (spare * i // steps for i in range(steps + 1))]


def _longest(parts: Parts) -> Fact:
    """A tokenizer_config.json that knows no limit has a huge number for it."""
    for file, name in _LIMITS.items():
        limit = settings(parts.files, file).get(name)
        if isinstance(limit, int) and 0 < limit < 1 << 20:
            # RoBERTa's positions start at 2, so its 514 are for 512 tokens.
            return Fact(limit - 2 if limit % 64 == 2 else limit, Basis.METADATA, f"{name} in {file}")
    return Fact(_USUAL_LENGTH, Basis.DEFAULT, "BERT's limit, since the model takes any length")

"""Finds the names of people, indices and other things in a text, with a model that tags each token."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from litewebnn.errors import ArgumentError
from litewebnn.graph import Array
from litewebnn.io.options import spelled
from litewebnn.tasks.labels import settle_labels
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.results import Entities, Entity
from litewebnn.tasks.scores import probabilities, settle_scores
from litewebnn.tasks.spec import Reading
from litewebnn.tasks.text.feed import checked_text
from litewebnn.tasks.text.outputs import with_given_files
from litewebnn.tasks.text.task import TextTask, is_list
from litewebnn.tasks.text.words import Word, words_of

_OUTSIDE = "O"
_STARTS, _ENDS = ("B-", "S-", "U-"), ("E-", "L-", "S-", "U-")
"""The prefixes of the tags that start an entity and of those that end one. I- does neither."""


class Tagger(TextTask):
    kind = "entities"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts := with_given_files(parts), reading)
        output = self._scores_in(parts, is_per_token=True)
        if not (parts.labels or output.labels):
            raise ArgumentError(
                f"the model gives {output.size} tags for each token, but not their names, such as O and B-PER:"
                f" pass {spelled('labels')}, or the folder with its config.json as {spelled('tokenizer')}"
            )
        self.labels = settle_labels(self.spec, parts.labels, output.labels, output.size)
        self._scores = settle_scores(self.spec, parts, output.number, output.size)

    async def __call__(self, given: Any, /, pair: None = None, *, truncate: bool = False) -> Any:
        """The `Entities` of a text, or a list with those of each text. With `truncate`, only in the first window."""
        if pair is not None:
            raise ArgumentError(
                "a tagger takes no pair: for the entities of each text, pass them in one list"
            )
        if is_list(given):
            return [await self._entities(text, truncate) for text in given]
        return await self._entities(given, truncate)

    async def _entities(self, text: str, truncate: bool) -> Entities:
        encode = self._feed.encoder.encode
        whole = encode(checked_text(text))
        words = words_of(text, whole.tokens, lambda part: encode(part).tokens)
        scores = await self._token_scores(whole.ids[: self._feed.capacity(1) if truncate else None])
        tagged = [(word, scores[word.token]) for word in words if word.token < len(scores)]
        return Entities(
            _grouped(text, [(x, self.labels[row.argmax()], float(row.max())) for x, row in tagged]), text
        )

    async def _token_scores(self, ids: list[int]) -> Array:
        """Windows overlap by a quarter. There, a token's scores are from the window in which it is further in."""
        capacity = self._feed.capacity(1)
        overlap = capacity // 4
        scores = np.zeros((len(ids), len(self.labels)))
        for start in range(0, max(len(ids) - overlap, 1), capacity - overlap):
            window = self._feed.window([ids[start : start + capacity]])
            first = overlap // 2 if start else 0
            rows = (await self._rows(window))[window.indices[first:]]
            scores[start + first : start + capacity] = probabilities(rows.astype(float), self._scores)
        return scores


def _grouped(text: str, words: Iterable[tuple[Word, str, float]]) -> list[Entity]:
    """Join neighbours that have tags of one type. An entity's score is the mean of its words'."""
    groups: list[tuple[str, list[Word], list[float]]] = []
    is_open = False
    for word, tag, score in words:
        label = tag[2:] if tag.startswith(("I-", *_STARTS, *_ENDS)) else tag
        if not is_open or tag.startswith(_STARTS) or label != groups[-1][0]:
            groups.append((label, [], []))
        groups[-1][1].append(word)
        groups[-1][2].append(score)
        is_open = not tag.startswith(_ENDS)
    return [
        Entity(label, sum(scores) / len(scores), text[own[0].start : own[-1].end], own[0].start, own[-1].end)
        for label, own, scores in groups
        if label != _OUTSIDE
    ]

"""Finds the names of people, places and other things in a text, with a model that tags each token."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.errors import ArgumentError
from litewebnn.graph import Array, Operand, constant
from litewebnn.io.options import spelled
from litewebnn.tasks import windows
from litewebnn.tasks.forms import Made
from litewebnn.tasks.labels import settle_labels
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pipeline import Reader, Tracer
from litewebnn.tasks.results import Entities, Entity
from litewebnn.tasks.scores import as_probabilities, settle_scores
from litewebnn.tasks.spec import Reading
from litewebnn.tasks.text.encoder import TextEncoder
from litewebnn.tasks.text.feed import TRUNCATE, Texts, checked_text
from litewebnn.tasks.text.outputs import with_given_files
from litewebnn.tasks.text.task import TextTask, is_list

_OUTSIDE = "O"
_STARTS, _ENDS = ("B-", "S-", "U-"), ("E-", "L-", "S-", "U-")
"""The prefixes of the tags that start an entity and of those that end one. I- does neither."""


class TaggedText(Texts):
    """A text with its words. It collects the entities, which may be more than any tensor of a pipeline holds.

    `webnn_bridge/tasks/tagged_text.js` does the same in an export.
    """

    def __init__(self, text: str, encoder: TextEncoder):
        super().__init__([(encoding := encoder.encode(text)).ids])
        self.text, self._words = text, encoder.words(text, encoding)
        self.entities: list[Entity] = []

    def words(self, bounds: Array, *, count: int) -> list[Any]:
        """A row for each word whose first token is within the bounds, among `count` rows, and how many they are."""
        first, last = (bisect_left(self._words, (bound,)) for bound in bounds.tolist())
        rows = np.zeros((count, 3), np.int32)
        rows[: last - first] = np.reshape(self._words[first:last], (-1, 3))
        return [rows, last - first]

    def collect(self, used: Array, *columns: Array, labels: Sequence[str]) -> list[int]:
        for number, score, start, end in zip(*(column[used > 0].tolist() for column in columns)):
            self.entities.append(Entity(labels[number], score, self.text[start:end], start, end))
        return [len(self.entities)]


class _Spans(NamedTuple):
    """Runs of words, a row for each: the tag of its last word, the sum of their scores, their count, and its place."""

    tags: Operand
    sums: Operand
    counts: Operand
    starts: Operand
    ends: Operand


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
        options = {"truncate": bool(truncate)}
        if is_list(given):
            return await self._answers(given, options)
        return await self._answer(given, options)

    def _trace(self, tracer: Tracer) -> dict[str, Any]:
        """Windows overlap by a quarter. There, a word's tag is from the window in which it is further in."""
        capacity = self._feed.capacity
        overlap = capacity // 4
        stride = capacity - overlap
        length = ops.item(tracer.input("counts", (2,), "int32"), 0)
        length = ops.where(
            tracer.option(TRUNCATE).cast("uint8"), ops.min(length, length.like(capacity)), length
        )
        count = windows.count_of(length - overlap, stride)
        types = [_type_of(tag) for tag in self.labels]
        is_entity = constant([each != _OUTSIDE for each in types] + [False], "uint8")
        rows = constant(np.arange(capacity + 1), "int32")

        def read(i: Operand, _: Operand, *last_span: Operand) -> list[Operand]:
            start, is_last = i * stride, (i + 1).equal(count)
            first = ops.only(i.greater(i.like(0)), start + overlap // 2)
            last = ops.where(is_last, length, start + (stride + overlap // 2))
            words, used = self._tagged(tracer, start, length, ops.stack([first, last]))
            # The last span of a window may go on in the next, so it is the first row there.
            joined = _Spans(*(ops.concat(pair, 0) for pair in zip(last_span, words)))
            spans, unfinished = _grouped(joined, rows.lesser_or_equal(used), self.labels)
            is_found = rows.lesser(unfinished + is_last.cast("int32")).logical_and(
                is_entity.gather(spans.tags)
            )
            found = [is_found, spans.tags, spans.sums / spans.counts, spans.starts, spans.ends]
            (total,) = tracer.call("collect", found, [((), "int32")], labels=types)
            return [total, *(column.gather(unfinished.reshape([1])) for column in spans)]

        zero, nothing = constant([0], "int32"), constant([0], "float32")
        before = _Spans(zero + len(types), nothing, nothing, zero, zero)
        return {
            "kind": self.kind,
            "found": Made("entities", tracer.each(count, read, [count.like(0), *before])[0]),
        }

    def _tagged(
        self, tracer: Tracer, start: Operand, length: Operand, bounds: Operand
    ) -> tuple[_Spans, Operand]:
        """A span for each word within the bounds, by the window from `start`, and the count of those words."""
        feed, capacity = self._feed, self._feed.capacity
        window = feed.window(tracer, start * [1, 0], ops.min(length - start, length.like(capacity)) * [1, 0])
        words, count = tracer.call(
            "words", [bounds], [((capacity, 3), "int32"), ((), "int32")], count=capacity
        )
        tokens, starts, ends = (ops.item(ops.transpose(words), i) for i in range(3))
        before = sum(
            len(slot.ids) for slot in takewhile(lambda slot: slot.text is None, feed.encoder.layouts[0])
        )
        rows = feed.run(tracer, window, self._output).gather(tokens + (before - start))
        scores, tags = (y.reshape([capacity]) for y in ops.top_k(as_probabilities(rows, self._scores), 1))
        return _Spans(tags, scores, scores.like(np.ones(capacity)), starts, ends), count

    async def _medium(self, given: Any, pair: None = None) -> TaggedText:
        return TaggedText(checked_text(given), self._feed.encoder)

    def _result(self, plain: dict[str, Any], medium: TaggedText) -> Entities:
        return Entities(plain["found"], medium.text)

    def _reader(self) -> Reader:
        return super()._reader()._replace(script="tagged_text")


def _type_of(tag: str) -> str:
    return tag[2:] if tag.startswith(("I-", *_STARTS, *_ENDS)) else tag


def _grouped(spans: _Spans, used: Operand, tags: Sequence[str]) -> tuple[_Spans, Operand]:
    """Join the used neighbours whose tags are of one type. It also gives the row of the last span that comes of it.

    A tag's number beyond `tags` is joined to nothing.
    """
    numbers = {_type_of(tag): i for i, tag in enumerate(tags)}
    leads_to = [-1 if tag.startswith(_ENDS) else numbers[_type_of(tag)] for tag in tags] + [-1]
    follows = [-2 if tag.startswith(_STARTS) else numbers[_type_of(tag)] for tag in tags]
    rows = used.size
    before, after = (ops.cut(spans.tags, 0, start, rows - 1) for start in (0, 1))
    is_new = constant(leads_to, "int32").gather(before).not_equal(constant(follows, "int32").gather(after))
    groups = ops.concat([is_new.like([0]), is_new], 0).logical_and(used).cast("int32").cumulative_sum(0)
    terms = ops.only(used, ops.stack([spans.sums, spans.counts, spans.sums.like(np.ones(rows))]))
    totals = ops.scatter_add(terms.reshape([3, rows, 1]), groups, rows).reshape([3, rows])
    sums, counts, sizes = (ops.item(totals, i) for i in range(3))
    stops = sizes.cast("int32").cumulative_sum(0)
    firsts, lasts = stops - sizes.cast("int32"), stops - 1
    joined = _Spans(
        spans.tags.gather(lasts), sums, counts, spans.starts.gather(firsts), spans.ends.gather(lasts)
    )
    return joined, ops.item(groups, rows - 1)

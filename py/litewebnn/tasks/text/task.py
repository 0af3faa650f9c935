"""`TextTask`: what the tasks of text have in common."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.graph import Array
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pipeline import Exported, Reader, Tracer, run_model
from litewebnn.tasks.ports import summary, takes_text
from litewebnn.tasks.spec import Reading
from litewebnn.tasks.task import Task
from litewebnn.tasks.text.batches import Waiting, trace_count
from litewebnn.tasks.text.feed import TextFeed, Texts
from litewebnn.tasks.text.outputs import Output, outputs_of
from litewebnn.tasks.tokenization.libraries import tokenizer_files


class TextTask(Task):
    takes = "text"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        if not takes_text(self.model):
            raise ShapeError(f"{summary(self.model)} doesn't take a text's ids")
        self._feed = TextFeed(parts, self.spec)
        self._models = [self._feed.model]
        self._output: Output

    async def compile(self, **options: Any) -> Self:
        await self._feed.encoder.load()
        return await super().compile(**options)

    def _scores_in(self, parts: Parts, is_per_token: bool) -> Output:
        """Choose the output that scores the classes: one that has as many labels, or else one that a head makes."""
        outputs = [each for each in outputs_of(parts) if each.is_per_token == is_per_token]
        if not outputs:
            whose = "token and " if is_per_token else ""
            raise ShapeError(f"no output of {summary(self.model)} is a score for each {whose}class")
        wanted = len(parts.labels or ())
        found = max(outputs, key=lambda each: (each.size == wanted, bool(each.labels), each.is_from_head))
        self._output = found
        return found

    def exported(self) -> Exported:
        model, sizes = self._feed.exported_model(), self._feed.batch_sizes
        return super().exported()._replace(models=[model], signatures=[*model.signatures], batch_sizes=sizes)

    def _traces(self) -> dict[str, Callable[[Tracer], Any]]:
        return super()._traces() | {
            "window": self._feed.trace_for_batch,
            # Finding the sizes traces the model once more, which a single text shouldn't wait for.
            "batch": lambda tracer: trace_count(self._feed.batch_sizes, tracer),
        }

    def _exported_pipelines(self) -> list[str]:
        return super()._exported_pipelines() if self._feed.batch_sizes else ["run"]

    async def _answers(
        self, texts: Sequence[Any], options: Mapping[str, Any], pairs: Sequence[Any] | None = None
    ) -> list[Any]:
        """The result for each text of a list. Their first windows run in batches, if the model takes those."""
        given = [*zip(texts, pairs or [None] * len(texts))]
        if len(given) < 2 or not self._sessions or not self._feed.batch_sizes:
            return [await self._answer(text, options, pair=pair) for text, pair in given]
        media, results = [await self._medium(text, pair) for text, pair in given], {}
        async with self._lock:
            first, pipeline = await self._loaded("window"), await self._loaded("run")
            windows = [(await first.run(medium, {}, {}))[0] for medium in media]
            for batch in await self._batches([window["length"] for window in windows]):
                outputs = await self._run_batch([windows[i] for i in batch]) if len(batch) > 1 else [[]]
                for i, batched in zip(batch, outputs):
                    plain, _ = await pipeline.run(media[i], self._sessions, options, batched=batched)
                    results[i] = self._result(plain, media[i])
        return [results[i] for i in range(len(media))]

    async def _batches(self, lengths: Sequence[int]) -> list[list[int]]:
        """The places of the texts in each batch."""
        counting, order = await self._loaded("batch"), sorted(range(len(lengths)), key=lambda i: -lengths[i])
        batches, sizes = list[list[int]](), self._feed.batch_sizes
        while order:
            count, _ = await counting.run(Waiting.of(map(lengths.__getitem__, order), sizes), {}, {})
            batches.append(order[:count])
            del order[:count]
        return batches

    async def _run_batch(self, windows: Sequence[Mapping[str, Any]]) -> list[list[Array]]:
        """The model's outputs for each window. The last one fills the rows that are left."""
        length, session = windows[0]["length"], self._sessions[0]
        filled = [*windows, *[windows[-1]] * (self._feed.batch_sizes[length] - len(windows))]
        columns = zip(*(window["inputs"].values() for window in filled))
        session.reset()
        outputs = await run_model(session, [np.concatenate(rows)[:, :length] for rows in columns])
        return [[y[row] for y in outputs] for row in range(len(windows))]

    async def _medium(self, given: Any, pair: Any = None) -> Texts:
        return self._feed.opened(given, pair)

    def _reader(self) -> Reader:
        files = tokenizer_files(self._feed.encoder.description())
        return Reader("text", "string", files=files, libraries=["tokenizers"], lists="listed")


def is_list(given: object) -> bool:
    return isinstance(given, list | tuple)

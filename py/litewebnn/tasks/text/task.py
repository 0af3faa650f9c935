"""`TextTask`: what the tasks of text have in common."""

from typing import Any, Self

from litewebnn.errors import ShapeError
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pipeline import Exported, Reader
from litewebnn.tasks.ports import summary, takes_text
from litewebnn.tasks.spec import Reading
from litewebnn.tasks.task import Task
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
        model = self._feed.exported_model()
        return super().exported()._replace(models=[model], signatures=[*model.signatures])

    async def _medium(self, given: Any, pair: Any = None) -> Texts:
        return self._feed.opened(given, pair)

    def _reader(self) -> Reader:
        files = tokenizer_files(self._feed.encoder.description())
        return Reader("text", "string", files=files, libraries=["tokenizers"], lists="listed")


def is_list(given: object) -> bool:
    return isinstance(given, list | tuple)

"""`AveragingTask`: what the classifiers and the embedders of pictures and of sound have in common."""

from collections.abc import Callable
from typing import Any

from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import Operand
from litewebnn.io.options import for_tensors, spelled
from litewebnn.tasks.feeds import PictureFeed, SoundFeed
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pipeline import Reader, Tracer
from litewebnn.tasks.ports import picture_size, summary
from litewebnn.tasks.task import Task


class AveragingTask(Task):
    """A task that sums up a picture or a sound as the mean of the rows of one output."""

    def _choose_feed(self, parts: Parts) -> None:
        self._feed = _feed_for(parts)
        self._feed.settle(self.spec)
        self.takes, self._models = self._feed.takes, [self._feed.model]

    def _mean(
        self,
        tracer: Tracer,
        output: int,
        size: int,
        convert: Callable[[Operand], Operand] = lambda rows: rows,
    ) -> Operand:
        """The mean of an output's rows of `size` numbers, after `convert`."""
        if isinstance(self._feed, SoundFeed):
            return self._feed.mean(tracer, output, size, convert)
        values = self._feed.run(tracer)[0][output]
        rows = convert(values.reshape([values.size // size, size]))
        return rows.reshape([size]) if rows.size == size else rows.reduce_mean(axes=[0])

    async def _medium(self, given: Any, sample_rate: int | None = None) -> Any:
        if isinstance(self._feed, SoundFeed):
            return await self._feed.opened(given, sample_rate)
        if sample_rate is not None:
            raise ArgumentError(
                f"the model takes one picture, and no second argument or {spelled('sample_rate')}"
            )
        return await super()._medium(given)

    def _reader(self) -> Reader:
        return self._feed.reader() if isinstance(self._feed, SoundFeed) else super()._reader()


def _feed_for(parts: Parts) -> PictureFeed | SoundFeed:
    if SoundFeed.fits(parts):
        return SoundFeed(parts)
    if parts.sample_rate is not None:
        raise ShapeError(
            f"{summary(parts.model)} doesn't take a row of samples. If it takes a sound's features, such as a"
            f" spectrogram, make them as its training did, and run it {for_tensors()}"
        )
    if picture_size(parts.model):
        return PictureFeed(parts.model, parts.range)
    raise ShapeError(
        f"{summary(parts.model)} takes neither a picture nor a text's ids."
        f" If it takes sound, pass {spelled('sample_rate')}"
    )

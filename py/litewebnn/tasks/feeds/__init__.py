"""Chooses the feed that makes a model's inputs: of a picture or of a sound."""

from collections.abc import AsyncIterator
from typing import Any

from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import Array
from litewebnn.io.options import for_tensors, spelled
from litewebnn.tasks.feeds.picture import PictureFeed
from litewebnn.tasks.feeds.sound import SoundFeed
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.ports import picture_size

__all__ = ["PictureFeed", "SoundFeed", "feed_for", "runs_for"]


def feed_for(parts: Parts) -> PictureFeed | SoundFeed:
    if SoundFeed.fits(parts):
        return SoundFeed(parts)
    if parts.sample_rate is not None:
        raise ShapeError(
            f"{parts.model!r:.400} doesn't take a row of samples. If it takes a sound's features, such as a"
            f" spectrogram, make them as its training did, and run it {for_tensors()}"
        )
    if picture_size(parts.model):
        return PictureFeed(parts.model, parts.range)
    raise ShapeError(
        f"{parts.model!r:.400} takes neither a picture nor a text's ids."
        f" If it takes sound, pass {spelled('sample_rate')}"
    )


async def runs_for(feed: PictureFeed | SoundFeed, given: Any, rate: int | None) -> AsyncIterator[list[Array]]:
    """The inputs of each run that it takes to see all of what is given. Each is made only when it is asked for."""
    if isinstance(feed, SoundFeed):
        async for inputs in feed.windows(given, rate):
            yield inputs
    elif rate is not None:
        raise ArgumentError(
            f"the model takes one picture, and no second argument or {spelled('sample_rate')}"
        )
    else:
        yield feed.of_picture(await Picture.of(given))[0]

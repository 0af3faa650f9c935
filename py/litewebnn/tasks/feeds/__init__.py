"""Feeds make a model's inputs: of a picture or of a sound."""

from litewebnn.tasks.feeds.picture import PictureFeed
from litewebnn.tasks.feeds.sound import SoundFeed

__all__ = ["PictureFeed", "SoundFeed"]

"""Text from the language models that litert-torch writes."""

from litewebnn.tasks.generation.task import Generator, Reply

__all__ = ["Generator", "Reply"]

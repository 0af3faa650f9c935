"""Speech to text, with Whisper."""

from litewebnn.tasks.transcription.task import Transcriber

__all__ = ["Transcriber"]

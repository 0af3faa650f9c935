"""The special tokens of a Whisper, as its generation_config.json numbers them."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from litewebnn.errors import FileError
from litewebnn.io.packed import GENERATION, settings
from litewebnn.tasks.transcription.spectrogram import FRAMES

TIMES = FRAMES // 2 + 1
"""How many timestamps end the vocabulary. They are two frames apart, from a window's start to its end."""


class Vocabulary(NamedTuple):
    """Text comes first, then the other special tokens from `end` on, and last the timestamps from `first_time` on."""

    end: int
    start: int
    first_time: int
    languages: dict[str, int]
    """The token of each language's code. A model that knows only English has none."""
    transcribe: int
    suppressed: list[int]
    """The tokens that are never written, such as those for music's symbols."""
    latest_start: int
    """The latest timestamp with which a window may start."""

    @property
    def no_speech(self) -> int:
        return self.first_time - 2

    @classmethod
    def of(cls, files: Mapping[str, bytes], size: int) -> Self:
        """`size` is how many tokens the model scores."""
        told, first_time = settings(files, GENERATION), size - TIMES
        try:
            languages = told["lang_to_id"] if told.get("is_multilingual") else {}
            found = cls(
                told["eos_token_id"],
                told["decoder_start_token_id"],
                first_time,
                {name.strip("<|>"): token for name, token in languages.items()},
                told["task_to_id"]["transcribe"] if languages else 0,
                [*(told.get("suppress_tokens") or ()), told["no_timestamps_token_id"]],
                told.get("max_initial_timestamp_index", TIMES),
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise FileError(f"{GENERATION} isn't a Whisper's: {error!r}") from None
        tokens = found.end, found.start, found.transcribe, *found.languages.values(), *found.suppressed
        are_tokens = all(isinstance(token, int) and 0 <= token < first_time for token in tokens)
        has_start = isinstance(found.latest_start, int) and 0 <= found.latest_start <= TIMES
        if not (are_tokens and has_start and found.end and found.suppressed[-1] == first_time - 1):
            raise FileError(f"{GENERATION} doesn't fit this model, which has {size:,} tokens")
        return found

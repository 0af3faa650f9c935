"""A sound or a text, which fills all the inputs of a model that takes it."""

from typing import NamedTuple

import litewebnn as lw
from litewebnn.io import audio
from litewebnn.tasks.feeds import SoundFeed
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.ports import is_language_model, is_whisper, takes_text
from litewebnn.tasks.text.feed import TextFeed
from litewebnn.tasks.text.outputs import with_given_files
from litewebnn.tasks.tokenization.files import FORMATS
from runner import Array


class Sound(NamedTuple):
    name: str
    samples: audio.Sound
    input: lw.TensorInfo | None
    """The input that it was given to, if there was a model."""


def medium_of(parts: Parts, sound: Sound | None = None) -> str | None:
    """A "prompt" is a text that a language model answers over many runs, and so is the input of none."""
    if is_language_model(parts.model):
        return "prompt"
    if takes_text(parts.model):
        return "text"
    # A row of any length may be of any numbers, so it is a sound only if the visitor has given it one.
    is_given_one = sound and (sound.input is None or any(sound.input is x for x in parts.model.inputs))
    return (
        "sound"
        if is_whisper(parts.model) or SoundFeed.fits(parts) or (is_given_one and may_hear(parts))
        else None
    )


def may_hear(parts: Parts) -> bool:
    """A row that takes any length is short in the file, and fits only once its rate is known."""
    is_free = any(info.shape_signature[-1:] == (-1,) for info in parts.model.inputs)
    return is_whisper(parts.model) or SoundFeed.fits(parts._replace(sample_rate=1 if is_free else None))


def needs_vocabulary(parts: Parts) -> bool:
    return medium_of(parts) in ("text", "prompt") and bool(lacking("text", parts))


def lacking(medium: str, parts: Parts) -> str | None:
    """What the model needs and neither its file nor the visitor has told."""
    if medium != "sound":
        return None if with_given_files(parts).files.keys() & {*FORMATS} else "vocabulary"
    if is_whisper(parts.model):
        return None
    try:
        SoundFeed(parts)
    except lw.ArgumentError:
        return "rate"
    return None


_latest: tuple[Parts, TextFeed] | None = None
"""A large tokenizer takes seconds to load, so it is kept for the next text."""


async def arrays_of(given: Sound | str, pair: str, parts: Parts) -> list[Array]:
    """The inputs for a sound or a text, and of the first run if it takes several."""
    global _latest
    if isinstance(given, Sound):
        return SoundFeed(parts).first_inputs(given.samples)
    if not (_latest and _latest[0] == parts):
        _latest = parts, TextFeed(with_given_files(parts), lw.tasks.Spec())
    return await _latest[1].first_inputs(given, pair or None)

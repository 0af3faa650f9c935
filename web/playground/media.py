"""A sound or a text, which fills all the inputs of a model that takes it."""

from typing import NamedTuple

import litewebnn as lw
from litewebnn.io import audio
from litewebnn.tasks.feeds import SoundFeed, TextFeed
from litewebnn.tasks.generation.network import is_language_model
from litewebnn.tasks.generation.tokenizer import Tokenizer
from litewebnn.tasks.parts import Parts
from runner import Array


class Sound(NamedTuple):
    name: str
    samples: audio.Sound


def medium_of(parts: Parts) -> str | None:
    """A "prompt" is a text that a language model answers over many runs, and so is the input of none."""
    if is_language_model(parts.model):
        return "prompt"
    if TextFeed.fits(parts):
        return "text"
    # A row that takes any length is short in the file, and fits only once its rate is known.
    is_free = any(info.shape_signature[-1:] == (-1,) for info in parts.model.inputs)
    return "sound" if SoundFeed.fits(parts._replace(sample_rate=1 if is_free else None)) else None


def lacking(medium: str, parts: Parts) -> str | None:
    """What the model needs and neither its file nor the visitor has told."""
    if medium == "prompt":
        return None if parts.tokenizer or parts.files.keys() & {*Tokenizer.FILES} else "vocabulary"
    try:
        _ = SoundFeed(parts) if medium == "sound" else parts.tokenizer or TextFeed(parts)
    except lw.ArgumentError:
        return "rate" if medium == "sound" else "vocabulary"
    return None


def arrays_of(given: Sound | str, parts: Parts) -> list[Array]:
    """Of a sound that takes several runs, the first's."""
    if isinstance(given, str):
        return TextFeed(parts).of_text(given)[0]
    return next(SoundFeed(parts).runs(given.samples))

"""Transcribes a sound of any length, 30 seconds at a time."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

from litewebnn import ops
from litewebnn.errors import ArgumentError, FileError, ShapeError
from litewebnn.graph import Array, Operand, constant
from litewebnn.io.options import spelled
from litewebnn.io.packed import GENERATION, TOKENIZER
from litewebnn.model import Model
from litewebnn.runtime.carry import sharing
from litewebnn.tasks.feeds.sound import Recording, recording_of
from litewebnn.tasks.forms import Made
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pipeline import Reader, Tracer
from litewebnn.tasks.ports import is_whisper, summary
from litewebnn.tasks.spec import Basis, Fact, Reading
from litewebnn.tasks.task import Task
from litewebnn.tasks.tokenization import libraries
from litewebnn.tasks.tokenization.files import described
from litewebnn.tasks.transcription.decoding import collect_segments, decoded
from litewebnn.tasks.transcription.spectrogram import FRAMES, HOP, RATE, Spectrogram, steady_frames
from litewebnn.tasks.transcription.vocabulary import Vocabulary
from litewebnn.tasks.transcripts import Segment, Transcript

Progress = Callable[[float, Transcript], object]

_UNKNOWN = -1
_NO_SPEECH, _UNSURE = 0.6, math.exp(-1)
"""OpenAI's limits: a window's words are dropped if "no speech" is likelier than the first, and its mean token less
likely than the second. Lower limits lose unclear speech."""
_LONG_PAUSE, _LEAD = 500, 50
"""A window isn't heard if it starts with so many steady frames. The next starts so many before the first change."""


class Speech:
    """A sound with what has been heard of it. `webnn_bridge/tasks/speech.js` does the same in an export."""

    def __init__(
        self,
        sound: Recording,
        tokenizer: Any,
        languages: Sequence[str],
        language: int,
        progress: Progress | None,
    ):
        self.length, self.samples, self.language = sound.length, sound.samples, language
        """The language is its place among `languages`."""
        self._tokenizer, self._languages, self._progress = tokenizer, languages, progress
        self._segments: list[Segment] = []

    @property
    def transcript(self) -> Transcript:
        text = "".join(each.text for each in self._segments).strip()
        segments = [each._replace(text=each.text.strip()) for each in self._segments]
        return Transcript(
            text, None if self.language == _UNKNOWN else self._languages[self.language], segments
        )

    def collect(self, tokens: Array, first: Array, last: Array, start: Array, end: Array) -> list[int]:
        with libraries.failing_as(FileError, "the tokenizer can't spell the model's tokens"):
            text = self._tokenizer.decode(tokens[first:last].tolist())
        if text.strip():
            self._segments.append(Segment(int(start) * HOP / RATE, int(end) * HOP / RATE, text))
        return [len(self._segments)]

    def advance(self, share: Array, language: Array, count: Array) -> list[int]:
        self.language = int(language)
        if self._progress:
            self._progress(float(share), self.transcript)
        return [0]


class Transcriber(Task):
    kind = "transcription"
    takes = "sound"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        if not is_whisper(self.model):
            raise ShapeError(
                f"{summary(self.model)} is not a Whisper as `litewebnn models --speech` makes it"
            )
        encode, decode = (self.model.program(name) for name in ("encode", "decode"))
        kept = [info for info in decode.inputs if info.name not in ("token", "position")]
        self._network = Model(sharing(encode, kept), {"decode": sharing(decode, kept)})
        self._models, self._shared_signatures = [self._network], ["decode"]
        self._context = next(info.shape[1] for info in kept if info.name == "own_values_0")
        (logits,) = self._network.signatures["decode"].outputs
        self._vocabulary = Vocabulary.of(self.model.files, logits.shape[-1])
        self._described = described(self.model.files)
        self._tokenizer: Any = None
        self.spec.settle("sample_rate", Fact(RATE, Basis.DEFAULT, "Whisper's"))
        self.languages: tuple[str, ...] = self.spec.settle(
            "languages", Fact(tuple(self._vocabulary.languages) or ("en",), Basis.METADATA, GENERATION)
        )

    async def compile(self, **options: Any) -> Self:
        with libraries.failing_as(FileError, f"can't read {TOKENIZER}"):
            self._tokenizer = self._tokenizer or await libraries.tokenizer(self._described)
        return await super().compile(**options)

    async def __call__(
        self,
        given: Any,
        /,
        sample_rate: int | None = None,
        *,
        language: str | None = None,
        progress: Progress | None = None,
    ) -> Transcript:
        """What is said in a sound's file, or in an array of samples at `sample_rate`, by default 16,000.

        `language` is one of `languages`. Without it, the model finds that of the first speech. After each window,
        `progress` gets the share of the sound that is done, from 0 to 1, and the transcript so far.
        """
        check_language(language, self.languages)
        if progress is not None and not callable(progress):
            raise ArgumentError(f"progress must be a function, not {progress!r:.60}")
        heard: Transcript = await self._answer(
            given, {}, rate=sample_rate, language=language, progress=progress
        )
        return heard

    async def _medium(
        self,
        given: Any,
        rate: int | None = None,
        language: str | None = None,
        progress: Progress | None = None,
    ) -> Speech:
        place = _UNKNOWN if language is None else self.languages.index(language)
        return Speech(await recording_of(given, rate, RATE), self._tokenizer, self.languages, place, progress)

    def _reader(self) -> Reader:
        options = {
            "sample_rate": "number",
            "language": "string | null",
            "on_progress": "(share: number, soFar: Answer) => void",
            "signal": "AbortSignal",
        }
        settings = {"rate": RATE, "hop": HOP, "languages": self.languages}
        files = libraries.tokenizer_files(self._described)
        return Reader("speech", "tasks.Sound", options, settings, files, ["tokenizers"])

    def _trace(self, tracer: Tracer) -> Made:
        spectrogram = Spectrogram(tracer, self._network.inputs[0].shape[1])
        length = spectrogram.length

        def hear(first: Operand, language: Operand, _: Operand) -> list[Operand]:
            features, frames = spectrogram.window(first), ops.min(length - first, first.like(FRAMES))
            steady = steady_frames(features, frames)
            done, language, count = tracer.when(
                steady.lesser(ops.min(frames, first.like(_LONG_PAUSE))),
                lambda: self._heard(tracer, features, first, frames, language),
                [ops.where(steady.lesser(frames), steady - _LEAD, frames), language, first.like(0)],
            )
            share = ops.min(first + done, length).cast("float32") / length.cast("float32")
            return [
                first + done,
                language,
                *tracer.call("advance", [share, language, count], [((), "int32")]),
            ]

        state = [length.like(0), tracer.input("language", (), "int32"), length.like(0)]
        return Made(
            "transcript", after=tracer.repeat(lambda first, *_: first.lesser(length), hear, state)[-1]
        )

    def _heard(
        self, tracer: Tracer, features: Operand, first: Operand, frames: Operand, given: Operand
    ) -> list[Operand]:
        """Transcribe a window. It gives the frames that are done, the language, and the count of segments."""
        vocabulary, zero, decode = self._vocabulary, first.like(0), self._network.program("decode")

        def step(token: Operand, position: Operand) -> Operand:
            inputs = ((token if info.name == "token" else position).reshape([1]) for info in decode.inputs)
            (logits,) = tracer.run_in_order(self._network, "decode", *inputs)
            return logits.reshape([logits.size])

        tracer.run_in_order(self._network, None, features)
        token, position, language = zero.like(vocabulary.start), 0, zero
        logits = step(token, zero)
        if vocabulary.languages:
            tokens = constant([*vocabulary.languages.values()], "int32")
            found = ops.arg_max(ops.gather(logits, tokens), 0)
            language = ops.where(given.lesser(zero), found, given)
            step(ops.gather(tokens, language), zero.like(1))
            token, position = zero.like(vocabulary.transcribe), 2
        no_speech = ops.item(ops.softmax(logits, 0), vocabulary.no_speech)
        window = decoded(tracer, step, vocabulary, token, position, self._context)
        is_unsure = window.mean_probability.lesser(no_speech.like(_UNSURE))
        is_silent = no_speech.greater(no_speech.like(_NO_SPEECH)).logical_and(is_unsure)

        def collect() -> list[Operand]:
            done, count = collect_segments(tracer, window, vocabulary, first, frames)
            return [done, language, count]

        return tracer.when(is_silent.logical_not(), collect, [frames, given, zero])

    def _result(self, plain: Transcript, medium: Any) -> Transcript:
        return plain


def check_language(language: object, known: Sequence[str]) -> None:
    if language is not None and language not in list(known):
        codes = ", ".join(sorted(known))
        raise ArgumentError(f"{spelled('language')} must be one of {codes}, not {language!r:.60}")

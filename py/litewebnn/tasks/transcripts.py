"""`Transcript`: what a model of speech has heard."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from litewebnn.markup import table


class Segment(NamedTuple):
    """A stretch of speech, which is mostly a sentence. `start` and `end` are in seconds."""

    start: float
    end: float
    text: str


@dataclass
class Transcript:
    """`language` is a code such as "en". It is None if nothing was said, and no language was given."""

    text: str
    language: str | None
    segments: Sequence[Segment]

    def to_dict(self) -> dict[str, Any]:
        segments = [each._asdict() for each in self.segments]
        return {"kind": "transcription", "text": self.text, "language": self.language, "segments": segments}

    def to_srt(self) -> str:
        """The segments as a SubRip file of subtitles."""
        cues = (f"{i}\n{_span(each, ',')}\n{_line(each)}\n\n" for i, each in enumerate(self.segments, 1))
        return "".join(cues)

    def to_vtt(self) -> str:
        """The segments as a WebVTT file, which a `<video>` takes as a track."""
        cues = (f"{_span(each, '.')}\n{html.escape(_line(each), quote=False)}\n\n" for each in self.segments)
        return "".join(["WEBVTT\n\n", *cues])

    def _repr_html_(self) -> str:
        return table((_span(each, "."), each.text) for each in self.segments)

    def __str__(self) -> str:
        return self.text


def _line(segment: Segment) -> str:
    """An empty line would end a subtitle."""
    return " ".join(segment.text.split())


def _span(segment: Segment, decimal_mark: str) -> str:
    def clock(seconds: float) -> str:
        ms = round(seconds * 1000)
        return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{decimal_mark}{ms % 1000:03}"

    return f"{clock(segment.start)} --> {clock(segment.end)}"

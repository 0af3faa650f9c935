"""Opens sound files. Plain WAV files are read here, a stretch at a time, and the browser decodes the rest."""

import os
import re
import struct
from collections.abc import Callable
from functools import partial

import numpy as np

from litewebnn.browser import IN_BROWSER, sounds
from litewebnn.errors import FileError
from litewebnn.files import AnyPath, BytesLike, read_bytes, read_part, size_in_bytes
from litewebnn.graph import Array
from litewebnn.io.audio import Sound, checked_rate, mono

Reader = Callable[[int, int], BytesLike]
"""Gives a file's bytes from an offset on, up to a count."""

_SIGNATURES = {
    "WAV": rb"RIFF....WAVE",
    "MP3": rb"ID3[\2-\4]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "FLAC": rb"fLaC",
    "Ogg": rb"OggS",
    "M4A": rb"....ftyp(M4|mp4|iso|dash|3gp|qt)",  # other brands are pictures, such as AVIF
    "WebM": rb"\x1a\x45\xdf\xa3",
    "AAC": rb"\xff[\xf1\xf9]",
    "AIFF": rb"FORM....AIF",
    "AMR": rb"#!AMR",
    "AU": rb"\.snd",
    "CAF": rb"caff",
    "RF64": rb"RF64",
    "WMA": rb"\x30\x26\xb2\x75",
}
_HEAD = 12
_INTEGERS, _FLOATS, _EXTENSIBLE = 1, 3, 0xFFFE
_TYPES = {(_INTEGERS, 8): "u1", (_INTEGERS, 16): "<i2", (_INTEGERS, 24): "<i4", (_INTEGERS, 32): "<i4"}
_TYPES |= {(_FLOATS, 32): "<f4", (_FLOATS, 64): "<f8"}
_MOST_CHUNKS = 1000


def format_of(data: BytesLike) -> str | None:
    """The name of the format of sound that a file starts as, if any."""
    head = bytes(data[:_HEAD])
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)


async def open_sound(file: AnyPath | BytesLike, rate: int) -> Sound:
    """The sound of a file's path or bytes. A browser decodes to about `rate`, and plain samples keep their own."""
    read: Reader
    if isinstance(file, str | os.PathLike):
        size, read = size_in_bytes(file), partial(read_part, file)
    else:
        size, read = len(file), partial(_part, file)
    if not (name := format_of(read(0, _HEAD))):
        raise FileError("this is not a sound file of a known format: WAV, MP3, FLAC, Ogg, M4A or WebM")
    if name == "WAV":
        if sound := _plain_wav(read, size):
            return sound
        name = "compressed WAV"
    advice = "convert it to a WAV file of PCM samples"
    if not IN_BROWSER:
        raise FileError(f"this file is {name}, which takes a browser to decode: {advice}")
    data = read_bytes(file) if isinstance(file, str | os.PathLike) else file
    failure = f"this browser can't decode this {name} file. If it isn't damaged, {advice}"
    decoded = await sounds.decode(data, rate, failure)
    return Sound(decoded.rate, decoded.length, lambda start, stop: mono(decoded.frames(start, stop)))


def check_sound(data: BytesLike) -> None:
    """Raise for what can be seen to be wrong with a sound file before a browser starts."""
    if format_of(data) == "WAV":
        _plain_wav(partial(_part, data), len(data))


def _part(data: BytesLike, start: int, count: int) -> BytesLike:
    return data[start : start + count]


def _plain_wav(read: Reader, size: int) -> Sound | None:
    """The sound of a WAV file, or None if it is compressed. The standard library's reader takes no floats."""
    header, offset, count = _wav_chunks(read, size)
    coding, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", header)
    coding = int.from_bytes(header[24:26], "little") if coding == _EXTENSIBLE else coding
    if (coding, bits) not in _TYPES:
        return None
    frame = channels * bits // 8
    if not 0 < frame <= count:
        raise FileError("this WAV file has no samples")

    def samples(start: int, stop: int) -> Array:
        raw = np.frombuffer(read(offset + start * frame, (stop - start) * frame), np.uint8)
        if len(raw) < (stop - start) * frame:
            raise FileError("this WAV file was cut short while it was being read")
        if bits == 24:
            raw = np.pad(raw.reshape(-1, 3), [(0, 0), (1, 0)])
        return mono(raw.view(_TYPES[coding, bits]).reshape(-1, channels))

    return Sound(checked_rate(rate), count // frame, samples)


def _wav_chunks(read: Reader, size: int) -> tuple[bytes, int, int]:
    """The chunk that describes a WAV file's samples, their offset, and their count of bytes."""
    header, offset = b"", _HEAD
    for _ in range(_MOST_CHUNKS):
        if offset + 8 > size:
            break
        name, count = struct.unpack("<4sI", read(offset, 8))
        offset += 8
        if name == b"fmt ":
            header = bytes(read(offset, min(count, 26)))
        elif name == b"data" and len(header) >= 16:
            left = size - offset
            if count > left and not _is_placeholder(count):
                raise FileError(
                    f"this WAV file is cut short: it has {left:,} of its {count:,} bytes of samples"
                )
            return header, offset, left if _is_placeholder(count) else count
        offset += count + count % 2
    raise FileError("this is not a whole WAV file")


def _is_placeholder(count: int) -> bool:
    """A writer to a pipe can't go back to fill in the length. FFmpeg leaves the greatest, and SoX nearly 2 GiB."""
    return count in (0, 0xFFFFFFFF) or 0x7FFF0000 <= count <= 0x80000000

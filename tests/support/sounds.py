"""Tiny sound files, and a check that a browser decodes them.

FFmpeg made each of 0.4 seconds of a 440 Hz sine, with an amplitude of 0.5 on the left and 0.25 on the right.
"""

from pathlib import Path

import numpy as np

import litewebnn as lw

FILES = {
    name: Path(__file__).parents[1] / f"stored/sounds/tone.{name.lower()}"
    for name in ("MP3", "FLAC", "Ogg", "M4A", "WebM")
}


def ear(length=8000):
    """A model that gives two scores for a row of samples."""
    b = lw.GraphBuilder()
    loudness = b.reduce_mean(b.abs(b.input("samples", [1, length])), axes=[1], keep_dimensions=True)
    return b.build({"scores": b.softmax(b.concat([loudness, -loudness], 1), 1)})


async def decoded(files):
    """For each file, the pitch and the amplitude of its middle, or else the error."""
    from litewebnn.io.sound_files import open_sound

    found = []
    for file in files:
        try:
            sound = await open_sound(bytes(file), 16000)
        except lw.FileError as error:
            found.append(str(error))
            continue
        spectrum = np.abs(np.fft.rfft(sound.read(2400, 4000))) / 800
        found.append([int(spectrum.argmax()) * 10, float(spectrum.max())])
    return found


async def check_decoding(decode):
    """`decode` runs `decoded` in a browser."""
    *tones, damaged = await decode([*(path.read_bytes() for path in FILES.values()), b"fLaC" + bytes(99)])
    for name, found in zip(FILES, tones, strict=True):
        assert not isinstance(found, str), found
        np.testing.assert_allclose(found, [440, 0.375], atol=0.03, err_msg=name)
    assert "can't decode this FLAC file" in damaged

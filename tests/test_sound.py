"""A sound is heard at its true scale and rate, in flat memory, or is refused with what to do."""

import struct
import tracemalloc

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import ops
from litewebnn.io.sound_files import open_sound
from support.sounds import FILES, ear
from support.task_checks import model, tone, wav
from support.tiny_files import TinyFile

TONE = tone(440, 8000)
INT16 = np.round(TONE * 2**15).astype(np.int16)


async def heard(given, rate=None):
    """The samples of each run of a model that takes a second at 8000 Hz."""
    runs, b = [], lw.GraphBuilder()
    row = b.input("samples", [1, 8000])
    (same,) = ops.numpy_function([row], lambda x: runs.append(x.ravel().copy()) or x, [row.type])
    task = await lw.tasks.load(b.build({"y": same.softmax(1)}), kind="classification", sample_rate=8000)
    runs.clear()
    await task(given, rate)
    return np.array(runs)


def with_length(file, length):
    return file[:40] + struct.pack("<I", length) + file[44:]


@pytest.mark.parametrize(
    "given",
    [
        TONE.tolist(),
        [TONE.tolist()] * 2,
        np.stack([INT16] * 2),
        np.stack([TONE * 1.5, TONE * 0.5], axis=1),
        INT16.astype(np.int32) << 16,
        *(wav(TONE, 8000, width) for width in (2, 3, 4)),
        np.frombuffer(wav(TONE, 8000), np.uint8),
        memoryview(wav(TONE, 8000)),
        *(with_length(wav(TONE, 8000), length) for length in (0, 0xFFFFFFFF, 0x7FFFF000)),
    ],
    ids=lambda given: type(given).__name__,
)
async def test_each_form_of_a_sound_gives_the_same_samples(given):
    np.testing.assert_allclose(await heard(given), [TONE], atol=2**-15)


async def test_wav_files_of_bytes_and_of_floats():
    np.testing.assert_allclose(await heard(wav(TONE, 8000, 1)), [TONE], atol=2**-7)
    header = struct.pack("<4sIHHIIHH", b"fmt ", 16, 3, 1, 8000, 32000, 4, 32)
    file = b"RIFF\0\0\0\0WAVELIST\1\0\0\0x\0" + header + b"data\0\0\0\0"
    assert (await open_sound(file + np.float32([0.5, -1]).tobytes(), 8000)).read(0, 2).tolist() == [0.5, -1]
    with pytest.raises(lw.DTypeError, match="32768"):
        await heard(file + np.float32(INT16).tobytes())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.stack([INT16] * 2, axis=1).mean(axis=1), "divide them by 32768"),
        (np.float32(INT16 // 4000), "divide them by 32768"),
        (INT16.tolist(), "np.int16"),
        (INT16.astype(np.int32), "np.int16"),
        (TONE * np.nan, "finite"),
        ([0.1, 0.2], "one array"),
        ([TONE, TONE[1:]], "same length"),
        (np.zeros((100, 100)), "one array"),
        (wav(TONE, 8000)[:-2], "cut short: it has 15,998 of its 16,000"),
        (wav(TONE, 8000)[:30], "not a whole WAV"),
        (wav(TONE, 8000)[:44], "cut short"),
        (with_length(wav(TONE, 8000)[:44], 0), "no samples"),
        (wav(TONE, 8000).replace(b"\x10\0\0\0\1", b"\x10\0\0\0\7", 1), "compressed WAV"),
        (b"\0\0\0\x1cftypavif", "not a sound file"),
        *((path, f"{path.name}: this file is {name}") for name, path in FILES.items()),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
async def test_what_would_be_misheard_is_refused(given, message):
    with pytest.raises(lw.Error, match=message):
        await heard(given)


@pytest.mark.parametrize("rate", [4000, 11025, 44100, 44101, 48000])
async def test_resampling_keeps_what_the_new_rate_can_hold_with_no_seam(rate):
    sound = tone(440, rate, 3) + (tone(4400, rate, 3) if rate > 10_000 else 0)
    found = (await heard(sound, rate)).ravel()
    np.testing.assert_allclose(found[200:-200], tone(440, 8000, 3)[200:-200], atol=1e-4)


def test_the_spec_has_the_rate_and_how_it_is_known():
    for given, rate, basis in (None, 16000, "metadata"), (8000, 8000, "option"):
        facts = lw.tasks.prepare(model("yamnet"), sample_rate=given).spec.to_dict()
        assert (facts["sample_rate"]["value"], facts["sample_rate"]["basis"]) == (rate, basis)
        assert facts["window"]["value"] == 15600


async def test_the_last_window_ends_with_the_sound():
    ramp = np.linspace(-1, 1, 20_000, dtype=np.float32)
    np.testing.assert_equal(await heard(ramp), [ramp[start:][:8000] for start in (0, 6000, 12000)])


async def test_a_model_of_any_length_hears_a_long_sound_in_equal_parts(tmp_path):
    task = await lw.tasks.load(any_length(), kind="classification", scores="probabilities", sample_rate=100)
    ramp = np.linspace(0, 1, 6601, dtype=np.float32) ** 2
    parts = np.array([ramp[start:][:2201] for start in (0, 2200, 4400)])
    assert [each.score for each in await task(ramp)] == pytest.approx(
        [1 - parts.mean(), parts.mean()], abs=1e-5
    )
    assert (await task(ramp[-50:]))[0].score == pytest.approx(ramp[-50:].mean())
    with pytest.raises(lw.UnsupportedError, match="convert it at a fixed length"):
        task.export(tmp_path)


def any_length():
    """A file that gives each sample of a row as a score."""
    file = TinyFile()
    row = file.input(np.zeros((1, 1), np.float32), shapeSignature=[1, -1])
    return file.returns(*file.operator("RESHAPE", [row, file.constant([-1, 1])], [file.tensor()])).bytes()


@pytest.mark.parametrize("kind", ["classification", "embedding"])
async def test_memory_does_not_grow_with_a_sounds_length(kind, tmp_path):
    file = wav(np.stack([tone(440, 22050, 60)] * 2, axis=1), 22050)
    (path := tmp_path / "long.wav").write_bytes(file)
    task = await lw.tasks.load(ear(), kind=kind, sample_rate=8000)
    await task(TONE)
    for given in file, path:
        tracemalloc.start()
        await task(given)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < len(file) / 4


async def test_a_missing_file_is_named_once():
    task = await lw.tasks.load(model("speech_commands_wav"))
    with pytest.raises(lw.FileError, match=r"^can't read missing\.wav: No such file or directory$"):
        await task("missing.wav")

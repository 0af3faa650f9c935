"""The exports of classifiers and embedders, of pictures and of sound, give the answers that Python gives in a page."""

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.cli import main
from support.exported_tasks import BITMAP, assert_same, encoded, loaded_task
from support.shared import ROOT, shared
from support.sounds import FILES
from support.task_checks import tone, wav

BACKENDS = {"WebNN": ("auto", "webnn"), "NumPy": ("numpy", "wasm")}
PHOTOS = [(ROOT / f"web/{name}.jpg").read_bytes() for name in ("classify/cat", "objects/coffee")]
BYTES = "(file) => Uint8Array.from(atob(file), (c) => c.charCodeAt(0))"


async def in_python(file, how, calls):
    async with await lw.tasks.load(file, **how) as task:
        answers = [await task(given, **options) for given, options in calls]
        return [x.ravel().tolist() if task.kind == "embedding" else x.to_dict() for x in answers]


def exported(factory, name, *options):
    folder, path = factory.mktemp(name), shared(f"models/{name}.tflite")
    assert main(["export", str(path), str(folder), *options]) == 0
    return folder, path.read_bytes()


@pytest.fixture(scope="module")
def mobilenet(tmp_path_factory):
    return exported(tmp_path_factory, "mobilenet_v1_025_224_f32", "--range", "-1", "1")


@pytest.fixture(scope="module")
def yamnet(tmp_path_factory):
    return exported(tmp_path_factory, "yamnet")


async def test_a_pictures_classes_are_pythons(visitor, python, mobilenet):
    (browser, name), (folder, file) = visitor, mobilenet
    how = {"backend": BACKENDS[name][0], "range": (-1, 1)}
    (expected,) = await python(in_python, file, how, [(PHOTOS[0], {})])
    async with loaded_task(browser, folder) as task:
        assert len(expected["found"]) == 5 and await task.backend() == BACKENDS[name][1]
        assert_same(await task.on_picture(PHOTOS[0]), expected, {"score": 1e-5})
        assert len((await task.on_picture(PHOTOS[0], count=None))["found"]) == 1001
    assert not any(b"WordPiece" in path.read_bytes() for path in folder.rglob("*.js"))


async def test_a_model_of_int16_gives_its_real_scores(browser_without_webnn, tmp_path):
    task = await lw.tasks.load(shared("models/mnist_conv_int16x8.tflite"), range=(0, 1))
    task.export(tmp_path)
    expected = await task(digit := shared("inputs/mnist_sample0.png"), count=1)
    assert expected[0].number == 0
    async with loaded_task(browser_without_webnn, tmp_path) as exported:
        assert_same(
            await exported.on_picture(digit.read_bytes(), count=1), expected.to_dict(), {"score": 1e-3}
        )


async def test_a_list_of_pictures_gives_a_row_for_each(browser_without_webnn, python, tmp_path):
    path, how = shared("models/tiny_resnet8_f32.tflite"), {"kind": "embedding", "range": (0, 1)}
    lw.tasks.prepare(path, **how).export(tmp_path)
    (expected,) = await python(in_python, path.read_bytes(), how, [(PHOTOS, {})])
    async with loaded_task(browser_without_webnn, tmp_path) as task:
        script = f"async (files) => task.run(await Promise.all(files.map({BITMAP})))"
        vectors = {"data": expected, "shape": [2, 10]}
        found = await task.evaluate(script, [*map(encoded, PHOTOS)])
        assert_same(found, {"kind": "embedding", "vectors": vectors}, {"data": 1e-5})
        assert (await task.on_picture(PHOTOS[1]))["vectors"] == {
            "data": found["vectors"]["data"][10:],
            "shape": [1, 10],
        }
        assert (await task.evaluate(script, []))["vectors"] == {"data": [], "shape": [0, 10]}


def beeps(rate):
    """Three seconds, whose windows differ."""
    return np.concatenate([tone(pitch, rate, 1) for pitch in (440, 1000, 3000)]).astype(np.float32)


async def test_a_sounds_classes_are_pythons(visitor, python, yamnet):
    (browser, name), (folder, file) = visitor, yamnet
    samples, mp3 = beeps(16000), FILES["MP3"].read_bytes()
    how = {"backend": BACKENDS[name][0]}
    of_samples, of_mp3 = await python(in_python, file, how, [(samples, {"count": 3}), (mp3, {"count": 3})])
    async with loaded_task(browser, folder) as task:
        assert await task.backend() == BACKENDS[name][1]
        found = await task.evaluate("(x) => task.run(Float32Array.from(x), { count: 3 })", samples.tolist())
        assert_same(found, of_samples, {"score": 1e-5})
        found = await task.evaluate(
            f"(x) => task.run(new Blob([({BYTES})(x)]), {{ count: 3 }})", encoded(mp3)
        )
        assert_same(found, of_mp3, {"score": 1e-5})


@pytest.mark.parametrize("worker", [False, True])
async def test_each_form_of_a_sound_is_heard_at_its_scale_and_rate(browser_without_webnn, tmp_path, worker):
    """The model gives 400 of its samples, beside a 1 that shows their scale."""
    b = lw.GraphBuilder()
    end = b.slice(b.input("samples", [1, 8000]), [0, 7400], [1, 400])
    model = b.build({"y": b.concat([end, b.constant(np.ones((1, 1), np.float32))], 1)})
    lw.tasks.prepare(model, kind="embedding", sample_rate=8000).export(tmp_path)
    sound = tone(440, 44100, 2) + tone(11000, 44100, 2) / 2  # the second would alias
    script = f"""async ([samples, file]) => {{
      const buffer = new AudioBuffer({{ length: samples.length, sampleRate: 44100, numberOfChannels: 2 }});
      buffer.copyToChannel(Float32Array.from(samples, (x) => 2 * x), 1);
      const forms = [Float32Array.from(samples), Int16Array.from(samples, (x) => x * 2 ** 15), buffer];
      return task.run([...forms, ({BYTES})(file), ({BYTES})(file).buffer], {{ sampleRate: 44100 }});
    }}"""
    async with loaded_task(browser_without_webnn, tmp_path, worker=worker) as task:
        vectors = (await task.evaluate(script, [sound.tolist(), encoded(wav(sound, 44100))]))["vectors"]
        rows = np.reshape(vectors["data"], vectors["shape"])
        np.testing.assert_allclose(rows[:, :-1] / rows[:, -1:], [tone(440, 8000)[7400:7800]] * 5, atol=2e-3)
        for call, words in (
            ("'a.mp3'", "TypeError: the task takes a sound's file"),
            ("new Uint8Array(99)", "TypeError: can't decode this sound file"),
            ("new Float32Array(0)", "RangeError: the sound has no samples"),
            ("Float32Array.of(3000)", "RangeError: .* as an Int16Array"),
            ("Float32Array.of(0), { sampleRate: 16 }", "RangeError: sampleRate is"),
        ):
            with pytest.raises(Exception, match=words):
                await task.evaluate(f"() => task.run({call})")

"""Whisper in a page: from Python, as an export, by the commands, and in the Listen demo."""

import json

import pytest

import litewebnn as lw
from litewebnn.cli import main
from support import whispers
from support.exported_tasks import encoded, loaded_task
from support.sounds import FILES, ear
from support.visiting import PHONE, demo_site, drop, refuses, settled, shows, visit

SOUND = "(file) => { globalThis.sound = Uint8Array.from(atob(file), (c) => c.charCodeAt(0)) }"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speech")
    (folder / "whisper-random.tflite").write_bytes(whispers.model_file())
    for name in whispers.SECONDS:
        whispers.write_sound(folder, name)
    return folder


@pytest.fixture(scope="module")
def export(folder):
    assert main(["export", str(folder / "whisper-random.tflite"), str(folder / "export")]) == 0
    return folder / "export"


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
async def test_from_python(python, folder, backend):
    async def heard(model, sound, backend):
        async with await lw.tasks.load(model, backend=backend) as task:
            call = asyncio.ensure_future(task(sound, progress=lambda *_: call.cancel()))  # noqa: F821
            await asyncio.wait([call])  # noqa: F821
            return call.cancelled(), (await task(sound)).to_dict(), task.report.nodes

    was_cancelled, found, nodes = await python(
        heard, whispers.model_file(), (folder / "long.wav").read_bytes(), backend
    )
    whispers.check(found, "long")
    assert was_cancelled and bool(nodes.get("webnn")) == (backend == "webnn")


@pytest.mark.parametrize(("backend", "worker"), [("webnn", False), ("wasm", True)])
async def test_as_an_export(browser, folder, export, backend, worker):
    async with loaded_task(browser, export, backend=backend, worker=worker) as task:
        await task.page.evaluate(SOUND, encoded((folder / "long.wav").read_bytes()))
        refusals = await task.evaluate("""async () => {
            const stop = new AbortController(), onProgress = () => stop.abort(new Error("enough"));
            const calls = [{ language: "German" }, { onProgress: 1 }, { onProgress, signal: stop.signal }];
            const errors = [];
            for (const options of calls) errors.push(await task.run(sound, options).catch(({ message }) => message));
            return errors;
        }""")
        assert refusals == [
            'language must be one of de, en, es, not "German"',
            "onProgress must be a function",
            "enough",
        ]
        told, heard = await task.evaluate("""async () => {
            const told = [];
            return [told, await task.run(sound, { onProgress: (...news) => told.push(news) })];
        }""")
        whispers.check(heard, "long")
        assert len(told) > 2 and told[-1] == [1, heard]
        silence = await task.evaluate(
            "() => task.run(new Float32Array(44100), { sampleRate: 44100, language: 'es' })"
        )
        assert silence == {"kind": "transcription", "text": "", "language": "es", "segments": []}
        assert await task.backend() == backend


async def test_run_prints_the_text_or_subtitles(cli, folder):
    line = "run", folder / "whisper-random.tflite", folder / "one window.wav"
    heard = json.loads(await cli(*line, "--json"))["answer"]
    whispers.check(heard, "one window")
    assert heard["text"] in await cli(*line)
    assert (await cli(*line, "--subtitles", "vtt")).startswith(
        "WEBVTT\n\n00:00:00.700 --> 00:00:23.600\nb\n\n"
    )
    assert (
        json.loads(await cli(*line[:2], FILES["MP3"], "--language", "es", "--json"))["answer"]["language"]
        == "es"
    )


async def test_the_demo(browser, folder, tmp_path):
    expected = json.loads(whispers.EXPECTED.read_bytes())["long"]["segments"]
    async with visit(browser, demo_site(folder), "listen/", PHONE) as page:
        await shows(page, "#status", "Waiting for a sound")
        assert await page.inner_text("#using") == "whisper-random.tflite"
        await drop(page, folder / "long.wav")
        await settled(page)
        texts = await page.locator("#segments span").all_text_contents()
        assert texts == [text.strip() for start, _, text in expected if start < whispers.SECONDS["long"]]
        assert await page.inner_text("#heard") == "German" and not await page.locator("#segments b").count()
        async with page.expect_download() as downloading:
            await page.click("#save")
        download = await downloading.value
        assert download.suggested_filename == "long.srt"
        assert (await download.path()).read_text("utf-8").startswith("1\n00:00:00,700 --> 00:00:10,380\nh\n")

        await page.select_option("#language", label="Spanish")
        await shows(page, "#heard", "Spanish")
        await settled(page)

        ear().save(tmp_path / "ear.tflite")
        await refuses(page, drop(page, tmp_path / "ear.tflite"), "not for transcription")
        (tmp_path / "broken.wav").write_bytes(b"RIFF")
        await refuses(page, drop(page, tmp_path / "broken.wav"), "not a sound file")

        await page.evaluate("""() => {
            const start = MediaRecorder.prototype.start;
            MediaRecorder.prototype.start = function () { start.call(globalThis.recorder = this) };
        }""")
        await page.click("#record")
        await page.wait_for_function(
            "globalThis.recorder?.stream.getAudioTracks()[0].stats.deliveredFramesDuration > 1000"
        )
        await page.click("text=Finish recording")
        await settled(page)
        assert await page.inner_text("#heard") == "Spanish" and not await page.evaluate(
            "recorder.stream.active"
        )


async def test_the_demo_stops(browser, folder):
    """Here a transcription never ends by itself."""
    files = demo_site(folder)
    held = b"""
run = Answerer.run
async def run_and_wait(self, *inputs, **options):
    await run(self, *inputs, **options)
    await __import__("asyncio").Event().wait()
Answerer.run = run_and_wait
"""
    async with visit(
        browser, files | {"listen/listen.py": files["listen/listen.py"] + held}, "listen/"
    ) as page:
        await drop(page, folder / "short.wav")
        await shows(page, "#segments", "e")
        await page.click("#stop")
        await shows(page, "#status", "Stopped")
        assert await page.is_hidden("#stop") and await page.is_visible("#save")


async def test_the_playground(browser, folder):
    async with visit(browser, demo_site(), "playground/") as page:
        await drop(page, folder / "whisper-random.tflite", folder / "one window.wav")
        await shows(page, "#answer", "bee<b><b><b> r")

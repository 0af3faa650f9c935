"""Memory stays flat after a warm-up. `python dev.py soak` runs these at full length."""

from pathlib import Path

import litewebnn as lw
from support import long_runs, scenes, whispers
from support.exported_tasks import BITMAP, encoded, loaded_task
from support.shared import shared

IN_PAGE = "[harness.python._module.HEAP8.length, harness.python._module._hiwire_num_refs()]"
COUNTED = {"PyProxy": "harness.python.ffi.PyProxy", "MLTensor": "MLTensor", "MLContext": "MLContext"}
COUNTED |= {"GPUBuffer": "GPUBuffer"}
# What the engine's optimizing compilers and the allocators may add, however long the run.
ALLOWED = {"JavaScript heap": 1 << 19, "Python objects": 2000, "browser's processes": 40 << 20}
LENGTHS = {"runs": (500, 20_000), "cycles": (30, 300), "gpt_steps": (6, 1000)}


async def measure(python):
    page, found = python.page.page, {"Python objects": await python(long_runs.objects)}
    found |= await measure_page(page, COUNTED)
    found["WASM heap"], found["JsProxy"] = await page.evaluate(IN_PAGE)
    return found


async def measure_page(page, counted):
    found = {}
    tab, whole = (
        await page.context.new_cdp_session(page),
        await page.context.browser.new_browser_cdp_session(),
    )
    for name, kind in counted.items():
        await tab.send("HeapProfiler.collectGarbage")
        prototype = await tab.send("Runtime.evaluate", {"expression": f"{kind}.prototype"})
        objects = await tab.send(
            "Runtime.queryObjects", {"prototypeObjectId": prototype["result"]["objectId"]}
        )
        found[name] = int(objects["objects"]["description"].removeprefix("Array(")[:-1])
    await tab.detach()
    tab = await page.context.new_cdp_session(page)
    await tab.send("HeapProfiler.collectGarbage")
    found["JavaScript heap"] = (await tab.send("Runtime.getHeapUsage"))["usedSize"]
    files = (
        Path(f"/proc/{process['id']}/statm")
        for process in (await whole.send("SystemInfo.getProcessInfo"))["processInfo"]
    )
    found["browser's processes"] = sum(
        int(file.read_text().split()[1]) * 4096 for file in files if file.exists()
    )
    return found


def assert_flat(before, after, title, figure):
    growth = {name: value - before[name] for name, value in after.items()}
    if figure:
        figure(f"{title}: " + ", ".join(f"{name} {n:+,}" for name, n in growth.items()))
    assert {name: n for name, n in growth.items() if n > ALLOWED.get(name, 0)} == {}


def pytest_generate_tests(metafunc):
    """At full length each kind of work has a page of its own. Otherwise they share one, since measuring is slow."""
    if "works" not in metafunc.fixturenames:
        return
    cases = [([*LENGTHS], "webnn"), ([*LENGTHS], "numpy"), (["runs", "cycles"], "webgpu")]
    if metafunc.config.getoption("long"):
        cases = [([work], backend) for works, backend in cases for work in works]
    metafunc.parametrize(("works", "backend"), cases, ids=lambda x: x if isinstance(x, str) else "+".join(x))


async def test_memory_is_flat(browser, fresh_python, length, figure, works, backend):
    counts = {work: length(*LENGTHS[work]) for work in works}
    async with fresh_python(browser) as python:
        for work in works * 2:  # so that each kind of work has followed the others
            await python(long_runs.repeat, work, backend, max(LENGTHS[work][0] // 3, counts[work] // 20))
        before = await measure(python)
        for work, count in counts.items():
            await python(long_runs.repeat, work, backend, count)
        assert_flat(before, await measure(python), f"{count} {work} on {backend}", length(None, figure))


FRAMES = 30, 20_000
FACE_MODELS = "models/face_landmark.tflite", "models/face_detection_short_range.tflite"
FOLLOW = f"""async ([files, count]) => {{
    globalThis.film ??= {{ tracker: task.tracker(), frames: await Promise.all(files.map({BITMAP})) }};
    let answer;
    for (let i = 0; i < count; i++) answer = await film.tracker.run(film.frames[i % files.length]);
    return answer.found.map((face) => face.id);
}}"""


def film():
    """Ten frames, in which a face leaves and comes back. So each round has a new id."""
    frames = scenes.film(shared(), "face")
    return [*map(scenes.png, [frames[0] * 0, frames[0] * 0, *frames])]


async def test_a_trackers_memory_is_flat(browser, fresh_python, length, figure):
    count, models = length(*FRAMES), [shared(name).read_bytes() for name in FACE_MODELS]
    warm_up = max(FRAMES[0], count // 20)
    async with fresh_python(browser) as python:
        await python(long_runs.prepare_frames, *models, film(), "auto")
        await python(long_runs.repeat, "frames", "auto", warm_up)
        before = await measure(python)
        await python(long_runs.repeat, "frames", "auto", count - 1)
        assert await python(long_runs.next_ids) == [(warm_up + count) // 10]
        assert_flat(before, await measure(python), f"{count} frames in Python", length(None, figure))


async def test_an_exported_trackers_memory_is_flat(visitor, length, figure, tmp_path):
    (browser, name), count, files = visitor, length(*FRAMES), [*map(encoded, film())]
    warm_up = max(FRAMES[0], count // 20)
    lw.tasks.prepare(shared(FACE_MODELS[0]), detector=shared(FACE_MODELS[1])).export(tmp_path)
    counted = {"MLTensor": "MLTensor"} if name == "WebNN" else {}
    async with loaded_task(browser, tmp_path) as task:
        await task.evaluate(FOLLOW, [files, warm_up])
        before = await measure_page(task.page, counted)
        assert await task.evaluate(FOLLOW, [files, count]) == [(warm_up + count) // 10]
        title = f"{count} frames in an export on {await task.backend()}"
        assert_flat(before, await measure_page(task.page, counted), title, length(None, figure))


async def test_a_long_sound_takes_flat_memory(browser_without_webnn, fresh_python, length, figure):
    minutes = length(4, 60)
    async with fresh_python(browser_without_webnn) as python:
        await python(long_runs.prepare_speech, whispers.model_file(), whispers.samples("one window"), minutes)
        await python(long_runs.transcribe, "minutes.wav")
        before = await measure(python)
        assert await python(long_runs.transcribe, "all.wav") > 60 * minutes - 30
        assert_flat(before, await measure(python), f"{minutes} minutes of sound", length(None, figure))

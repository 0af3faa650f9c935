"""Memory stays flat after a warm-up. `python dev.py soak` runs these at full length."""

from pathlib import Path

from support import long_runs

IN_PAGE = "[harness.python._module.HEAP8.length, harness.python._module._hiwire_num_refs()]"
COUNTED = {"PyProxy": "harness.python.ffi.PyProxy", "MLTensor": "MLTensor", "MLContext": "MLContext"}
COUNTED |= {"GPUBuffer": "GPUBuffer"}
# What the engine's optimizing compilers and the allocators may add, however long the run.
ALLOWED = {"JavaScript heap": 1 << 19, "Python objects": 2000, "browser's processes": 40 << 20}
LENGTHS = {"runs": (500, 20_000), "cycles": (30, 300), "gpt_steps": (6, 1000)}


async def measure(python):
    page = python.page.page
    found = {"Python objects": await python(long_runs.objects)}
    tab, whole = (
        await page.context.new_cdp_session(page),
        await page.context.browser.new_browser_cdp_session(),
    )
    for name, kind in COUNTED.items():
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
    found["WASM heap"], found["JsProxy"] = await page.evaluate(IN_PAGE)
    files = (
        Path(f"/proc/{process['id']}/statm")
        for process in (await whole.send("SystemInfo.getProcessInfo"))["processInfo"]
    )
    found["browser's processes"] = sum(
        int(file.read_text().split()[1]) * 4096 for file in files if file.exists()
    )
    return found


def pytest_generate_tests(metafunc):
    """At full length each kind of work has a page of its own. Otherwise they share one, since measuring is slow."""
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
        growth = {name: value - before[name] for name, value in (await measure(python)).items()}
    if length(False, True):
        figure(f"{count} {work} on {backend}: " + ", ".join(f"{name} {n:+,}" for name, n in growth.items()))
    assert {name: n for name, n in growth.items() if n > ALLOWED.get(name, 0)} == {}

import asyncio

import numpy as np
import pytest

import litewebnn as lw
from support.exports import opened
from support.shared import shared

WATCH_WORKERS = """() => {
    globalThis.workers = [];
    globalThis.Worker = class extends Worker {
        constructor(...args) { super(...args); workers.push(this); }
    };
}"""
TRAP_IN_WORKERS = """() => {
    const Plain = Blob, trap = "Math.sin = () => { throw new Error('gone') };";
    globalThis.Blob = class extends Plain {
        constructor(parts, options) { super(globalThis.traps ? [trap, ...parts] : parts, options); }
    };
    globalThis.traps = true;
}"""


async def answers(data, counts):
    model = lw.load(data)
    random = np.random.default_rng(0)
    feeds = [(random.random(info.shape) * 100).astype(info.dtype) for info in model.inputs]
    found = []
    for threads in counts:
        async with await model.compile("numpy", threads=threads) as session:
            runs = {b"".join(y.tobytes() for y in (await session.run(*feeds)).values()) for _ in range(3)}
            found.append((session.report.threads, runs, str(session.report)))
    return found


@pytest.mark.parametrize("name", ["face_detection_short_range", "mobilenet_v2_int8", "minilm_dynrange"])
async def test_any_number_of_threads_gives_the_same_bits(python, name):
    found = await python(answers, shared(f"models/{name}.tflite").read_bytes(), [1, 2, 5])
    assert [threads for threads, *_ in found] == [1, 2, 5]
    assert len(set.union(*(runs for _, runs, _ in found))) == 1


async def test_without_isolation_one_thread_does_it_and_the_report_says_why(python, browser, fresh_python):
    data = shared("models/face_detection_short_range.tflite").read_bytes()
    async with fresh_python(browser, isolated=False) as plain:
        (threads, runs, report), (_, _, alone) = await plain(answers, data, [4, 1])
    assert threads == 1 and "Cross-Origin-Embedder-Policy" in report and "isolated" not in alone
    ((threads, usual, report),) = await python(answers, data, [None])
    assert usual == runs and "isolated" not in report
    assert threads == min(8, await python.page.page.evaluate("navigator.hardwareConcurrency"))


async def sines(size, threads):
    """Those of large angles are the browser's own, which a test can have fail."""
    import builtins

    b = lw.GraphBuilder()
    builtins.session = await b.build({"y": b.input("x", [size]).sin()}).compile("numpy", threads=threads)


async def run_sines(times=1):
    x = np.full(session.inputs[0].shape, 1e6, np.float32)  # noqa: F821
    try:
        return all([np.allclose((await session.run(x))["y"], np.sin(1e6)) for _ in range(times)])  # noqa: F821
    except lw.BackendError as error:
        return str(error)


async def close():
    await session.close()  # noqa: F821


async def busy_seconds(browser):
    session = await browser.new_browser_cdp_session()
    return sum(each["cpuTime"] for each in (await session.send("SystemInfo.getProcessInfo"))["processInfo"])


async def test_workers_come_for_large_steps_sleep_when_idle_and_go_at_close(browser, fresh_python):
    async with fresh_python(browser) as python:
        page = python.page.page
        await python(sines, 100, 4)
        assert await python(run_sines) is True and not page.workers
        await python(sines, 1 << 20, 4)
        assert await python(run_sines) is True and len(page.workers) == 3

        for _ in range(20):  # the browser may still be optimizing code
            before = await busy_seconds(browser)
            await asyncio.sleep(0.3)
            if is_idle := await busy_seconds(browser) - before < 0.05:
                break
        assert is_idle

        await python(close)
        while page.workers:
            await asyncio.sleep(0.05)


async def test_a_worker_that_fails_in_a_run_gives_an_error_and_is_replaced(browser, fresh_python):
    async with fresh_python(browser) as python:
        page = python.page.page
        await page.evaluate(TRAP_IN_WORKERS)
        await page.evaluate(WATCH_WORKERS)
        await python(sines, 1 << 20, 2)
        assert "died" in await python(run_sines, 200)
        await page.evaluate("traps = false")
        assert await python(run_sines) is True and await page.evaluate("workers.length") == 2

        await page.evaluate("workers[1].terminate()")  # between runs, it only costs time
        assert await python(run_sines, 3) is True


async def test_a_page_that_forbids_workers_still_runs(browser, fresh_python):
    async with fresh_python(browser) as python:
        await python.page.page.evaluate(
            """() => document.head.append(Object.assign(
                document.createElement("meta"),
                { httpEquiv: "Content-Security-Policy", content: "worker-src 'none'" }))"""
        )
        await python(sines, 1 << 20, 2)
        assert await python(run_sines) is True and not python.page.page.workers


async def test_stalled_workers_leave_their_parts_to_the_others(browser, tmp_path):
    """Both workers stop at their first sine, and go on only when the page has done all that they haven't taken."""
    size, threads, parts = 3 << 18, 3, 12
    script = """async ([size, threads, parts]) => {
        const counts = new Int32Array(new SharedArrayBuffer(12)); // the page's sines, the workers', and those stalled
        const inWorker = `{
            const { sin } = Math;
            let counts, hasStalled = false;
            addEventListener("message", ({ data }) => (counts = data.counts));
            Math.sin = (x) => {
                if (!hasStalled) Atomics.add(counts, 2, 1);
                const [rest, end] = [${size - ((threads - 1) * size) / parts}, Date.now() + 10000];
                while (!hasStalled && Atomics.load(counts, 0) < rest && Date.now() < end) {
                    Atomics.wait(counts, 2, counts[2], 5);
                }
                hasStalled = true;
                return Atomics.add(counts, 1, 1), sin(x);
            };
        }`;
        const [Plain, { postMessage }, { sin }] = [Blob, Worker.prototype, Math];
        globalThis.Blob = function (pieces, options) { return new Plain([inWorker, ...pieces], options); };
        Worker.prototype.postMessage = function (data) { postMessage.call(this, { ...data, counts }); };
        let end;
        Math.sin = (x) => {
            end ??= Date.now() + 10000;
            while (Atomics.load(counts, 2) < threads - 1 && Date.now() < end);
            return Atomics.add(counts, 0, 1), sin(x);
        };
        let [serving, resolve] = [0, null];
        const started = new Promise((done) => (resolve = done));
        globalThis.Worker = class extends Worker {
            constructor(...args) {
                super(...args);
                this.addEventListener("message", () => ++serving === threads - 1 && resolve());
            }
        };
        const model = await (await import("./a b/model.js")).load({ backend: "wasm", threads });
        await started;
        const { y } = await model.run([new Float32Array(size).fill(1e6)]);
        return [[...counts], y.data.every((each) => each === Math.fround(sin(1e6)))];
    }"""
    b = lw.GraphBuilder()
    b.build({"y": b.input("x", [size]).sin()}).export(tmp_path)
    async with opened(browser, tmp_path) as model:
        counts, is_right = await model.page.evaluate(script, [size, threads, parts])
    assert is_right and counts == [10 * size // parts, 2 * size // parts, 2]

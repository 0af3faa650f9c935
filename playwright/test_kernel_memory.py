"""The kernels' memory: an allocation that fails, a browser that grants little, and an export that is closed."""

import asyncio
import shutil
from itertools import accumulate

import numpy as np
import pytest

import litewebnn as lw
from support.exports import opened

SIZE = 1 << 18
FAIL_NTH_ALLOCATION = """() => {
    const { grow } = WebAssembly.Memory.prototype, { Memory } = WebAssembly, ours = new WeakSet();
    WebAssembly.Memory = new Proxy(Memory, { construct(_, [wish]) {
        const memory = new Memory(wish);
        return ours.add(memory) && memory;
    } });
    let refusals = 0; // an allocation asks twice: for more than it needs, and then for just that
    Memory.prototype.grow = function (pages) {
        if (ours.has(this) && --globalThis.nth === 0) refusals = 2;
        if (ours.has(this) && refusals-- > 0) throw new RangeError("out of memory");
        return grow.call(this, pages);
    };
}"""
GRANT_AT_MOST = """() => {
    WebAssembly.Memory = new Proxy(WebAssembly.Memory, { construct(Memory, [wish]) {
        if (wish.shared && wish.maximum > globalThis.pages) throw new RangeError("out of memory");
        return new Memory(wish);
    } });
}"""
WATCH_MEMORIES = """() => {
    globalThis.memories = [];
    WebAssembly.Memory = new Proxy(WebAssembly.Memory, { construct(Memory, [wish]) {
        const memory = new Memory(wish);
        return memories.push(new WeakRef(memory)) && memory;
    } });
}"""
HELPERS = f"""async () => {{
    const {{ load }} = await import("./a b/model.js");
    globalThis.load = () => load({{ backend: "wasm", threads: 3 }});
    globalThis.add = async (model, x) => (await model.run([new Float32Array({SIZE}).fill(x)])).y.data.at(-1);
}}"""


@pytest.fixture(scope="module")
def adder(tmp_path_factory):
    """An export with weights, threads and a state. Each run gives the sum of all its inputs so far."""
    b, folder = lw.GraphBuilder(), tmp_path_factory.mktemp("adder")
    total = b.input("total", [SIZE]) + b.input("x", [SIZE]) * b.constant([1.0] * SIZE)
    b.build({"next": total, "y": b.max(total, total.sin())}).export(folder, carry={"next": "total"})
    return folder


async def test_an_export_survives_any_one_failed_allocation(browser, adder):
    script = """async (failing) => {
        globalThis.nth = failing;
        const errors = [], note = (error) => void errors.push(error.message), sums = [];
        const model = (await load().catch(note)) ?? (await load());
        for (let x = 1; sums.length < 3; x *= 10) {
            const sum = await add(model, x).catch(note);
            if (sum !== undefined) sums.push([x, sum]);
        }
        await model.close();
        return [sums, errors, nth <= 0];
    }"""
    async with opened(browser, adder) as model:
        for each in FAIL_NTH_ALLOCATION, HELPERS:
            await model.page.evaluate(each)
        for nth in range(1, 100):
            sums, errors, has_failed = await model.page.evaluate(script, nth)
            assert [total for _, total in sums] == [*accumulate(x for x, _ in sums)], nth
            assert ["out of memory" in each for each in errors] == [True] * has_failed
            if not has_failed:
                break
    assert 6 < nth < 99


async def test_a_session_survives_any_one_failed_allocation(python):
    async def count_failures(size):
        from unittest.mock import patch

        import js

        from litewebnn.backends import FALLBACK

        b = lw.GraphBuilder()
        total = b.input("total", [size]) + b.input("x", [size]) * b.constant(np.ones(size, np.float32))
        model = b.build({"next": total, "y": b.max(total, total.sin())})

        async def again(call):
            try:
                return await call()
            except lw.LimitError as error:
                assert "out of memory" in str(error)
                return await call()

        for nth in range(1, 100):
            js.nth = nth
            with patch.object(FALLBACK[0], "_kernels", None):  # a new memory has to grow for each block
                session = await again(lambda: model.compile("numpy", threads=3, carry={"next": "total"}))
            async with session:
                for x, expected in (1, 1), (20, 21), (300, 321):
                    y = (await again(lambda: session.run(np.full(size, x, np.float32))))["y"]  # noqa: B023
                    assert (y == expected).all(), nth
            if js.nth > 0:
                break
        js.nth = 0
        return nth

    await python.page.page.evaluate(FAIL_NTH_ALLOCATION)
    assert 6 < await python(count_failures, SIZE) < 99


async def test_an_export_has_threads_in_whatever_shared_memory_is_granted(browser, adder):
    script = """async (granted) => {
        globalThis.pages = granted;
        const model = await load();
        return [model.threads, await add(model, 7).finally(model.close)];
    }"""
    async with opened(browser, adder) as model:
        for each in GRANT_AT_MOST, HELPERS:
            await model.page.evaluate(each)
        for mib, threads in (4095, 3), (1024, 3), (300, 3), (0, 1):
            assert await model.page.evaluate(script, 16 * mib) == [threads, 7]


async def test_a_session_has_them_too_or_its_report_says_why_not(python):
    async def threads_with(mib):
        import js

        from litewebnn.backends.wasm.device import Kernels

        js.pages = 16 * mib
        threads = Kernels().threads(3)
        js.pages = 1 << 16
        return tuple(threads)

    await python.page.page.evaluate(GRANT_AT_MOST)
    assert (await python(threads_with, 1024))[0] == 3
    number, why = await python(threads_with, 0)
    assert number == 1 and "refused" in why and "isolated" not in why


async def test_a_closed_export_is_freed_though_the_page_holds_it(browser, adder):
    script = """async () => {
        const models = (globalThis.held = [await load(), await load(), await load()]);
        await add(models[0], 1);
        await models[0].close();
        const interrupted = add(models[1], 1).catch((error) => error);
        models[1].abort();
        models[2].abort();
        held.push(await interrupted);
        return [held[3].message, ...models.slice(0, 3).map(({ backend, threads }) => `${backend} ${threads}`)];
    }"""
    async with opened(browser, adder) as model:
        page = model.page
        for each in WATCH_MEMORIES, HELPERS:
            await page.evaluate(each)
        assert await page.evaluate(script) == ["the model is closed", *["wasm 3"] * 3]
        await page.request_gc()
        assert await page.evaluate("memories.map((memory) => Boolean(memory.deref()))") == [False]
        async with asyncio.timeout(20):
            while page.workers:
                await asyncio.sleep(0.05)


TWO_FOLDERS = f"""async () => {{
    const [one, other] = await Promise.all(["one", "other"].map((name) => import(`./a b/${{name}}/model.js`)));
    globalThis.loads = [one, other].map(({{ load }}) => (options) => load({{ backend: "wasm", ...options }}));
    globalThis.add = async (model, x) => (await model.run([new Float32Array({SIZE}).fill(x)])).y.data.at(-1);
    globalThis.started = 0;
    globalThis.Worker = class extends Worker {{ constructor(...args) {{ super(...args); started++; }} }};
}}"""


async def test_exports_share_one_engine_until_the_last_is_closed(browser, adder, tmp_path):
    script = """async () => {
        const stop = new AbortController(), leaving = loads[0]({ signal: stop.signal }).catch(String);
        const loading = Promise.all([loads[0]({ threads: 3 }), loads[1]({ threads: 2 })]);
        await new Promise((resolve) => { onFetch = resolve });
        stop.abort("enough");
        const [a, b] = (globalThis.held = await loading);
        const sums = await Promise.all([add(a, 1), add(b, 10), add(a, 2), add(b, 20)]);
        await a.close();
        return [await leaving, a.threads, b.threads, started, ...sums, await add(b, 30)];
    }"""
    watch_fetches = """() => {
        const real = fetch;
        globalThis.fetch = (url, init) => (/wasm$/.test(url) && onFetch(), real(url, init));
    }"""
    for name in "one", "other":
        shutil.copytree(adder, tmp_path / name)
    async with opened(browser, tmp_path) as model:
        page = model.page
        for each in WATCH_MEMORIES, TWO_FOLDERS, watch_fetches:
            await page.evaluate(each)
        assert await page.evaluate(script) == ["enough", 3, 2, 2, 1, 10, 3, 30, 60]
        assert sum(url.endswith(".wasm") for url in model.requests) == 1
        await page.evaluate("held[1].close()")
        await page.request_gc()
        assert await page.evaluate("memories.map((memory) => Boolean(memory.deref()))") == [False]


async def test_large_attention_is_computed_in_pieces(python):
    async def attended(*inputs):
        b = lw.GraphBuilder()
        q, k, v = (b.input(name, x.shape) for name, x in zip("qkv", inputs))
        session = await b.build({"y": b.softmax(q @ k, 3) @ v}).compile("numpy")
        work = [entry.work for entry in await session.profile(*inputs, runs=1)]
        return (await session.run(*inputs))["y"], sum(each.startswith("softmax") for each in work)

    random = np.random.default_rng(0)
    q, k, v = (
        random.normal(size=(2, 2, *shape)).astype(np.float32) for shape in [(1100, 6), (6, 2000), (2000, 5)]
    )
    found, pieces = await python(attended, q, k, v)
    weights = np.exp(q.astype(float) @ k)
    np.testing.assert_allclose(found, weights @ v / weights.sum(3, keepdims=True), atol=1e-5)
    assert pieces == 12

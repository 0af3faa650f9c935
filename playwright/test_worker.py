"""`PythonWorker`, as a web developer uses it."""

import asyncio
import inspect
from contextlib import asynccontextmanager

import pytest

from litewebnn.hosting import site
from support import sounds
from support.tabs import new_tab
from support.visiting import visit

PAGE = b"""<!doctype html>
<script type="module" src="webnn_bridge/client.js" data-python="app.py" data-files="100%.txt"></script>"""
SCRIPT = b"""
import os
import numpy as np
import litewebnn as lw

def echo(value): return value
def described(x): return f"{x.dtype}{list(x.shape)}"
text = open("100%.txt").read()
def made(): return [np.arange(6).reshape(2, 3).T, np.float32(1.5), np.array([True]), lw.Tensor([[2]]), text]
def is_none(x): return x["a"][0] is None
def odd(): return [range(3)]
def fail(): raise KeyError("on purpose")
def die(): os._exit(3)

async def inverted(picture):
    rgba = lw.page.pixels(picture)
    lw.page.send("seen", {"size": lw.page.size(picture), "first": rgba[0, 0]})
    return {"frame": lw.page.frame(255 - rgba[..., :3])}
""" + inspect.getsource(sounds.decoded).encode()


@pytest.fixture(scope="module")
async def page(browser):
    async with visit(
        browser, site.runtime() | {"index.html": PAGE, "app.py": SCRIPT, "100%.txt": b"text"}
    ) as page:
        yield page


@pytest.mark.parametrize(
    "kind", ["Float32", "Float64", "Int8", "Uint8", "Int16", "Uint16", "Int32", "Uint32"]
)
async def test_typed_arrays_go_both_ways(page, kind):
    script = """async kind => {
        const data = new globalThis[`${kind}Array`]([9, 1, 2, 3, 4]).subarray(1), tensor = { data, shape: [2, 2] };
        const back = await python.call("echo", { data, inner: [tensor], none: null });
        const arrays = [back.data, back.inner[0].data].map(x => `${x.constructor.name} ${x}`);
        return [...arrays, back.inner[0].shape, back.none, await python.call("described", tensor)];
    }"""
    assert await page.evaluate(script, kind) == [
        *[f"{kind}Array 1,2,3,4"] * 2,
        [2, 2],
        None,
        f"{kind.lower()}[2, 2]",
    ]


async def test_the_page_decodes_sound_files_for_its_worker(page):
    script = "files => python.call('decoded', files.map(file => new Uint8Array(file)))"
    await sounds.check_decoding(lambda files: page.evaluate(script, [*map(list, files)]))


async def test_what_pyodide_has_no_type_for(page):
    assert await page.evaluate("python.call('is_none', { a: [null] })") is True
    assert await page.evaluate("python.call('described', new Float16Array(2))") == "float32[2]"


async def test_numpys_own_values_come_back(page):
    script = "async () => (await python.call('made')).map(x => x.shape ? [[...x.data].map(Number), x.shape] : `${x}`)"
    assert await page.evaluate(script) == [[[0, 3, 1, 4, 2, 5], [3, 2]], "1.5", "1", [[2], [1, 1]], "text"]


@pytest.mark.parametrize(
    "source",
    [
        "canvas",
        "new VideoFrame(canvas, { timestamp: 0 })",
        "await createImageBitmap(canvas)",
        "context.getImageData(0, 0, 3, 2)",
    ],
)
async def test_frames_go_both_ways(page, source):
    script = f"""async () => {{
        const canvas = Object.assign(document.createElement("canvas"), {{ width: 3, height: 2 }});
        const context = Object.assign(canvas.getContext("2d"), {{ fillStyle: "rgb(10 20 30)" }});
        context.fillRect(0, 0, 3, 2);
        let seen;
        python.addEventListener("seen", ({{ detail }}) => {{ seen = detail }}, {{ once: true }});
        const {{ frame }} = await python.call("inverted", {source});
        context.drawImage(frame, 0, 0);
        return [seen.size, [...seen.first], frame.constructor.name, [...context.getImageData(2, 1, 1, 1).data]];
    }}"""
    assert await page.evaluate(script) == [[3, 2], [10, 20, 30, 255], "VideoFrame", [245, 235, 225, 255]]


async def test_errors_reject_and_a_crash_ends_all_calls(page):
    async def error(call):
        return await page.evaluate(f"python.call({call}).catch(error => error.message)")

    assert "KeyError: 'on purpose'" in await error("'fail'") and "no function nothing" in await error(
        "'nothing'"
    )
    assert "a range can't go to the page" in await error("'odd'")
    assert "don't fill" in await error("'echo', { data: new Int8Array(3), shape: [2, 2] }")
    assert "Python crashed" in await error("'die'") and "Python crashed" in await error("'echo', 1")


@asynccontextmanager
async def blank_page(browser, files):
    """Unlike `visit`, it lets Pyodide leave its own errors uncaught."""
    async with new_tab(browser, files) as (page, url):
        await page.goto(url)
        yield page


async def failed_start(page, script, *files):
    start = """async ([script, files]) => {
        const { PythonWorker } = await import("./webnn_bridge/client.js");
        return PythonWorker.start(script, { files }).then(() => "it started", (error) => error.message);
    }"""
    return await asyncio.wait_for(page.evaluate(start, [script, files]), 120)


async def test_a_start_that_fails_names_the_file(browser):
    files = site.runtime() | {"index.html": b"", "utf16.py": "x = 1".encode("utf-16")}
    async with blank_page(browser, files) as page:
        debugger, origin = await page.context.new_cdp_session(page), await page.evaluate("origin")
        # With no room, no good file is kept to stand in for a bad one.
        await debugger.send("Storage.overrideQuotaForOrigin", {"origin": origin, "quotaSize": 1})
        for name in (
            "pyodide.asm.wasm.bin",
            "python_stdlib.bin",
            "pyodide-lock.json",
            "pyodide.asm.js.bin",
            "litewebnn.bin",
        ):
            good = files.pop(path := f"pyodide/{name}")
            assert path in await failed_start(page, "data:,")
            files[path] = b"<!doctype html>"
            assert path in await failed_start(page, "data:,")
            files[path] = good
        assert "utf16.py is not UTF-8 text" in await failed_start(page, "utf16.py")
        assert "b/x.txt would both be x.txt" in await failed_start(page, "data:,", "a/x.txt", "b/x.txt")
        assert "a/ doesn't end in a file's name" in await failed_start(page, "data:,", "a/")
        assert "give `files` as { name: url }" in await failed_start(page, "data:,", "data:,x")


async def test_a_download_that_fails_names_its_url(browser):
    async def promise_much(reader, writer):
        """Answer with as many bytes in the header as the path says, and send three."""
        size = (await reader.readuntil(b"\r\n\r\n")).split()[1][1:]
        writer.write(
            b"HTTP/1.0 200 OK\r\nAccess-Control-Allow-Origin: *\r\nContent-Length: %s\r\n\r\nabc" % size
        )
        writer.close()

    async with await asyncio.start_server(promise_much, "127.0.0.1", 0) as server:
        host = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with blank_page(browser, site.runtime() | {"index.html": b""}) as page:
            assert f"{host}/999 was cut short" in await failed_start(page, "data:,", f"{host}/999")
            huge = f"{host}/2500000000"
            assert f"isn't enough memory to hold {huge}" in await failed_start(page, "data:,", huge)

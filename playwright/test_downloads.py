"""What a browser keeps of its downloads, and what it asks for on a second visit."""

import os

import pytest

from litewebnn.hosting import site
from litewebnn.hosting.publishing import sha256
from litewebnn.hosting.server import serve
from support.hosts import nginx
from support.shared import ROOT

OLD, NEW = b"the old bytes", b"the new bytes"
DOWNLOAD = """async ([name, options]) => {
    const { download } = await import("./downloads.js");
    let count = 0;
    const bytes = await download(name, { ...options, onBytes: (more) => (count += more) });
    const text = new TextDecoder().decode(bytes);
    bytes.fill(0);
    return count === bytes.length ? text : `${count} bytes were reported`;
}"""
KEPT = """async () => (await (await caches.open("litewebnn-files")).keys()).map(({ url }) => url.split("/").pop())"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "index.html").write_text("<!doctype html>")
    (tmp_path / "downloads.js").write_bytes((ROOT / "webnn_bridge/downloads.js").read_bytes())
    (tmp_path / "a.bin").write_bytes(OLD)
    return tmp_path


@pytest.fixture
async def page(browser, folder):
    """On a host that lets the browser's own cache keep everything for a year."""
    with nginx(folder, more="expires 1y;") as url:
        async with await browser.new_page() as page:
            await page.goto(url)
            yield page


def download(page, data, name="a.bin", **options):
    return page.evaluate(DOWNLOAD, [name, {"sha256": sha256(data), "size": len(data)} | options])


async def until_kept(page, wanted):
    """Files are stored after their callers have them."""
    for _ in range(600):
        if wanted(kept := await page.evaluate(KEPT)):
            return kept
        await page.wait_for_timeout(50)
    raise AssertionError(kept)


async def test_a_file_is_kept_by_its_hash_and_never_taken_for_another(page, folder):
    assert await download(page, OLD) == OLD.decode()
    await until_kept(page, len)
    assert await download(page, OLD, "absent.bin") == OLD.decode()
    (folder / "a.bin").write_bytes(NEW)
    assert await download(page, NEW) == NEW.decode()
    with pytest.raises(Exception, match=rf"a\.bin is damaged.*its SHA-256 is {sha256(NEW)}, not"):
        await download(page, b"the odd bytes")
    with pytest.raises(Exception, match=r"a\.bin is damaged.*it has 13 bytes, not 3"):
        await download(page, b"odd")
    with pytest.raises(Exception, match=r"can't fetch absent\.bin: the server answered 404"):
        await download(page, b"odd", "absent.bin")
    with pytest.raises(Exception, match="no longer wanted"):
        await page.evaluate("""import("./downloads.js").then(({ download }) =>
            download("a.bin", { signal: AbortSignal.abort(new Error("no longer wanted")) }))""")


@pytest.mark.parametrize(
    "aging",
    [
        "const later = Date.now() + 31 * 24 * 3600e3; Date.now = () => later",
        'await (await import("./downloads.js")).keep("huge", 2 ** 31 - 20)',
    ],
    ids=["in time", "in bytes"],
)
async def test_old_files_give_way(page, folder, aging):
    await download(page, OLD)
    await until_kept(page, len)
    await page.evaluate(f"async () => {{ {aging} }}")
    (folder / "b.bin").write_bytes(NEW)
    await download(page, NEW, "b.bin")
    assert await until_kept(page, lambda kept: sha256(NEW) in kept) == [sha256(NEW)]


@pytest.mark.parametrize(
    "breaking",
    [
        "Cache.prototype.put = () => Promise.reject(new QuotaExceededError())",
        "Object.defineProperty(self, 'caches', { get() { throw new DOMException('no', 'SecurityError') } })",
        "for (const x of ['isSecureContext', 'caches', 'crypto']) Object.defineProperty(self, x, { value: null })",
    ],
    ids=["full", "forbidden", "insecure"],
)
async def test_with_no_cache_a_file_still_comes(page, breaking):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    await page.evaluate(f"() => {{ {breaking} }}")
    assert [await download(page, OLD) for _ in range(2)] == [OLD.decode()] * 2
    assert not errors


async def test_a_second_visit_needs_no_file_of_the_runtime(browser):
    start = """async (sha256) => {
        const { PythonWorker } = await import("./webnn_bridge/client.js");
        const script = "data:,def read(): return open('mine').read()";
        return (await PythonWorker.start(script, { files: { mine: { url: "a.bin", sha256 } } })).call("read");
    }"""
    files = site.runtime() | {"index.html": b"", "a.bin": OLD}
    with serve(files) as url:
        async with await browser.new_page() as page:
            await page.goto(url)
            assert await page.evaluate(start, sha256(OLD)) == OLD.decode()
            await until_kept(page, lambda kept: len(kept) == 9)
            for name in [name for name in files if name.startswith(("pyodide/", "a.bin"))]:
                del files[name]
            await page.reload()
            assert await page.evaluate(start, sha256(OLD)) == OLD.decode()


async def test_python_keeps_a_large_file_while_its_server_says_that_it_is_the_same(python, folder):
    async def first_byte(url):
        return (await lw.page.download(url))[0]  # noqa: F821

    page, asked = python.page.page, []
    page.on("request", lambda request: asked.append(request.method) if "/big" in request.url else None)
    cors = "add_header Access-Control-Allow-Origin *; add_header Cache-Control"
    with nginx(folder, more=f"{cors} no-cache; location /big-secret {{ {cors} no-store; }}") as url:
        for name in "big-secret", "big":
            (folder / name).write_bytes(b"\1" * 2**20)
            assert await python(first_byte, url + name) == 1
        await until_kept(page, lambda kept: any(key.endswith("big") for key in kept))
        assert [await python(first_byte, url + name) for name in ("big-secret", "big")] == [1, 1]
        assert asked == ["GET", "GET", "GET", "HEAD"]
        (folder / "big").write_bytes(b"\2" * 2**20)
        os.utime(folder / "big", (1e9, 1e9))
        assert await python(first_byte, f"{url}big") == 2


@pytest.mark.parametrize("has_streams_of_bytes", [True, False])
@pytest.mark.parametrize("size", [None, 300_001])
async def test_a_compressed_file_of_many_chunks_comes_whole(browser, folder, size, has_streams_of_bytes):
    """Its length isn't told, unless the caller knows it."""
    (folder / "long.html").write_text(text := os.urandom(150_000).hex() + ".")
    with nginx(folder, more="gzip on;") as url:
        async with await browser.new_page() as page:
            await page.goto(url)
            if not has_streams_of_bytes:
                await page.evaluate("""() => {
                    const { getReader } = ReadableStream.prototype;
                    ReadableStream.prototype.getReader = function (options) {
                        if (options) throw new TypeError("this is no stream of bytes");
                        return getReader.call(this);
                    };
                }""")
            assert await page.evaluate(DOWNLOAD, ["long.html", {"size": size} if size else {}]) == text


async def test_python_starts_where_a_policy_forbids_the_worker_that_inflates(browser):
    policy = b"""<meta http-equiv="Content-Security-Policy" content="worker-src 'none'">"""
    with serve(site.runtime() | {"index.html": policy}) as url:
        async with await browser.new_page() as page:
            await page.goto(url)
            assert await page.evaluate("""async () => {
                const refused = new Promise((resolve) => (document.onsecuritypolicyviolation = resolve));
                const python = await (await import("./webnn_bridge/python.js")).startPython();
                const sum = python.runPython("import numpy; int(numpy.arange(4).sum())");
                return [sum, (await refused).effectiveDirective];
            }""") == [6, "worker-src"]

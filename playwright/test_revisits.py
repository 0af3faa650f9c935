"""A returning visitor never gets a replaced file, and downloads no file twice."""

import os
import socket
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

import litewebnn as lw
from litewebnn.hosting.server import serve
from support.file_host import OLDER_DATE, SAME_SECOND, file_host
from support.shared import ROOT
from support.tiny_files import counting_to_five

VISIT = """async (url) => {
    const response = await (await import("./revisits.js")).revisit(url);
    return response.ok ? response.text() : response.status;
}"""
IS_KEPT = """async (url) => Boolean(await (await import("./downloads.js")).recall(url))"""
TAGGED = {"ETag": '"1"', "Access-Control-Expose-Headers": "ETag"}
LARGE = "large" * 2**18


@pytest.fixture
async def page(browser):
    files = {name: (ROOT / "webnn_bridge" / name).read_bytes() for name in ("downloads.js", "revisits.js")}
    with serve(files | {"index.html": b""}, isolated=False) as url:
        async with await browser.new_page() as page:
            await page.goto(url)
            yield page


async def first_visit(page, url):
    """Files are stored after their callers have them."""
    text = await page.evaluate(VISIT, url)
    for _ in range(500):
        if await page.evaluate(IS_KEPT, url):
            return text
        await page.wait_for_timeout(10)
    raise AssertionError("the file was not kept")


HABITS = {
    "a stock server": {},
    "a year's max-age": {"headers": {"Cache-Control": "max-age=31536000, immutable"}},
    "HEAD is forbidden": {"head_status": 403},
    "HEAD is not implemented": {"head_status": 501},
    "gzip": {"compresses": True},
    "gzip and no HEAD": {"compresses": True, "head_status": 405},
    "a large file": {"data": LARGE.encode()},
}


@pytest.mark.parametrize("habits", HABITS)
async def test_a_file_is_downloaded_once_for_each_version(page, habits):
    with file_host(**HABITS[habits]) as host:
        assert await first_visit(page, host.url) == await page.evaluate(VISIT, host.url) == host.data.decode()
        assert host.bodies == 1
        host.data, host.date = b"new", OLDER_DATE  # as when a release is rolled back
        assert await first_visit(page, host.url) == await page.evaluate(VISIT, host.url) == "new"
        assert host.bodies == 2


@pytest.mark.parametrize(
    ("habits", "change"),
    [
        ({}, {"data": b"longer"}),
        ({"headers": TAGGED}, {"data": b"new", "headers": TAGGED | {"ETag": '"2"'}}),
        ({"head_status": 403, "takes_ranges": False}, {"data": b"longer"}),
        ({"date": SAME_SECOND, "headers": {"Access-Control-Expose-Headers": "Date"}}, {"data": b"new"}),
    ],
    ids=["by its length", "by its tag", "with neither HEAD nor ranges", "within a second"],
)
async def test_a_change_that_keeps_the_date_is_seen(page, habits, change):
    with file_host(**habits) as host:
        assert (
            await (page.evaluate(VISIT, host.url) if "date" in habits else first_visit(page, host.url))
            == "old"
        )
        vars(host).update(change)
        assert await page.evaluate(VISIT, host.url) == host.data.decode()


async def test_a_redirect_may_change_its_mirror_and_signature_but_not_its_path(page):
    with file_host() as hub, file_host(head_status=403) as one, file_host(head_status=403) as other:
        hub.location = f"{one.url}?signature=1"
        await first_visit(page, hub.url)
        hub.location = f"{other.url}?signature=2"
        assert (await page.evaluate(VISIT, hub.url), other.bodies) == ("old", 0)
        hub.location, other.data = f"{other.url}-v2", b"new"
        assert await page.evaluate(VISIT, hub.url) == "new"


async def test_a_kept_file_outlasts_an_outage(page):
    with file_host() as host:
        await first_visit(page, host.url)
        for host.status in 429, 500, 503:
            for host.allows_cors in True, False:
                assert await page.evaluate(VISIT, host.url) == "old"
    assert await page.evaluate(VISIT, host.url) == "old"
    await page.evaluate("() => { const real = setTimeout; setTimeout = (f, ms) => real(f, ms / 100) }")
    with socket.create_server(host.server_address):  # it takes connections, and never answers
        assert await page.evaluate(VISIT, host.url) == "old"


@pytest.mark.parametrize(
    ("change", "answer"),
    [({"status": 404}, 404), ({"data": b"new", "headers": {"Cache-Control": "no-store"}}, "new")],
    ids=["removed", "replaced by one that can't be kept"],
)
async def test_an_outage_brings_no_old_file_back(page, change, answer):
    with file_host() as host:
        await first_visit(page, host.url)
        vars(host).update(change)
        assert await page.evaluate(VISIT, host.url) == answer
        host.status = 503
        assert await page.evaluate(VISIT, host.url) == 503


async def test_an_error_tells_a_host_without_cors_from_one_that_is_down(page):
    by_hash = """async (url) => (await import("./downloads.js")).download(url, { sha256: "00" })"""
    with file_host(allows_cors=False) as host, file_host(location=host.url) as hub:
        for script, url in (VISIT, host.url), (VISIT, hub.url), (by_hash, host.url):
            with pytest.raises(Exception, match=r"its host doesn't let .* Access-Control-Allow-Origin"):
                await page.evaluate(script, url)
    with pytest.raises(Exception, match="its host can't be reached from this page\n"):
        await page.evaluate(VISIT, host.url)


async def fetch(url):
    return len((await lw.fetch(url)).file)


async def test_python_is_told_of_cors(python):
    with file_host(allows_cors=False) as host, pytest.raises(lw.FileError, match="CORS header"):
        await python(fetch, host.url)


async def test_a_model_that_was_cut_short_unnoticed_is_not_kept(python):
    data = counting_to_five().bytes()
    with file_host(data=data[:200], states_length=False) as host:
        with pytest.raises(lw.LiteRtError, match="cut short"):
            await python(fetch, host.url)
        host.data = data
        assert await python(fetch, host.url) == len(data)


async def test_an_export_that_was_replaced_on_a_host_with_dates_alone(browser, tmp_path):
    """The browser takes a month-old module for fresh for three days."""

    async def visit():
        await page.goto(f"http://127.0.0.1:{server.server_port}/")
        return await page.evaluate("""async () => {
            const model = await (await import("./model.js")).load({ backend: "wasm" });
            return (await model.run([Float32Array.of(1)])).y.data[0];
        }""")

    def export(factor, days_ago):
        b = lw.GraphBuilder()
        b.build({"y": b.input("x", [1]) * factor}).export(tmp_path)
        for path in tmp_path.rglob("*"):
            os.utime(path, (time.time() - days_ago * 86400,) * 2)

    (tmp_path / "index.html").write_text("<!doctype html>")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        async with await browser.new_page() as page:
            export(2, days_ago=30)
            assert await visit() == 2
            export(3, days_ago=20)
            assert [await visit(), await visit()] == [3, 3]
            server.shutdown()
            server.server_close()
            assert await visit() == 3

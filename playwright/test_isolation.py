"""Pages are cross-origin isolated, by our server's headers or by the service worker, and lose nothing by it."""

import subprocess
import sys
from contextlib import asynccontextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from litewebnn.hosting.server import serve
from support.shared import ROOT
from support.tiny_files import counting_to_five
from support.visiting import demo_site, drop, opened_isolated, settled, shows

PHOTO = ROOT / "web/common/astronaut.jpg"
MODEL = counting_to_five().bytes()
SCRIPT = "litewebnn-isolate.js"
ASKING = f'<!doctype html><script src="{SCRIPT}"></script><input>'.encode()
SMALL = {SCRIPT: ROOT / "webnn_bridge/isolate.js", "index.html": ASKING, "other.html": b"<!doctype html>"}
ACTIVE = "navigator.serviceWorker.ready.then(({ active }) => active.scriptURL)"
FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:153.0) Gecko/20100101 Firefox/153.0"
FOREIGN = """async (url) => {
    const loaded = (tag, src) => new Promise((onload, onerror) =>
        document.body.append(Object.assign(document.createElement(tag), { src, onload, onerror })));
    await loaded("script", `${url}a.js`);
    return [globalThis.answer, (await loaded("img", `${url}a.jpg`)).target.naturalWidth];
}"""
SHARING = """(async () => {
    const memory = new WebAssembly.Memory({ initial: 1, maximum: 1, shared: true });
    const script = "onmessage = ({ data }) => postMessage(new Int32Array(data.buffer)[0] = 7)";
    const thread = new Worker(URL.createObjectURL(new Blob([script], { type: "text/javascript" })));
    thread.postMessage(memory);
    await new Promise((onmessage, onerror) => Object.assign(thread, { onmessage, onerror, onmessageerror: onerror }));
    return new Int32Array(memory.buffer)[0];
})()"""
"""Gives the 7 that a thread from a blob wrote to shared memory."""
IN_WORKER = """async (args) => {
    const python = await (await import("./webnn_bridge/client.js")).PythonWorker.start("app.py");
    return python.call("check", ...args);
}"""
APP = b"""
import js, litewebnn as lw

async def check(script, url):
    return await js.eval(script), len((await lw.fetch(url)).to_bytes())
"""


@asynccontextmanager
async def hosted(browser, files, isolated=False, **options):
    """A new page, the site's URL, and the addresses that the page has loaded."""
    with serve(files, prefix="/some/where/", isolated=isolated) as url:
        async with await browser.new_context(**options) as context:
            page, loads = await context.new_page(), []
            page.set_default_timeout(120_000)
            page.on("framenavigated", lambda frame: loads.append(frame.url))
            yield page, url, loads


async def warning(page, url):
    async with page.expect_console_message(lambda message: "one thread" in message.text) as said:
        await page.goto(url, wait_until="commit")
    return (await said.value).text


@pytest.fixture
def elsewhere(tmp_path):
    """Another site, which gives no leave to embed its files. The model has CORS, as `lw.fetch` always needs."""
    files = {"a.js": b"globalThis.answer = 42", "a.jpg": PHOTO.read_bytes(), "a.html": b"<p>framed"}
    for name, data in (files | {"a.tflite": MODEL}).items():
        (tmp_path / name).write_bytes(data)

    class Handler(SimpleHTTPRequestHandler):
        def end_headers(self):
            if self.path.endswith(".tflite"):
                self.send_header("Access-Control-Allow-Origin", "*")
            super().end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://localhost:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize(
    ("by_headers", "agent"),
    [(True, None), (True, FIREFOX), (False, None)],
    ids=["ours", "standard", "worker"],
)
async def test_a_page_and_its_python_are_isolated_and_load_from_elsewhere(
    browser, elsewhere, by_headers, agent
):
    files = demo_site() | {"index.html": ASKING, "app.py": APP}
    async with hosted(browser, files, by_headers, user_agent=agent) as (page, url, loads):
        await opened_isolated(page, url)
        assert await page.evaluate(FOREIGN, elsewhere) == [42, 512]
        assert await page.evaluate(SHARING) == 7
        assert await page.evaluate(IN_WORKER, [SHARING, f"{elsewhere}a.tflite"]) == [7, len(MODEL)]
        assert len(loads) == (1 if by_headers else 2)


async def test_our_server_leaves_chromium_its_frames_and_pop_ups(browser, elsewhere):
    framing = f'<iframe src="{elsewhere}a.html"></iframe><iframe src="other.html"></iframe>'.encode()
    async with hosted(browser, SMALL | {"index.html": framing}, True) as (page, url, _):
        await opened_isolated(page, url)
        assert await page.frames[1].inner_text("p") == "framed"
        assert await page.evaluate("frames[1].document.URL") == f"{url}other.html"
        async with page.expect_popup() as opened:
            await page.evaluate("url => void open(url)", f"{elsewhere}a.html")
        await (popup := await opened.value).wait_for_selector("p")
        assert await popup.evaluate("opener !== null")


@pytest.mark.parametrize("isolated", [True, False])
async def test_the_page_of_the_commands(browser, fresh_python, isolated):
    async with fresh_python(browser, isolated=isolated) as python:
        assert await python.page.page.evaluate("crossOriginIsolated") is isolated


def test_the_fixtures(tmp_path, webnn_executable, monkeypatch):
    (tmp_path / "index.html").write_text("<!doctype html>")
    (tmp_path / "test_mine.py").write_text("""
import pytest

def states(page, url):
    own = page.evaluate("crossOriginIsolated")
    page.goto(url)
    return own, page.evaluate("crossOriginIsolated")

def test_by_default(webgpu_page, serve_folder):
    assert states(webgpu_page, serve_folder(".")) == (True, True)

@pytest.mark.parametrize("litewebnn_isolated", [False])
def test_if_not(fallback_page, serve_folder):
    assert states(fallback_page, serve_folder(".")) == (False, False)
""")
    monkeypatch.setenv("LITEWEBNN_BROWSER", webnn_executable)
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, check=True, timeout=300)


async def test_the_demos_on_a_host_with_no_headers_reload_once(browser_without_webnn):
    async with hosted(browser_without_webnn, demo_site()) as (page, url, loads):
        await opened_isolated(page, url)
        await page.goto(f"{url}faces/")
        await settled(page)
        assert await page.workers[0].evaluate("crossOriginIsolated")
        assert loads == [url, url, f"{url}faces/"]


async def test_a_dropped_file_is_not_lost_to_a_late_service_worker(browser_without_webnn):
    held = """const { register } = ServiceWorkerContainer.prototype;
        const released = new Promise((resolve) => (globalThis.release = resolve));
        ServiceWorkerContainer.prototype.register = (url) =>
            released.then(() => register.call(navigator.serviceWorker, url));"""
    async with hosted(browser_without_webnn, demo_site()) as (page, url, loads):
        await page.add_init_script(held)
        await page.goto(f"{url}faces/")
        await settled(page)
        await drop(page, ROOT / "web/classify/cat.jpg")
        await page.evaluate(f"release(), {ACTIVE}")
        await shows(page, "#caption", "cat.jpg")
        await page.goto(url)
        assert await page.evaluate("crossOriginIsolated") and loads == [f"{url}faces/", url]


async def test_the_demos_work_where_service_workers_are_forbidden(browser_without_webnn):
    refusing = (
        "navigator.serviceWorker.register = async () => { throw new DOMException('no', 'SecurityError') }"
    )
    async with hosted(browser_without_webnn, demo_site()) as (page, url, loads):
        await page.add_init_script(refusing)
        assert "SecurityError" in await warning(page, f"{url}faces/")
        await settled(page)
        assert len(loads) == 1 and not await page.evaluate("crossOriginIsolated")


async def test_a_page_that_stays_unisolated_reloads_no_more(browser):
    async with hosted(browser, SMALL) as (page, url, loads):
        debugger = await page.context.new_cdp_session(page)
        await debugger.send("Network.enable")
        await debugger.send("Network.setBypassServiceWorker", {"bypass": True})
        assert "didn't isolate" in await warning(page, url) and len(loads) == 2


async def test_pages_without_the_script_stay_as_they_are(browser):
    async with hosted(browser, SMALL) as (page, url, _):
        await opened_isolated(page, url)
        await page.goto(f"{url}other.html")
        assert await page.evaluate("!!navigator.serviceWorker.controller && !crossOriginIsolated")


async def test_a_sites_own_service_worker_stays(browser):
    async with hosted(browser, SMALL | {"own.js": b""}) as (page, url, _):
        await page.goto(f"{url}other.html")
        await page.evaluate("void navigator.serviceWorker.register('own.js')")
        await page.evaluate(ACTIVE)
        assert "of its own" in await warning(page, url)
        assert await page.evaluate(ACTIVE) == f"{url}own.js"

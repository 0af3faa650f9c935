"""Debian's nginx, with its own table of types, serves all that the commands write."""

import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import litewebnn as lw
from litewebnn.cli import main
from support.installed import installed
from support.shared import ROOT
from support.tiny_files import counting_to_five
from support.visiting import opened_isolated, settled

CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    {types}
    default_type application/octet-stream;
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root "{root}"; {more} }}
}}
"""
EXPORTED = """async () => {
    const model = await (await import("./model.js")).load();
    return Object.values(await model.run([new Float32Array([0])])).map(({ data }) => [...data]);
}"""


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    folder = tmp_path_factory.mktemp("public")
    assert main(["site", str(folder), "--demo", "--jupyterlite"]) == 0
    assert lw.load(counting_to_five().bytes()).export(folder) is None
    return folder


@contextmanager
def nginx(root, home, without="nothing", more=""):
    program = installed("nginx")
    types = re.sub(rf".* {without};", "", Path("/etc/nginx/mime.types").read_text())
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (home / "nginx.conf").write_text(CONFIGURATION.format(types=types, port=port, root=root, more=more))
    with subprocess.Popen([program, "-p", home, "-c", "nginx.conf", "-e", "stderr"]) as server:
        try:
            while not (home / "nginx.pid").exists():  # it listens before it writes that
                assert server.poll() is None
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


async def test_the_demos_and_the_notebooks(browser, public, tmp_path):
    with nginx(public, tmp_path) as url:
        async with await browser.new_page() as page:
            page.set_default_timeout(120_000)
            await opened_isolated(page, f"{url}faces/")
            await settled(page)
            assert await page.inner_text("#backend") == "WebNN"

            await page.goto(f"{url}jupyter/lab/index.html?path=1-run-a-model.ipynb")
            await page.wait_for_function(
                "globalThis.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
            )
            await page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
            cells = await page.evaluate("jupyterapp.shell.currentWidget.model.toString()")
            assert "The same best guess: True" in cells, cells
            assert not await page.evaluate("crossOriginIsolated")
            await page.wait_for_function(
                "navigator.serviceWorker.controller?.scriptURL.includes('/jupyter/')"
            )
            await opened_isolated(page, url)


async def test_the_headers_of_the_docs(browser, public, tmp_path):
    headers = re.search(r"```text\n(location.*?)```", (ROOT / "docs/pages.md").read_text("utf-8"), re.DOTALL)[
        1
    ]
    with nginx(public, tmp_path, more=headers) as url:
        async with await browser.new_page(service_workers="block") as page:
            page.set_default_timeout(120_000)
            await page.goto(f"{url}faces/")
            await settled(page)
            assert await page.workers[0].evaluate("crossOriginIsolated")
            answer = await page.request.head(f"{url}jupyter/lab/index.html")
            assert answer.ok and "cross-origin-embedder-policy" not in answer.headers


async def test_an_export_even_with_no_type_for_webassembly(browser, public, tmp_path):
    with nginx(public, tmp_path, without="wasm") as url:
        async with await browser.new_page(service_workers="block") as page:
            answer = await page.request.head(f"{url}pyodide/pyodide.asm.wasm")
            assert answer.headers["content-type"] == "application/octet-stream"
            await page.goto(url)
            assert await page.evaluate(EXPORTED) == [[5]]

"""Firefox and WebKit as Debian builds them. Playwright drives only its own builds, so Selenium does it."""

import asyncio
import json
import os
import subprocess
import tempfile
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from unittest.mock import patch

from selenium import webdriver
from selenium.common import JavascriptException
from selenium.webdriver.support.wait import WebDriverWait

from litewebnn.hosting import isolation
from litewebnn.hosting.server import Folder, serve
from support.installed import installed

_SECONDS = 120
_QUIET_FIREFOX = {
    "app.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
}
_WEBGPU_IN_FIREFOX = {"dom.webgpu.enabled": True, "gfx.webgpu.ignore-blocklist": True}
"""Its adapter is the software one of Debian's mesa-vulkan-drivers."""
_EVALUATE = """
const [source, argument, done] = arguments;
(async () => {
    const value = window.eval(`(${source})`);
    return typeof value === "function" ? value(window.JSON.parse(argument)) : value;
})().then(
    (value) => done({ value: JSON.stringify(value ?? null) }),
    (error) => done({ failure: `${error}\\n${error?.stack}` }),
);
"""


class Tab:
    """The page that is open. `requests` are the paths that its server was asked for, by its workers too."""

    def __init__(self, driver, requests):
        self.driver, self.requests = driver, requests

    async def evaluate(self, source, argument=None):
        """As in Playwright: the awaited value of an expression, or of a function of `argument`. Both are JSON."""
        outcome = await asyncio.to_thread(
            self.driver.execute_async_script, _EVALUATE, source, json.dumps(argument)
        )
        assert "failure" not in outcome, outcome["failure"]
        return json.loads(outcome["value"])

    async def wait_for(self, condition):
        """Until an expression is true, even if the page reloads meanwhile."""
        waiting = WebDriverWait(self.driver, _SECONDS, 0.2, [JavascriptException])
        await asyncio.to_thread(waiting.until, lambda driver: driver.execute_script(f"return {condition}"))


class _Watched(dict):
    """Files that note which of them a server looks for, whether they are there or not."""

    def __init__(self, files):
        super().__init__(files)
        self.requests = []

    def __contains__(self, name):
        self.requests.append(name)
        return super().__contains__(name)


class OtherBrowser:
    def __init__(self, name, driver):
        self.name, self._driver = name, driver

    @asynccontextmanager
    async def visit(self, files, path="", isolated=True):
        """Serve a folder, or files by name, at a sub-path, and open `path`. The top page is blank by default."""
        files = _Watched(
            {"index.html": b"<!doctype html>", **(Folder(files) if isinstance(files, Path) else files)}
        )
        with serve(files, prefix="/some/where/", isolated=isolated) as url:
            async with self.open(url + path, files.requests) as tab:
                yield tab

    @asynccontextmanager
    async def open(self, url, requests=None):
        """A tab of its own, for a page of any server of ours."""
        driver, first = self._driver, self._driver.current_window_handle
        driver.switch_to.new_window("tab")
        # Our server's own headers don't isolate WebKit. These are the two that the manual gives to hosts.
        headers = {
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cross-Origin-Embedder-Policy": "require-corp",
        }
        try:
            with patch.object(isolation, "headers", lambda *_: headers):
                driver.get(url)
                yield Tab(driver, requests)
        finally:
            driver.close()
            driver.switch_to.window(first)


@contextmanager
def _firefox(environment):
    options = webdriver.FirefoxOptions()
    options.binary_location = installed("firefox-esr")
    options.add_argument("-headless")
    for name, value in (_QUIET_FIREFOX | _WEBGPU_IN_FIREFOX).items():
        options.set_preference(name, value)
    with webdriver.Firefox(
        options, webdriver.FirefoxService(installed("geckodriver"), env=environment)
    ) as driver:
        yield driver


@contextmanager
def _webkit(environment):
    program, command = (
        installed("WebKitWebDriver"),
        [installed("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"],
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as screen:
        try:
            # Safari gives an isolated page shared memory by itself. WebKitGTK has to be told to.
            variables = {"DISPLAY": f":{screen.stdout.readline().strip()}", "JSC_useSharedArrayBuffer": "1"}
            service = webdriver.WebKitGTKService(program, env=environment | variables)
            with webdriver.WebKitGTK(service=service) as driver:
                yield driver
        finally:
            screen.terminate()


LAUNCHERS = {"Firefox": _firefox, "WebKit": _webkit}


@contextmanager
def launch(name):
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        patch.dict(os.environ, SE_OFFLINE="true", SE_AVOID_STATS="true"),
        LAUNCHERS[name](os.environ | {"HOME": home}) as driver,
    ):
        driver.set_script_timeout(_SECONDS)
        yield OtherBrowser(name, driver)

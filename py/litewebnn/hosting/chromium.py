"""Finds a Chromium browser, and starts it with WebNN and WebGPU turned on."""

import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from litewebnn.hosting import BrowserError, SetupError, extra
from litewebnn.terminal import notice

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext

WEBGPU_FLAGS = ("--enable-unsafe-webgpu",)
"""Without this, Chromium gives no adapter on most of Linux, nor anywhere without a GPU."""
WEBNN_FLAGS = ("--enable-features=WebMachineLearningNeuralNetwork", *WEBGPU_FLAGS)
NO_WEBNN_FLAGS = ("--disable-features=WebMachineLearningNeuralNetwork", *WEBGPU_FLAGS)
_FEATURES = "--enable-features="
_VULKAN_FLAGS = ("--enable-gpu", "--ignore-gpu-blocklist", "--use-angle=vulkan", "--disable-vulkan-surface")

_ON_PATH = (
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "chromium",
    "chromium-browser",
    "microsoft-edge",
    "msedge",
)
_PLACES = (
    "/opt/google/chrome/chrome",
    "/opt/microsoft/msedge/msedge",
    *(
        f"/Applications/{app}.app/Contents/MacOS/{app}"
        for app in ("Google Chrome", "Chromium", "Microsoft Edge")
    ),
    *(
        f"${root}/{program}"
        for root in ("PROGRAMFILES", "{PROGRAMFILES(X86)}", "LOCALAPPDATA")
        for program in ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")
    ),
)


def headless_flags(flags: Sequence[str]) -> list[str]:
    """On Linux a headless browser reaches a GPU only by Vulkan, and has no adapter at all where that fails."""
    if not os.environ.get("LITEWEBNN_VULKAN"):
        return [*flags]
    features = [flag.removeprefix(_FEATURES) for flag in flags if flag.startswith(_FEATURES)]
    return [*flags, *_VULKAN_FLAGS, _FEATURES + ",".join([*features, "Vulkan"])]  # only the last one counts


def installed() -> list[str]:
    """The browser that LITEWEBNN_BROWSER names, or else all those on PATH and in the usual places."""
    if chosen := os.environ.get("LITEWEBNN_BROWSER"):
        if not (path := shutil.which(chosen)):
            raise SetupError(f"LITEWEBNN_BROWSER names {chosen}, but there is no such browser")
        return [path]
    found = (shutil.which(os.path.expandvars(name)) for name in (*_ON_PATH, *_PLACES))
    return list(dict.fromkeys(filter(None, found)))


def candidates(playwright: Any) -> list[str]:
    """The installed browsers, and then Playwright's own. There is at least one."""
    own = playwright.chromium.executable_path
    found = installed()
    if Path(own).exists() and not os.environ.get("LITEWEBNN_BROWSER"):
        found = [*found, own]
    if found:
        return found
    raise SetupError(
        "no browser was found: install Chrome, Chromium or Edge, or name one in LITEWEBNN_BROWSER"
    )


@asynccontextmanager
async def launch(
    executable: str | None = None, flags: Sequence[str] = WEBNN_FLAGS, *, headless: bool = True
) -> AsyncIterator["Browser"]:
    """A browser for the length of the block: `executable`, the first that is installed, or Playwright's own."""
    args = headless_flags(flags) if headless else flags
    async with _started(
        executable,
        lambda chromium, path: chromium.launch(executable_path=path, args=args, headless=headless),
    ) as browser:
        yield browser


@asynccontextmanager
async def window(name: str, flags: Sequence[str]) -> AsyncIterator["BrowserContext"]:
    """A browser on the screen, with WebNN. What its pages store is there for the next window of this `name`."""
    with ExitStack() as stack:

        def start(chromium: Any, path: str) -> Any:
            profile = stack.enter_context(_profile(f"{name}-{Path(path).stem}"))
            return chromium.launch_persistent_context(
                profile, executable_path=path, args=[*WEBNN_FLAGS, *flags], headless=False, no_viewport=True
            )

        async with _started(None, start) as context:
            yield context


@contextmanager
def _profile(name: str) -> Iterator[Path]:
    """The first profile of this name that no other command has: only one browser at a time can use one."""
    locks = extra("filelock")
    home = Path(os.environ.get("LITEWEBNN_PROFILES") or extra("platformdirs").user_data_dir("litewebnn"))
    home.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        try:
            held = locks.FileLock(home / f"{name}-{number}.lock").acquire(blocking=False)
        except locks.Timeout:
            continue
        with held:
            if number > 1:
                notice("another window shows this site, so this one has a storage of its own")
            yield home / f"{name}-{number}"
        return


@asynccontextmanager
async def _started(executable: str | None, start: Callable[[Any, str], Awaitable[Any]]) -> AsyncIterator[Any]:
    api = extra("playwright.async_api")
    async with api.async_playwright() as playwright:
        path = executable or candidates(playwright)[0]
        try:
            started = await start(playwright.chromium, path)
        except api.Error as error:
            raise SetupError(f"the browser {path} didn't start: {_first_line(error.message)}") from None
        try:
            yield started
        except api.Error as error:
            raise BrowserError(f"the browser failed: {_first_line(error.message)}") from error


def _first_line(message: str) -> str:
    """Playwright's message, without the name of its own method before it and its log after it."""
    return message.splitlines()[0].partition(": ")[2].strip() or message

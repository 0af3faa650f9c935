"""Serve the demos on this machine, and open them. Or serve a folder of your own."""

import asyncio
import hashlib
import os
import sys
import webbrowser
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from litewebnn.cli.commands.common import add_models
from litewebnn.cli.demo_exports import exports
from litewebnn.hosting import BrowserError, SetupError, demos, site
from litewebnn.hosting.chromium import window
from litewebnn.hosting.server import Folder, serve
from litewebnn.terminal import notice, say

_PORTS = range(20000, 30000)
"""The ports to choose from, which are below the ephemeral ones."""
_SPARE_PORTS = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, nargs="?", metavar="DIR", help="serve this site in their place")
    add_models(parser)
    parser.add_argument("--port", type=int, help="default: always the same for a site; 0 is any free one")
    parser.add_argument("--no-open", action="store_true", help="only serve it")
    parser.add_argument(
        "--no-isolation",
        action="store_true",
        help="leave out the headers that threads need, as a plain host does",
    )


async def main(args: Namespace) -> None:
    has_screen = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    files = Folder(args.folder) if args.folder else site.runtime() | demos.files(args.models, export=exports)
    # A browser keeps a storage for each port, so each site has a port of its own, and keeps to it.
    name = hashlib.sha256(bytes(args.folder.resolve()) if args.folder else b"demos").hexdigest()[:12]
    usual = args.port or _PORTS[int(name, 16) % len(_PORTS)]
    serving = partial(serve, files, isolated=not args.no_isolation)
    with ExitStack() as stack:
        for port in range(usual, usual + _SPARE_PORTS) if args.port is None else ():
            with suppress(SetupError):
                url = stack.enter_context(serving(port=port))
                break
        else:
            url = stack.enter_context(serving(port=args.port or 0))
        say(url)
        if args.port is None and urlsplit(url).port != usual:
            notice(f"port {usual} is busy, so your own browser won't find what this site stored there")
        notice("serving; press Ctrl-C to stop")
        if has_screen and not args.no_open:
            try:
                await _show_with_webnn(name, f"127.0.0.1:{usual}", urlsplit(url).netloc)
            except (SetupError, BrowserError) as error:
                notice(f"{error}; opening the default browser instead")
                webbrowser.open(url)
        await asyncio.Event().wait()


async def _show_with_webnn(name: str, usual: str, actual: str) -> None:
    """The window shows the `usual` address wherever the server is, and so always has the same storage."""
    flags = [] if usual == actual else [f"--host-resolver-rules=MAP {usual} {actual}"]
    async with window(name, flags) as context:
        await context.pages[0].goto(f"http://{usual}/")
        await context.wait_for_event("close", timeout=0)

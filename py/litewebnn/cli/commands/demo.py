"""Serve the demos on this machine, and open them. Or serve a folder of your own."""

import asyncio
import os
import sys
import webbrowser
from argparse import ArgumentParser, Namespace
from pathlib import Path

from litewebnn.cli.commands.common import add_models
from litewebnn.hosting import BrowserError, SetupError, demos, site
from litewebnn.hosting.chromium import launch
from litewebnn.hosting.server import Folder, serve
from litewebnn.terminal import notice, say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, nargs="?", metavar="DIR", help="serve this site in their place")
    add_models(parser)
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    parser.add_argument("--no-open", action="store_true", help="only serve it")


async def main(args: Namespace) -> None:
    has_screen = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    files = Folder(args.folder) if args.folder else site.runtime() | demos.files(args.models)
    with serve(files, port=args.port) as url:
        say(url)
        notice("serving; press Ctrl-C to stop")
        if has_screen and not args.no_open:
            try:
                await _show_with_webnn(url)
            except (SetupError, BrowserError) as error:
                notice(f"{error}; opening the default browser instead")
                webbrowser.open(url)
        await asyncio.Event().wait()


async def _show_with_webnn(url: str) -> None:
    async with launch(headless=False) as browser:
        page = await browser.new_page(no_viewport=True)
        await page.goto(url)
        await page.wait_for_event("close", timeout=0)

"""Run a Python script under Pyodide in a headless browser."""

from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

from litewebnn.cli.commands.common import add_packages, positive
from litewebnn.errors import FileError
from litewebnn.files import read_bytes
from litewebnn.hosting import BrowserError, packages, store
from litewebnn.hosting.chromium import launch
from litewebnn.hosting.mirror import Mirror
from litewebnn.hosting.page import open_page


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--mount", type=Path, metavar="DIR", help="work in a copy of this folder")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="where the files that the script writes go (default: a new folder)",
    )
    parser.add_argument("--timeout", type=positive, metavar="SECONDS", help="stop the script after this long")
    add_packages(parser)
    parser.add_argument("script", help="it may await at the top level")
    parser.add_argument("args", nargs=REMAINDER, help="the rest of sys.argv")


async def main(args: Namespace) -> int:
    source = read_bytes(args.script)
    if args.mount and not args.mount.is_dir():
        raise FileError(f"can't mount {args.mount}: there is no such folder")
    added = packages.resolve(args.packages)
    with Mirror(args.out, Path(args.script).stem) as mirror:
        async with (
            launch() as browser,
            open_page(browser, mirror.actions | store.ACTIONS, added=added) as page,
        ):
            if args.mount:
                await page.mount(args.mount)
            await page.keep()
            status = await page.run_script(source, [args.script, *args.args], args.timeout)
            if status is not None:
                await page.clean_up()
                mirror.finish_all()
    if status is None:
        raise BrowserError(f"the script was stopped after {args.timeout:g} seconds")
    return status

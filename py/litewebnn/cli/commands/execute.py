"""Run a Python script under Pyodide in a headless browser."""

from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

from litewebnn.cli.commands.common import positive
from litewebnn.errors import FileError
from litewebnn.files import read_bytes, write_bytes
from litewebnn.hosting import BrowserError
from litewebnn.hosting.chromium import launch
from litewebnn.hosting.page import open_page


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--mount", type=Path, metavar="DIR", help="work in a copy of this folder")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="copy the files that the script writes to this folder"
    )
    parser.add_argument("--timeout", type=positive, metavar="SECONDS", help="stop the script after this long")
    parser.add_argument("script", help="it may await at the top level")
    parser.add_argument("args", nargs=REMAINDER, help="the rest of sys.argv")


async def main(args: Namespace) -> int:
    source = read_bytes(args.script)
    if args.mount and not args.mount.is_dir():
        raise FileError(f"can't mount {args.mount}: there is no such folder")
    async with launch() as browser, open_page(browser) as page:
        if args.mount:
            await page.mount(args.mount)
        status = await page.run_script(source, [args.script, *args.args], args.timeout)
        if args.out:
            async for name, data in page.written():
                (args.out / name).parent.mkdir(parents=True, exist_ok=True)
                write_bytes(args.out / name, data)
    if status is None:
        raise BrowserError(f"the script was stopped after {args.timeout:g} seconds")
    return status

"""Write the static files that a page needs: Pyodide, NumPy, litewebnn and its bridge."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from litewebnn.cli.hosting import site
from litewebnn.cli.terminal import notice


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--demo", action="store_true", help="add the demo, as a page to start from")


def main(args: Namespace) -> None:
    files = site.demo() if args.demo else site.runtime()
    site.write(files, args.folder)
    notice(f"wrote {len(files)} files, {sum(map(len, files.values())) / 1e6:.1f} MB, to {args.folder}")

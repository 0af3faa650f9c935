"""Write the static files that a page needs: Pyodide, NumPy, litewebnn and its bridge."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from litewebnn.cli.commands.common import add_models, add_packages
from litewebnn.cli.demo_exports import exports
from litewebnn.hosting import demos, notebooks, packages, site
from litewebnn.terminal import notice

_PACKAGE = {"name": "litewebnn-runtime", "version": "0.0.0", "private": True, "type": "module"}
"""A package.json that lets npm install the folder. One that is there already, the user's or an export's, stays."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--demo", action="store_true", help="add the demos and the playground")
    add_models(parser)
    add_packages(parser)
    parser.add_argument(
        "--jupyterlite", action="store_true", help="add JupyterLite with three notebooks, in jupyter/"
    )


def main(args: Namespace) -> None:
    has_notebooks = args.jupyterlite or notebooks.are_in(args.folder)
    more = notebooks.wheels() if has_notebooks else []
    added = packages.resolve(args.packages, more)
    dropped = {*map(packages.name_of, packages.in_site(args.folder))} - {*map(packages.name_of, added)}
    files = notebooks.files() if args.jupyterlite else {}
    files |= site.runtime(more=more, added=added)
    if args.demo or args.models:
        files |= demos.files(args.models, has_notebooks, exports)
    elif args.jupyterlite and not (args.folder / "index.html").exists():
        files["index.html"] = notebooks.REDIRECT
    if not (args.folder / "package.json").exists():
        files["package.json"] = json.dumps(_PACKAGE).encode()
    site.write(files, args.folder)
    if dropped:
        notice(f"pages no longer load {', '.join(sorted(dropped))}: give --with again to keep a package")
    notice(f"wrote {len(files)} files, {sum(map(len, files.values())) / 1e6:.1f} MB, to {args.folder}")

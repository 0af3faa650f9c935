"""Write a model as static files for JavaScript, which run on WebNN with no Python."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from litewebnn.cli.commands.common import add_signature
from litewebnn.loading import load
from litewebnn.terminal import notice


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a .tflite file")
    parser.add_argument("folder", type=Path, metavar="DIR")
    add_signature(parser)


def main(args: Namespace) -> None:
    reason = load(args.model).export(args.folder, signature=args.signature)
    notice(f"wrote {args.folder / 'model.js'}")
    notice(
        f"it always needs Python, because {reason}"
        if reason
        else "it loads Python only where WebNN is missing or refuses"
    )

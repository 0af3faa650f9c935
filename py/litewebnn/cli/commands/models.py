"""Convert the demos' classifier and sentence encoder from the Hugging Face hub."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from litewebnn.cli import hub
from litewebnn.hosting import site


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="then give it to demo or site as --models")
    parser.add_argument(
        "--weights", choices=["int8", "float16", "float32"], default="int8", help="how they are stored (int8)"
    )


def main(args: Namespace) -> None:
    site.write(hub.converted(args.weights), args.folder)

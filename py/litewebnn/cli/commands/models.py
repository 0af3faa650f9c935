"""Convert the demos' classifier and sentence encoder, or their language model, from the Hugging Face hub."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from litewebnn.cli import converter, hub
from litewebnn.hosting import site


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="then give it to demo or site as --models")
    parser.add_argument(
        "--chat", action="store_true", help="make smollm2.litertlm in their place; this installs PyTorch"
    )


def main(args: Namespace) -> None:
    site.write({"smollm2.litertlm": converter.smollm()} if args.chat else hub.converted(), args.folder)

"""Convert the demos' classifier and sentence encoder, or their language model, from the Hugging Face hub."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from litewebnn.cli import converter, hub, whisper
from litewebnn.hosting import site


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="then give it to demo or site as --models")
    parser.add_argument(
        "--weights", choices=["int8", "float16", "float32"], default="int8", help="how they are stored (int8)"
    )
    parser.add_argument(
        "--chat", action="store_true", help="make smollm2.litertlm in their place; this installs PyTorch"
    )
    parser.add_argument(
        "--speech",
        nargs="?",
        const=whisper.USUAL,
        metavar="HUB_NAME",
        help="make a Whisper: tiny, or one such as base",
    )


def main(args: Namespace) -> None:
    if args.speech:
        site.write(whisper.converted(args.speech, args.weights), args.folder)
        return
    site.write(
        {"smollm2.litertlm": converter.smollm()} if args.chat else hub.converted(args.weights), args.folder
    )

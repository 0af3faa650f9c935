"""Convert the demos' classifier and sentence encoder, a language model or a Whisper, from the Hugging Face hub."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from litewebnn.cli import converter, hub, whisper
from litewebnn.errors import ArgumentError
from litewebnn.hosting import site


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="then give it to demo or site as --models")
    parser.add_argument(
        "--weights",
        choices=["int4", "int8", "float16", "float32"],
        default="int8",
        help="how they are stored (int8); a language model takes int8 or int4",
    )
    other = parser.add_mutually_exclusive_group()
    other.add_argument(
        "--chat",
        nargs="?",
        const=converter.SMOLLM,
        metavar="HUB_NAME",
        help=f"make a language model in their place ({converter.SMOLLM}); this installs PyTorch",
    )
    other.add_argument(
        "--speech",
        nargs="?",
        const=whisper.USUAL,
        metavar="HUB_NAME",
        help=f"make a Whisper in their place ({whisper.USUAL}), or a size such as base",
    )


def main(args: Namespace) -> None:
    if args.chat is not None:
        files = converter.converted(args.chat, args.weights, args.folder)
    elif args.weights == "int4":
        raise ArgumentError("--weights int4 is only for --chat")
    elif args.speech is not None:
        files = whisper.converted(args.speech, args.weights)
    else:
        files = hub.converted(args.weights)
    site.write(files, args.folder)

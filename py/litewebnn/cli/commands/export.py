"""Write a model as a package for JavaScript, which runs in any browser with no Python."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from litewebnn.cli.commands.common import add_range, range_of
from litewebnn.export.writer import export
from litewebnn.loading import load
from litewebnn.model import Model
from litewebnn.terminal import notice


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a .tflite file")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--signature", help="just this one of the model's signatures (default: all)")
    parser.add_argument(
        "--carry",
        action="append",
        default=[],
        metavar="OUTPUT[=INPUT]",
        help="an output that is the next run's input, by default that of its name; * stands for any text",
    )
    add_range(parser)


def _carried(model: Model, given: Sequence[str]) -> dict[str, str]:
    names = [
        info.name for program in (model.program(), *model.signatures.values()) for info in program.outputs
    ]
    carry: dict[str, str] = {}
    for output, _, input in (text.partition("=") for text in given):
        matches = [] if input else [name for name in names if fnmatchcase(name, output)]
        carry |= {name: name for name in matches} or {output: input or output}
    return carry


def main(args: Namespace) -> None:
    model = load(args.model)
    python = export(model, args.folder, args.signature, _carried(model, args.carry), range_of(args))
    notice(f"wrote {args.folder / 'model.js'}")
    if not python:
        notice("it has no Python")
    elif python.is_usual:
        notice(f"it needs Python, because {python.reason}")
    else:
        notice(f"it has Python, which it loads only for other shapes: {python.reason}")

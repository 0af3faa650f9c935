"""Write a model as a package for JavaScript, which runs in any browser with no Python."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from litewebnn import tasks
from litewebnn.cli.commands.common import MODEL_HELP, add_range, add_shapes, range_of, shapes_of
from litewebnn.cli.facts import add_facts, facts_of
from litewebnn.errors import Error
from litewebnn.export.writer import Writer
from litewebnn.model import Model
from litewebnn.tasks.parts import Parts, opened
from litewebnn.tasks.task import Task
from litewebnn.terminal import notice


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help=f"{MODEL_HELP}, or a bundle")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--signature", help="just this one of the model's signatures (default: all)")
    parser.add_argument(
        "--carry",
        action="append",
        default=[],
        metavar="OUTPUT[=INPUT]",
        help="an output that is the next run's input, by default that of its name; * stands for any text",
    )
    add_shapes(parser)
    add_range(parser)
    add_facts(parser)


def _carried(model: Model, given: Sequence[str]) -> dict[str, str]:
    names = [
        info.name for program in (model.program(), *model.signatures.values()) for info in program.outputs
    ]
    carry: dict[str, str] = {}
    for output, _, input in (text.partition("=") for text in given):
        matches = [] if input else [name for name in names if fnmatchcase(name, output)]
        carry |= {name: name for name in matches} or {output: input or output}
    return carry


def _task(args: Namespace, parts: Parts, writer: Writer) -> Task | None:
    """Add the model's task. Unless the options ask for one, a model with none is exported for its tensors."""
    facts = facts_of(args)
    try:
        task = tasks.prepare(
            args.model, range=range_of(args), signature=args.signature, shapes=shapes_of(args), **facts
        )
        task.add_to(writer)
    except Error as error:
        if facts or len(parts.models) > 1:
            raise
        notice(f"it has no loadTask: {error}")
        return None
    return task


def main(args: Namespace) -> None:
    parts, writer = opened(args.model, shapes_of(args)), Writer()
    task = _task(args, parts, writer)
    model = task.model if task and len(parts.models) > 1 else parts.model
    python = writer.add_model(model, args.signature, _carried(model, args.carry), range_of(args))
    writer.write(args.folder)
    notice(f"wrote {args.folder / 'model.js'}{f', whose loadTask does {task.kind}' if task else ''}")
    if not python:
        notice("it has no Python")
    elif python.is_usual:
        notice(f"it needs Python, because {python.reason}")
    else:
        notice(f"it has Python, which it loads only for other shapes: {python.reason}")

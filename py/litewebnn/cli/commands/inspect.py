"""Show a model's inputs, outputs and operators, and where its nodes would run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from litewebnn import passes
from litewebnn.backends import FALLBACK, TITLES
from litewebnn.cli.commands.common import MODEL_HELP, add_shapes, add_signature, shapes_of
from litewebnn.errors import ArgumentError, located
from litewebnn.io.options import as_flags
from litewebnn.loading import ModelFile, model_of
from litewebnn.runtime.placement import place, usual_offers
from litewebnn.runtime.program import Program
from litewebnn.runtime.report import Reason
from litewebnn.runtime.settings import Settings
from litewebnn.terminal import say, table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help=MODEL_HELP)
    add_shapes(parser)
    add_signature(parser)
    parser.add_argument(
        "--graph", action="store_true", help="also print the graphs that the backends would get"
    )


@as_flags()
def main(args: Namespace) -> None:
    file = ModelFile.at(args.model)
    with located(str(args.model)):
        source = file.source()
        signatures = source.programs()[1] if args.signature else {}
    if args.signature is not None and args.signature not in signatures:
        raise ArgumentError(f"the model has no signature {args.signature!r}; it has {list(signatures)}")
    counts = source.operators(args.signature)
    say(f"operators:\n{table([(count, kind) for kind, count in counts.most_common()], '  ')}")
    with located(str(args.model)):
        model = model_of(source, shapes_of(args))
    for name in [None, *model.signatures] if args.signature is None else [args.signature]:
        program = model.program(name)
        for title, ends in ("inputs", program.inputs), ("outputs", program.outputs):
            say(f"{title}{'' if name is None else f' of the signature {name!r}'}:")
            for info in ends:
                say(f"  {info}")
    _show_placement(model.program(args.signature), args.graph)


def _show_placement(program: Program, with_graphs: bool) -> None:
    first = program.first  # this raises if the program is refused, which `load` lets by where another runs
    graph, settings = passes.simplify(program.graph), Settings.checked("auto")
    log = place(graph, usual_offers(settings.backends), settings).log
    report = log.report(graph)
    nodes, fallback = report.nodes, FALLBACK[0]
    left = f"{nodes.pop(fallback.name)} would fall back to {fallback.title}"
    kept = ", ".join(f"{count} nodes would run on {TITLES[name]}" for name, count in nodes.items())
    say(f"in Chromium 158, {kept}, and {left}")
    by_reason: dict[Reason, list[str]] = {}
    for node, reason in report.fallbacks:
        by_reason.setdefault(reason, []).append(node)
    for reason, named in by_reason.items():
        say("\n    ".join([f"  because {reason}:", *named]))
    if not first or first.then:
        say(
            "that is as far as the file tells: what follows depends on values or shapes, and `run` reports it"
        )
    for backend, part in log.parts if with_graphs else ():
        say(f"on {backend.title}: {part}")

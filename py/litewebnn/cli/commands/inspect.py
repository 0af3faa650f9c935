"""Show a model's inputs, outputs and operators, and where its nodes would run."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from litewebnn.backends import FALLBACK, TITLES
from litewebnn.cli.commands.common import add_signature
from litewebnn.errors import ArgumentError, located
from litewebnn.files import read_bytes
from litewebnn.loading import load
from litewebnn.runtime.forecast import forecast
from litewebnn.runtime.program import Program
from litewebnn.runtime.settings import Settings
from litewebnn.terminal import say, table
from litewebnn.tflite import reader, support


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a .tflite file")
    add_signature(parser)
    parser.add_argument(
        "--graph", action="store_true", help="also print the graphs that the backends would get"
    )


async def main(args: Namespace) -> None:
    data = read_bytes(args.model)
    with located(str(args.model)):
        file = reader.read(data)
    if args.signature is None:
        operators = [operator for subgraph in file.subgraphs for operator in subgraph.operators]
    elif args.signature not in file.signatures:
        raise ArgumentError(f"the model has no signature {args.signature!r}; it has {list(file.signatures)}")
    else:
        operators = [*file.signatures[args.signature].subgraph.reachable()]
    counts = Counter(operator.kind for operator in operators)
    say(f"operators:\n{table([(count, kind) for kind, count in counts.most_common()], '  ')}")
    model = load(args.model)
    for name in [None, *model.signatures] if args.signature is None else [args.signature]:
        program = model.program(name)
        for title, ends in ("inputs", program.inputs), ("outputs", program.outputs):
            say(f"{title}{'' if name is None else f' of the signature {name!r}'}:")
            for info in ends:
                say(f"  {info}")
    support.check(
        file.signatures.get(args.signature, file.main).subgraph
    )  # `load` lets it by if another runs
    await _placement(model.program(args.signature), args.graph)


async def _placement(program: Program, show: bool) -> None:
    report, parts = await forecast(program.graph, Settings.checked("auto"))
    nodes, fallback = report.nodes, FALLBACK[0]
    left = f"{nodes.pop(fallback.name)} would fall back to {fallback.title}"
    kept = ", ".join(f"{count} nodes would run on {TITLES[name]}" for name, count in nodes.items())
    say(f"in Chromium 158, {kept}, and {left}")
    by_reason: dict[str, list[str]] = {}
    for node, reason in report.fallbacks:
        by_reason.setdefault(reason, []).append(node)
    for reason, named in by_reason.items():
        say("\n    ".join([f"  because {reason}:", *named]))
    if program.has_more_graphs:
        say(
            "that is as far as the file tells: what follows depends on values or shapes, and `run` reports it"
        )
    for title, graph in parts if show else ():
        say(f"on {title}: {graph}")

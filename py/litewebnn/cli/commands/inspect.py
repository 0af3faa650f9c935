"""Show a model's inputs, outputs and operators, and what would fall back from WebNN."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from litewebnn.errors import located
from litewebnn.files import read_bytes
from litewebnn.graph import Graph
from litewebnn.hosting.export import lower_as_usual
from litewebnn.loading import load
from litewebnn.terminal import say, table
from litewebnn.tflite import reader


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a .tflite file")
    parser.add_argument("--graph", action="store_true", help="also print the graph that WebNN would get")


def main(args: Namespace) -> None:
    data = read_bytes(args.model)
    with located(str(args.model)):
        file = reader.read(data)
    counts = Counter(operator.kind for subgraph in file.subgraphs for operator in subgraph.operators)
    say(f"operators:\n{table([(count, kind) for kind, count in counts.most_common()], '  ')}")
    model = load(args.model)
    for name, program in [(None, model.program()), *model.signatures.items()]:
        for title, ends in ("inputs", program.inputs), ("outputs", program.outputs):
            say(f"{title}{'' if name is None else f' of the signature {name!r}'}:")
            for info in ends:
                say(f"  {info}")
    _placement(model.graph, args.graph)


def _placement(graph: Graph, show: bool) -> None:
    lowered, reasons = lower_as_usual(graph)
    kept = len(lowered.nodes) - len(reasons)
    say(f"in Chromium 158, {kept} nodes would run on WebNN, and {len(reasons)} would fall back to NumPy")
    for node, reason in reasons.items():
        say(f"  {node}: {reason}")
    if show:
        say(lowered)

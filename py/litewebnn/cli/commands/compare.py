"""Find the first node where two backends part, or where litewebnn parts from LiteRT or ONNX Runtime."""

import json
import signal
from argparse import ArgumentParser, Namespace

from litewebnn.cli import jobs
from litewebnn.cli.commands.common import (
    add_backend,
    add_model_arguments,
    add_settings,
    blaming_samples,
    positive,
    prepare,
    settings_of,
    shapes_of,
    worker,
)
from litewebnn.comparison import PEERS, RUNTIMES, Probe, chosen_sides, own_runtime
from litewebnn.loading import load
from litewebnn.terminal import notice, say


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_settings(parser)
    add_backend(parser, default="auto")
    parser.add_argument(
        "--against", choices=PEERS, help="default: the format's own runtime if it is installed, else numpy"
    )
    parser.add_argument("--tolerance", type=positive, help="relative; default: 0.002, or 0.1 if quantized")


async def main(args: Namespace) -> int:
    """The status is 1 if they part."""
    program, data, inputs = prepare(args)
    model, settings = load(data, shapes=shapes_of(args)), settings_of(args)
    backend, against = chosen_sides(model, args.backend, args.against)
    data = model.to_bytes() if against == "litert" else data
    probe = Probe(data, **settings)
    if not args.against and against not in RUNTIMES:
        notice(f"{RUNTIMES[own_runtime(model)]} is not installed, so the peer is the NumPy backend")
    with blaming_samples(args, program):
        handler = signal.signal(
            signal.SIGINT, signal.SIG_DFL
        )  # LiteRT may never return to run Python's handler
        try:
            theirs = probe.observe_oracle(inputs) if against in RUNTIMES else None
        finally:
            signal.signal(signal.SIGINT, handler)
        async with worker(args.local) as call:
            theirs = theirs or await call(jobs.observe, data, inputs, settings, against, [])
            ours = await call(jobs.observe, data, inputs, settings, backend, theirs.inner)
    found = probe.compare(ours, theirs, args.tolerance)
    if args.json:
        distances = {
            node: distance if distance < float("inf") else "Infinity"
            for node, distance, _ in found.differences
        }
        print(
            json.dumps(
                {"sides": found.sides, "first": found.first and found.first.node, "distances": distances}
            )
        )
    else:
        say(found)
    return int(found.first is not None)

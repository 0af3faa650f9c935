"""Find the first node where two backends part, or where litewebnn parts from LiteRT."""

import json
import signal
from argparse import ArgumentParser, Namespace
from typing import get_args

from litewebnn.cli import jobs
from litewebnn.cli.commands.common import add_model_arguments, positive, prepare, worker
from litewebnn.comparison import Peer, Probe, chosen_peer
from litewebnn.runtime.compiler import Backend
from litewebnn.terminal import notice, say


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--backend", choices=get_args(Backend), default="auto")
    parser.add_argument(
        "--against", choices=get_args(Peer), help="default: litert if it is installed, else numpy"
    )
    parser.add_argument("--tolerance", type=positive, help="relative; default: 0.002, or 0.1 if quantized")
    parser.set_defaults(signature=None)


async def main(args: Namespace) -> int:
    """The status is 1 if they part."""
    _, data, inputs = prepare(args)
    against, probe = chosen_peer(args.against), Probe(data)
    if not args.against and against != "litert":
        notice("ai-edge-litert is not installed, so the peer is the NumPy backend")
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)  # LiteRT may never return to run Python's handler
    try:
        theirs = probe.observe_litert(inputs) if against == "litert" else None
    finally:
        signal.signal(signal.SIGINT, handler)
    async with worker(args.local) as call:
        theirs = theirs or await call(jobs.observe, data, inputs, against, [])
        ours = await call(jobs.observe, data, inputs, args.backend, theirs.inner)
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

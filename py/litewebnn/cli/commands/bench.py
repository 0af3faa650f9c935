"""Time a model on each backend, arrays in to arrays out."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any, get_args

import numpy as np

from litewebnn.cli import jobs
from litewebnn.cli.commands.common import (
    add_model_arguments,
    add_settings,
    positive,
    prepare,
    settings_of,
    worker,
)
from litewebnn.runtime.compiler import Backend
from litewebnn.terminal import notice, say, table


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_settings(parser)
    parser.add_argument(
        "--backend", choices=get_args(Backend), action="append", help="default: WebNN, and NumPy"
    )
    parser.add_argument("--runs", type=positive, default=100, help="the most runs per backend (default: 100)")
    parser.add_argument("--seconds", type=positive, default=5, help="the most time per backend (default: 5)")
    parser.add_argument("--profile", action="store_true", help="also time each NumPy node and WebNN segment")


async def main(args: Namespace) -> None:
    _, data, inputs = prepare(args)
    settings = settings_of(args)
    results: dict[str, dict[str, Any]] = {}
    profiles = {}
    async with worker(args.local) as call:
        for backend in args.backend or (["numpy"] if args.local else ["auto", "numpy"]):
            times, report = await call(
                jobs.bench, data, inputs, settings | {"backend": backend}, args.runs, args.seconds
            )
            if report.fallbacks:
                notice(f"{backend}: {report}")
            name = "webnn" if report.nodes["webnn"] and not report.fallbacks else backend
            results[name] = {
                "nodes": report.nodes,
                "compile_ms": report.compile_ms,
                "median_ms": float(np.median(times)),
                "p95_ms": float(np.percentile(times, 95)),
                "runs": len(times),
            }
            if args.profile:
                profiles[name] = await call(jobs.profile, data, inputs, settings | {"backend": backend})
                results[name]["profile"] = [entry._asdict() for entry in profiles[name]]
    if args.json:
        print(json.dumps(results))
        return
    rows = [
        [name, *(f"{result[key]:.2f} ms" for key in ("compile_ms", "median_ms", "p95_ms")), result["runs"]]
        for name, result in results.items()
    ]
    say(table([["backend", "compile", "median", "p95", "runs"], *rows]))
    for name, profile in profiles.items():
        say(f"\n{name}:\n{profile!r}")

"""Time a model on each backend, arrays in to arrays out."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from litewebnn.backends import FALLBACK
from litewebnn.cli import jobs
from litewebnn.cli.commands.common import (
    add_backend,
    add_model_arguments,
    add_settings,
    add_threads,
    blaming_samples,
    positive,
    prepare,
    settings_of,
    threads_of,
    worker,
)
from litewebnn.runtime.report import Report
from litewebnn.runtime.settings import Choice
from litewebnn.terminal import notice, say, table


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_settings(parser)
    add_threads(parser)
    add_backend(parser, f"repeat it for more rows; default: auto, and {FALLBACK[0].name}", action="append")
    parser.add_argument("--runs", type=positive, default=100, help="the most runs per backend (default: 100)")
    parser.add_argument("--seconds", type=positive, default=5, help="the most time per backend (default: 5)")
    parser.add_argument(
        "--profile", action="store_true", help="also time each node, dispatch or WebNN segment"
    )


async def main(args: Namespace) -> None:
    program, data, inputs = prepare(args)
    settings = settings_of(args) | threads_of(args)
    results: dict[str, dict[str, Any]] = {}
    profiles = {}
    choices = args.backend or ([FALLBACK[0].name] if args.local else ["auto", FALLBACK[0].name])
    async with worker(args.local) as call:
        for backend in choices:
            with blaming_samples(args, program):
                times, report = await call(
                    jobs.bench, data, inputs, settings | {"backend": backend}, args.runs, args.seconds
                )
            name = _row_name(backend, report, choices)
            if report.caveat:
                name += " (software)"
            if report.fallbacks or report.caveat:
                notice(f"{name}: {report}")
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


def _row_name(choice: Choice, report: Report, choices: list[Choice]) -> str:
    """A row's name, which is the backend as it was asked for.

    But "auto" goes by the backend that took everything, unless that has its own row.
    """
    used = [name for name, count in report.nodes.items() if count]
    if choice == "auto" and len(used) == 1 and not report.fallbacks and used[0] not in choices:
        return used[0]
    return choice if isinstance(choice, str) else ",".join(choice)

"""Run a model in a headless browser."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from litewebnn.cli import jobs
from litewebnn.cli.commands.common import (
    add_backend,
    add_model_arguments,
    add_settings,
    add_threads,
    blaming_samples,
    prepare,
    settings_of,
    threads_of,
    worker,
)
from litewebnn.cli.files import write_arrays
from litewebnn.errors import ArgumentError, located
from litewebnn.files import read_bytes
from litewebnn.graph import Array
from litewebnn.io.arrays import are_scores, summary
from litewebnn.io.labels import parse_labels
from litewebnn.terminal import say, table


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_settings(parser)
    add_threads(parser)
    add_backend(parser, default="auto")
    parser.add_argument("--labels", type=Path, metavar="FILE", help="one per line (default: the model's own)")
    parser.add_argument("--out", type=Path, metavar="FILE.npz", help="save the outputs by name")


async def main(args: Namespace) -> None:
    program, data, inputs = prepare(args)
    settings = settings_of(args) | threads_of(args)
    given = args.labels and _read_labels(args.labels)
    if (
        args.out
        and args.out.exists()
        and any(map(args.out.samefile, filter(None, [args.model, args.labels, *args.inputs])))
    ):
        raise ArgumentError(f"--out would overwrite {args.out}, which this command reads")
    async with worker(args.local) as call:
        with blaming_samples(args, program):
            outputs, report = await call(jobs.run, data, inputs, settings | {"backend": args.backend})
    if args.out:
        write_arrays(args.out, outputs)
    labelled = {info.name for info in program.outputs if given or info.labels}
    tops = {
        info.name: [{"label": label, "score": score} for label, score in info.top(array, given)]
        if info.name in labelled or are_scores(array, info, program.inputs, len(outputs))
        else []
        for info, array in zip(program.outputs, outputs.values())
    }
    if given and not any(tops.values()):
        raise ArgumentError(f"{args.labels} has {len(given)} labels, but no output is that many scores")
    if args.json:
        described = {
            name: _as_json(array) | ({"top": tops[name]} if tops[name] else {})
            for name, array in outputs.items()
        }
        print(json.dumps({"outputs": described, "report": report.to_dict()}))
        return
    for name, array in outputs.items():
        say(f"{name!r}: {array.dtype}{list(array.shape)}")
        if not tops[name] or name not in labelled:
            say(f"  {summary(array)}")
        if tops[name]:
            kind = "" if name in labelled else "class "
            say(table([(f"{top['score']:.3f}", f"{kind}{top['label']}") for top in tops[name]], "  "))
    say(report)


def _read_labels(path: Path) -> tuple[str, ...]:
    data = read_bytes(path)
    with located(str(path)):
        labels = parse_labels(data)
    if not labels:
        raise ArgumentError(f"{path} has no labels")
    return labels


def _as_json(array: Array) -> dict[str, Any]:
    values = array.astype(object)
    if array.dtype.kind == "f":  # JSON has no such numbers, so they are spelled as JavaScript reads them
        values[np.isnan(array)], values[np.isposinf(array)], values[np.isneginf(array)] = (
            "NaN",
            "Infinity",
            "-Infinity",
        )
    elif array.dtype.kind == "c":
        values = np.stack([array.real, array.imag], -1)
    elif array.dtype == object:
        values = np.vectorize(lambda text: text.decode(errors="replace"), [object])(array)
    return {"dtype": array.dtype.name, "shape": array.shape, "data": values.tolist()}

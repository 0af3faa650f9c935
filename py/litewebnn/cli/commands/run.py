"""Run a model in a headless browser."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from litewebnn.cli import jobs
from litewebnn.cli.commands.common import add_model_arguments, prepare, worker
from litewebnn.cli.files import write_arrays
from litewebnn.cli.terminal import say
from litewebnn.graph import Array
from litewebnn.runtime.compiler import Backend

_SHOWN_WHOLE = 32


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--backend", choices=get_args(Backend), default="auto")
    parser.add_argument("--out", type=Path, metavar="FILE.npz", help="save the outputs by name")


async def main(args: Namespace) -> None:
    _, data, inputs, settings = prepare(args)
    async with worker(args.local) as call:
        outputs, report = await call(jobs.run, data, inputs, settings | {"backend": args.backend})
    if args.out:
        write_arrays(args.out, outputs)
    if args.json:
        described = {name: _as_json(array) for name, array in outputs.items()}
        print(json.dumps({"outputs": described, "report": report.to_dict()}))
        return
    for name, array in outputs.items():
        say(f"{name!r}: {array.dtype}{list(array.shape)}\n  {_summary(array)}")
    say(report)


def _summary(array: Array) -> str:
    if array.size <= _SHOWN_WHOLE or array.dtype.kind not in "biuf":
        return np.array2string(array.ravel(), max_line_width=sys.maxsize, precision=5, threshold=_SHOWN_WHOLE)
    peak = [int(index) for index in np.unravel_index(array.argmax(), array.shape)]
    return f"min {array.min():.5g}, mean {array.mean():.5g}, max {array.max():.5g} at {peak}"


def _as_json(array: Array) -> dict[str, Any]:
    values = array.astype(object)
    if array.dtype.kind == "f":  # JSON has no such numbers, so they are spelled as JavaScript reads them
        values[np.isnan(array)], values[np.isposinf(array)], values[np.isneginf(array)] = (
            "NaN",
            "Infinity",
            "-Infinity",
        )
    return {"dtype": array.dtype.name, "shape": array.shape, "data": values.tolist()}

"""Run a model in a headless browser."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np

from litewebnn.cli import jobs
from litewebnn.cli.commands.common import add_model_arguments, prepare, worker
from litewebnn.cli.files import write_arrays
from litewebnn.cli.terminal import say, table
from litewebnn.errors import ArgumentError
from litewebnn.files import read_bytes
from litewebnn.graph import Array
from litewebnn.runtime.compiler import Backend
from litewebnn.runtime.tensors import TensorInfo
from litewebnn.tflite import metadata

_SHOWN_WHOLE = 32
_LABELS_SHOWN = 5


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--backend", choices=get_args(Backend), default="auto")
    parser.add_argument("--labels", type=Path, metavar="FILE", help="one per line (default: the model's own)")
    parser.add_argument("--out", type=Path, metavar="FILE.npz", help="save the outputs by name")


async def main(args: Namespace) -> None:
    program, data, inputs, settings = prepare(args)
    given = args.labels and metadata.parse_labels(read_bytes(args.labels))
    if args.labels and not given:
        raise ArgumentError(f"{args.labels} has no labels")
    async with worker(args.local) as call:
        outputs, report = await call(jobs.run, data, inputs, settings | {"backend": args.backend})
    if args.out:
        write_arrays(args.out, outputs)
    tops = {info.name: _top(info, outputs[info.name], given or info.labels) for info in program.outputs}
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
        say(
            table([(f"{top['score']:.3f}", top["label"]) for top in tops[name]], "  ")
            or f"  {_summary(array)}"
        )
    say(report)


def _top(info: TensorInfo, array: Array, labels: Sequence[str] | None) -> list[dict[str, Any]]:
    """The best labels with their real scores, if the output is one score for each label."""
    if not labels or array.size != len(labels) or array.shape[-1:] != (array.size,) or array.size < 2:
        return []
    scores = info.dequantize(array).ravel().astype(float)
    best = np.argsort(-scores, kind="stable")[:_LABELS_SHOWN]
    return [{"label": labels[i], "score": scores[i]} for i in best if np.isfinite(scores[i])]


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
    elif array.dtype.kind == "c":
        values = np.stack([array.real, array.imag], -1)
    elif array.dtype == object:
        values = np.vectorize(lambda text: text.decode(errors="replace"), [object])(array)
    return {"dtype": array.dtype.name, "shape": array.shape, "data": values.tolist()}

"""Run a model in a headless browser."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

import numpy as np

from litewebnn.cli import jobs
from litewebnn.cli.answers import png_of, question_in
from litewebnn.cli.commands.common import (
    add_backend,
    add_model_arguments,
    add_settings,
    add_threads,
    blaming_samples,
    prepare,
    range_of,
    settings_of,
    shapes_of,
    threads_of,
    worker,
)
from litewebnn.cli.facts import add_facts
from litewebnn.cli.files import write_arrays
from litewebnn.errors import ArgumentError
from litewebnn.files import read_bytes, write_bytes
from litewebnn.graph import Array
from litewebnn.io.arrays import summary
from litewebnn.model import Model
from litewebnn.runtime.program import Program
from litewebnn.tasks.labels import labels_in
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.scores import may_be_ranked
from litewebnn.terminal import say, table


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_settings(parser)
    add_threads(parser)
    add_backend(parser, default="auto")
    add_facts(parser)
    parser.add_argument("--out", type=Path, metavar="FILE.npz", help="save the outputs by name")
    parser.add_argument("--draw", type=Path, metavar="FILE.png", help="draw the answer on the picture")
    parser.add_argument(
        "--spec", action="store_true", default=None, help="print how the model is read, and why"
    )
    parser.add_argument(
        "--overlap", type=float, metavar="IOU", help="the most that two detections may overlap"
    )
    parser.add_argument("--threshold", type=float, metavar="SCORE", help="the least score of a detection")
    parser.add_argument(
        "--tiles", type=int, metavar="N", help="search the picture in tiles, N along its longer side"
    )
    parser.add_argument(
        "--afar",
        action="store_true",
        default=None,
        help="also search a small copy, for things that fill the picture",
    )
    parser.add_argument("--text", help="a text to classify or to find entities in")
    parser.add_argument("--pair", metavar="TEXT", help="a second text, such as a passage for a reranker")
    parser.add_argument("--truncate", action="store_true", help="cut a long text at the model's length")
    parser.add_argument("--language", metavar="CODE", help="that of the speech, such as de (default: found)")
    parser.add_argument(
        "--subtitles", choices=("srt", "vtt"), help="print speech as subtitles, and nothing else"
    )
    parser.add_argument("--tensors", action="store_true", help="print the outputs in the place of an answer")


async def main(args: Namespace) -> None:
    settings = settings_of(args) | threads_of(args) | {"backend": args.backend}
    labels = args.labels and labels_in(args.labels)
    read = [path for path in (args.model, args.labels, args.detector, *args.inputs) if path and path.exists()]
    for option, path in ("--out", args.out), ("--draw", args.draw):
        if path and path.exists() and any(map(path.samefile, read)):
            raise ArgumentError(f"{option} would overwrite {path}, which this command reads")
    question = question_in(
        args,
        {
            "family": args.family,
            "scores": args.scores,
            "boxes": args.boxes,
            "labels": labels,
            "detector": args.detector and read_bytes(args.detector),
            "range": range_of(args),
            "sample_rate": args.sample_rate,
            "signature": settings["signature"],
            "shapes": shapes_of(args),
        },
    )
    if (args.language or args.subtitles) and not (question and question.how["kind"] == "transcription"):
        raise ArgumentError("--language and --subtitles are for a model of speech")
    if question and args.out and not question.has_tensors:
        raise ArgumentError("--out saves one run of one model; for a bundle, a sound or a text, use --json")
    wants_tensors = not question or args.out or (args.json and question.has_tensors)
    prepared = prepare(args) if wants_tensors else None
    printed: dict[str, Any] = {}
    async with worker(args.local) as call:
        if question:
            answer, report = await call(jobs.answer, *question[:4], settings)
            answer.picture = Picture(question.given) if question.is_picture else None
            printed["answer"] = answer.to_dict()
            if args.spec:
                printed["spec"] = question.spec.to_dict()
        if prepared:
            program, data, inputs = prepared
            with blaming_samples(args, program):
                outputs, report = await call(jobs.run, data, inputs, settings)
    if args.draw:
        write_bytes(args.draw, png_of(answer.scene()))
    if args.out:
        write_arrays(args.out, outputs)
    if args.json:
        if prepared:
            tops = _tops(program, outputs, labels, args.labels if not question else None)
            printed["outputs"] = {
                name: _as_json(array) | ({"top": tops[name]} if tops[name] else {})
                for name, array in outputs.items()
            }
        print(json.dumps(printed | {"report": report.to_dict()}, default=np.ndarray.tolist))
        return
    if args.subtitles:
        say(answer.to_srt() if args.subtitles == "srt" else answer.to_vtt())
        return
    if question:
        if args.spec:
            say(f"spec of {args.model}:\n{indent(repr(question.spec), '  ')}")
        given = args.inputs[0] if args.inputs else "the text"
        say(f"{question.how['kind']} of {given}:\n{indent(str(answer), '  ')}")
    else:
        _print_tensors(program, outputs, labels, args.labels)
    say(report)


def _tops(
    program: Program, outputs: dict[str, Array], labels: Sequence[str] | None, needed: Path | None
) -> dict[str, list[dict[str, Any]]]:
    """The best classes of each output that is scores. If the labels' file is `needed`, they must fit one."""
    tops = {
        info.name: [{"label": label, "score": score} for label, score in info.top(array, labels)]
        if labels or info.labels or may_be_ranked(Model(program), i)
        else []
        for i, (info, array) in enumerate(zip(program.outputs, outputs.values()))
    }
    if labels and needed and not any(tops.values()):
        raise ArgumentError(f"{needed} has {len(labels)} labels, but no output is that many scores")
    return tops


def _print_tensors(
    program: Program, outputs: dict[str, Array], labels: Sequence[str] | None, file: Path | None
) -> None:
    tops = _tops(program, outputs, labels, file)
    for info, array in zip(program.outputs, outputs.values()):
        top, prefix = tops[info.name], "" if labels or info.labels else "class "
        say(f"{info.name!r}: {array.dtype}{list(array.shape)}")
        if not top or prefix:
            say(f"  {summary(array)}")
        if top:
            say(table([(f"{each['score']:.3f}", f"{prefix}{each['label']}") for each in top], "  "))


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

"""The options by which a command is told what a model's file doesn't tell."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, get_args

from litewebnn.tasks.kinds import KINDS
from litewebnn.tasks.scores import Scores

_NAMES = "labels", "kind", "family", "scores", "boxes", "sample_rate", "tokenizer", "detector"


def add_facts(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="the classes' names (default: the model's own)"
    )
    parser.add_argument("--kind", choices=KINDS, help="what the model is for (default: as its file shows)")
    parser.add_argument(
        "--family", metavar="NAME", help="a detector's, such as yolov5, if its file tells none"
    )
    parser.add_argument("--scores", choices=get_args(Scores), help="what makes probabilities of its scores")
    parser.add_argument("--boxes", choices=("pixels", "fractions"), help="the units of a YOLO's boxes")
    parser.add_argument("--sample-rate", type=int, metavar="HZ", help="that of a model whose file tells none")
    parser.add_argument("--tokenizer", type=Path, metavar="PATH", help="a tokenizer's file or folder")
    parser.add_argument(
        "--detector", type=Path, metavar="FILE", help="finds the figures for a model of landmarks"
    )


def facts_of(args: Namespace) -> dict[str, Any]:
    """The ones that were given, as `lw.tasks.prepare` takes them."""
    return {name: getattr(args, name) for name in _NAMES if getattr(args, name) is not None}

"""What the commands share: their arguments, and the choice of where the work is done."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager, asynccontextmanager
from inspect import getfile
from pathlib import Path
from typing import Any, get_args

from litewebnn.backends import TITLES
from litewebnn.backends.protocol import DeviceKind, Layout
from litewebnn.cli.files import read_inputs
from litewebnn.errors import ArgumentError
from litewebnn.graph import Array
from litewebnn.hosting.chromium import launch
from litewebnn.hosting.page import open_page
from litewebnn.io.arrays import sample_inputs, standing_in
from litewebnn.io.normalization import Normalization
from litewebnn.io.options import as_flags
from litewebnn.io.ranges import Range
from litewebnn.loading import load
from litewebnn.runtime.program import Program
from litewebnn.runtime.settings import Choice, Settings
from litewebnn.terminal import notice

Worker = Callable[..., Awaitable[Any]]
"""Calls a function of `jobs` with the arguments after it."""
MODEL_HELP = "a .tflite or an .onnx file, or a folder as the hub has it"


def positive(text: str) -> float:
    if not float(text) > 0:
        raise ArgumentTypeError(f"{text} is not above 0")
    return float(text)


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def backends(text: str) -> Choice:
    choice = text.split(",") if "," in text else text
    try:
        Settings.checked(choice)
    except ArgumentError as error:
        raise ArgumentTypeError(str(error)) from None
    return choice


def add_backend(parser: ArgumentParser, usually: str = "default: auto", **how: Any) -> None:
    what = (
        f"auto, one of {', '.join(TITLES)}, or several to try in order, as in {','.join(TITLES)} ({usually})"
    )
    parser.add_argument("--backend", type=backends, help=what, **how)


def add_packages(parser: ArgumentParser) -> None:
    what = (
        "add a package with a pure or a WASM wheel, and what it needs: NAME[EXTRA]>=VERSION, or a .whl file"
    )
    parser.add_argument("--with", dest="packages", action="append", default=[], metavar="NAME", help=what)


def add_model_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help=MODEL_HELP)
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="*",
        default=[],
        help="pictures or .npy files in the model's order, or a .npz by name",
    )
    add_shapes(parser)
    add_range(parser)
    parser.add_argument(
        "--local", action="store_true", help="work in this process, on NumPy, with no browser"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def _named_shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    if not name or not all(size.strip().isdecimal() for size in sizes.split(",") if sizes):
        raise ArgumentTypeError(f"{text!r} is not an input's name and its sizes, as in input_ids=1,128")
    return name, [int(size) for size in sizes.split(",") if sizes]


def add_shapes(parser: ArgumentParser) -> None:
    what = "fix an input whose dimensions are free, as in input_ids=1,128; it may be repeated"
    parser.add_argument(
        "--shape", type=_named_shape, action="append", default=[], metavar="NAME=SIZES", help=what
    )


def shapes_of(args: Namespace) -> dict[str, list[int]]:
    return dict(args.shape)


def add_range(parser: ArgumentParser) -> None:
    values = parser.add_mutually_exclusive_group()
    values.add_argument(
        "--range",
        type=float,
        nargs=2,
        metavar=("BLACK", "WHITE"),
        help="a picture's real values (default: as the model's file tells)",
    )
    values.add_argument(
        "--imagenet",
        dest="range",
        action="store_const",
        const="imagenet",
        help="normalize a picture by ImageNet's mean and deviation",
    )
    values.add_argument(
        "--normalize",
        type=numbers,
        nargs=2,
        metavar=("MEAN", "STD"),
        help="or by these, for pixels from 0 to 255: each a number, or R,G,B",
    )


def range_of(args: Namespace) -> Range | None:
    return Normalization(*args.normalize) if args.normalize else args.range


def add_models(parser: ArgumentParser) -> None:
    what = "a folder from `litewebnn models`, for the classifier, the search and the chat; it may be repeated"
    parser.add_argument("--models", type=Path, action="append", default=[], metavar="DIR", help=what)


def add_signature(parser: ArgumentParser) -> None:
    parser.add_argument("--signature", help="one of the model's signatures (default: its main graph)")


def add_settings(parser: ArgumentParser) -> None:
    add_signature(parser)
    parser.add_argument(
        "--device",
        choices=get_args(DeviceKind),
        help="the device to ask WebNN for; with none, Chromium takes the CPU",
    )
    parser.add_argument("--layout", choices=get_args(Layout), default="preferred")


def settings_of(args: Namespace) -> dict[str, Any]:
    return {"signature": args.signature, "device": args.device, "layout": args.layout}


def add_threads(parser: ArgumentParser) -> None:
    what = "the most that the fallback may use (default: the cores, up to 8)"
    parser.add_argument("--threads", type=int, metavar="N", help=what)


def threads_of(args: Namespace) -> dict[str, int]:
    return {} if args.threads is None else {"threads": args.threads}


def prepare(args: Namespace) -> tuple[Program, bytes, list[Array]]:
    """The program, the file and the inputs, all checked before a browser starts."""
    with as_flags():
        model = load(args.model, shapes=shapes_of(args))
    assert model.source
    program = model.program(args.signature)
    if args.inputs or not program.inputs:
        inputs = read_inputs(program.inputs, args.inputs, range_of(args))
    else:
        notice("no inputs were given, so they are random floats and zeros")
        inputs = sample_inputs(program.inputs)
    return program, bytes(model.source.data), inputs


def blaming_samples(args: Namespace, program: Program) -> AbstractContextManager[None]:
    """Around the runs on the inputs from `prepare`."""
    advice = "give real inputs after the model, as .npy files in order or in one .npz by name"
    return standing_in(() if args.inputs else program.inputs, advice)


@asynccontextmanager
async def worker(local: bool) -> AsyncIterator[Worker]:
    if local:
        yield lambda job, *args: job(*args)
        return
    async with launch() as browser, open_page(browser) as page:
        yield lambda job, *args: page.call(Path(getfile(job)).read_text("utf-8"), job.__name__, *args)

"""Write a model as a .tflite file that LiteRT runs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from litewebnn.cli.commands.common import MODEL_HELP, add_range, add_shapes, range_of, shapes_of
from litewebnn.errors import ArgumentError, located
from litewebnn.io.options import as_flags
from litewebnn.loading import load
from litewebnn.tasks.labels import labels_in
from litewebnn.terminal import notice


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help=MODEL_HELP)
    parser.add_argument("out", type=Path, metavar="FILE.tflite")
    add_shapes(parser)
    parser.add_argument(
        "--weights", choices=["int8", "float16", "float32"], help="how they are stored (default: as floats)"
    )
    parser.add_argument("--free-batch", action="store_true", help="let the file take any number of examples")
    parser.add_argument("--labels", type=Path, metavar="FILE", help="the classes' names, to pack with it")
    add_range(parser)


@as_flags()
def main(args: Namespace) -> None:
    if args.out.exists() and args.model.exists() and args.out.samefile(args.model):
        raise ArgumentError(f"{args.out} would overwrite the model that this command reads")
    if args.out.suffix.lower() != ".tflite":
        raise ArgumentError(f"the file to write must end in .tflite, and {args.out} doesn't")
    model = load(args.model, shapes=shapes_of(args))
    with located(str(args.model)):
        model.save(
            args.out,
            weights=args.weights,
            labels=args.labels and labels_in(args.labels),
            normalization=range_of(args),
            free_batch=args.free_batch,
        )
    inputs = ", ".join(f"{info.name} {list(info.shape)}" for info in model.inputs)
    notice(f"wrote {args.out} ({args.out.stat().st_size / 1e6:.1f} MB), which takes {inputs}")

"""The `litewebnn` command. Nothing here is imported in a page."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from litewebnn.cli import stopping
from litewebnn.cli.commands import COMMANDS
from litewebnn.errors import Error
from litewebnn.terminal import notice
from litewebnn.version import __version__

_INTERRUPTED = 130
_RUN_A_MODEL = "run", "chat", "bench", "compare"
"""The commands whose options may stand between the model and its inputs.

They don't tidy up, since a kernel may never return.
"""


def parsed(argv: Sequence[str]) -> argparse.Namespace:
    """A command line's arguments. Their `command` is the module whose `main` takes them."""
    parser = argparse.ArgumentParser("litewebnn", description="Neural networks in the browser, from Python.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        options = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        options.set_defaults(command=command, runs_a_model=name in _RUN_A_MODEL)
        command.add_arguments(options)
    if argv and argv[0] in _RUN_A_MODEL:
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows can't spell every label
    args = parsed(sys.argv[1:] if argv is None else argv)
    try:
        return int(stopping.run(lambda: args.command.main(args), tidies=not args.runs_a_model) or 0)
    except BrokenPipeError:
        # Or Python complains again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Error, OSError) as error:
        notice(f"litewebnn: error: {error}")
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED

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


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows can't spell every label
    parser = argparse.ArgumentParser("litewebnn", description="Neural networks in the browser, from Python.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        options = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        options.set_defaults(command=command)
        command.add_arguments(options)
    first, *rest = (sys.argv[1:] if argv is None else argv) or [""]
    # For these, options may stand between the model and its inputs. And a kernel may never let them tidy up.
    runs_a_model = first in ("run", "chat", "bench", "compare")
    args = commands.choices[first].parse_intermixed_args(rest) if runs_a_model else parser.parse_args(argv)
    try:
        return int(stopping.run(lambda: args.command.main(args), tidies=not runs_a_model) or 0)
    except BrokenPipeError:
        # Or Python complains again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Error, OSError) as error:
        notice(f"litewebnn: error: {error}")
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED

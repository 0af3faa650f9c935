"""A module per command, with its help as the docstring, `add_arguments` and `main`."""

from litewebnn.cli.commands import bench, demo, execute, export, inspect, run, site

COMMANDS = {
    "demo": demo,
    "run": run,
    "exec": execute,
    "inspect": inspect,
    "site": site,
    "export": export,
    "bench": bench,
}

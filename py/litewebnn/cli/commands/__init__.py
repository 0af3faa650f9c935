"""A module per command, with its help as the docstring, `add_arguments` and `main`."""

from litewebnn.cli.commands import (
    bench,
    chat,
    compare,
    convert,
    demo,
    doctor,
    execute,
    export,
    inspect,
    models,
    run,
    site,
)

COMMANDS = {
    "demo": demo,
    "run": run,
    "chat": chat,
    "exec": execute,
    "inspect": inspect,
    "site": site,
    "export": export,
    "convert": convert,
    "bench": bench,
    "compare": compare,
    "doctor": doctor,
    "models": models,
}

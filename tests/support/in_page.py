"""Small jobs that several tests give to a page."""

from contextlib import contextmanager

import litewebnn as lw


async def run_file(data, runs, backend):
    """A file's outputs for each list of inputs in `runs`, in one session, and the last report."""
    async with await lw.load(data).compile(backend) as session:
        return [list((await session.run(*inputs)).values()) for inputs in runs], session.report


async def run_files(files, backend):
    return [await run_file(data, runs, backend) for data, runs in files]


@contextmanager
def watching(owner, *methods):
    """Record the calls of a WebNN interface's real `methods`, as a list of names and arguments."""
    import js

    calls = []
    spy = js.Function(
        "owner, methods",
        """
        const { prototype } = globalThis[owner], calls = [], real = {};
        for (const name of methods) {
          real[name] = prototype[name];
          prototype[name] = function (...args) {
            calls.push([name, args]);
            return real[name].apply(this, args);
          };
        }
        return () => (Object.assign(prototype, real), calls);
        """,
    )
    stop = spy(owner, js.Array.from_(methods))
    try:
        yield calls
    finally:
        calls += [(name, args.to_py(depth=2)) for name, args in stop()]

"""Small jobs that several tests give to a page."""

from contextlib import closing, contextmanager

import numpy as np

import litewebnn as lw
from litewebnn.interpreter import Interpreter


async def run_file(data, runs, backend):
    """A file's outputs for each list of inputs in `runs`, in one session, and the last report."""
    async with await lw.load(data).compile(backend) as session:
        return [list((await session.run(*inputs)).values()) for inputs in runs], session.report


async def run_files(files, backend):
    return [await run_file(data, runs, backend) for data, runs in files]


async def run_or_refuse(files, backend):
    """As `run_files`, with None for a file that needs what we lack."""
    results = []
    for data, runs in files:
        try:
            results.append(await run_file(data, runs, backend))
        except lw.UnsupportedError:
            results.append(None)
    return results


async def answers(source, inputs, how, options, as_frames=False):
    """A task's answer to each input as plain values, and its report. Pixels may go as the browser's own pictures."""
    found = []
    async with await lw.tasks.load(source, **how) as task:
        for given in inputs:
            if as_frames and np.ndim(given) == 3:
                with closing(lw.page.frame(given)) as frame:
                    found.append(await task(frame, **options))
            else:
                found.append(await task(given, **options))
        return [x if isinstance(x, np.ndarray) else x.to_dict() for x in found], task.report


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


async def refuse_then_run(data, good, bad, backend):
    """The error for the `bad` inputs, and then the same session's outputs for the `good` ones, and its report."""
    async with await lw.load(data).compile(backend) as session:
        try:
            await session.run(*bad)
        except lw.RangeError as error:
            return str(error), [*(await session.run(*good)).values()], session.report
    raise AssertionError("the run gave an answer")


async def interpreter_refuses(data, good, bad, backend):
    interpreter = Interpreter(model_content=data, backend=backend)
    interpreter.allocate_tensors()

    def invoke(arrays):
        for detail, array in zip(interpreter.get_input_details(), arrays):
            interpreter.set_tensor(detail["index"], array)
        interpreter.invoke()
        return [
            np.asarray(interpreter.get_tensor(detail["index"])) for detail in interpreter.get_output_details()
        ]

    try:
        invoke(bad)
    except RuntimeError as error:
        return str(error), invoke(good)
    raise AssertionError("the run gave an answer")


def traced_embedding():
    lw.seed(0)
    table = lw.nn.Embedding(5, 2)
    return lw.trace(lambda ids: table(ids).log_softmax(), [0, 0])


async def traced_models_refuse(backend):
    grid = lw.Tensor.from_array(np.arange(6, dtype=np.float32).reshape(2, 3))
    messages = []
    for model, ids in [
        (traced_embedding(), [1, 5]),
        (traced_embedding(), [-1, 0]),
        (lw.trace(lambda ids: grid[:, ids], [0]), [3]),
        (lw.trace(grid.gather_nd, [[0, 0]]), [[0, 4]]),
    ]:
        try:
            await (await model.compile(backend)).run(ids)
        except lw.RangeError as error:
            messages.append(str(error))
    counts = zip([5, -1, 3, 4], [5, 5, 3, 3])
    assert messages == [f"the id {id} is out of range: there are {count}, from 0" for id, count in counts]


@contextmanager
def copies():
    """The sizes that the page's `copies` gets meanwhile."""
    import js

    sizes, js.copies.length = [], 0
    yield sizes
    sizes += js.copies.to_py()

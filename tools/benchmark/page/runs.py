"""Holds compiled models by name, and times them."""

import gc
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import litewebnn as lw
from benchmark.page.worker import placement_of
from litewebnn.graph import Array
from litewebnn.interpreter import Interpreter

Inputs = Mapping[str, Array]
_NODE_NAME = re.compile(r" '.*'")


class Job(NamedTuple):
    """A run makes each of `calls`."""

    calls: Sequence[Callable[[], Awaitable[Any]]]
    reports: Callable[[], Sequence[Any]]
    sessions: Sequence[tuple[lw.Session, Inputs]] = ()


prepared: dict[str, Job] = {}


def _since(started: float) -> float:
    return (time.perf_counter() - started) * 1000


def hold(name: str, sessions: Sequence[tuple[lw.Session, Inputs]]) -> None:
    calls = [partial(session.run, inputs) for session, inputs in sessions]
    prepared[name] = Job(calls, lambda: [session.report for session, _ in sessions], sessions)


async def prepare(
    name: str,
    url: str,
    calls: Sequence[tuple[str | None, Inputs]],
    carried: Sequence[str],
    settings: Mapping[str, Any],
) -> tuple[list[bytes], float]:
    """The outputs of a first run, and the milliseconds to compile."""
    prepared.pop(name, None)
    model, started = await lw.fetch(url), time.perf_counter()
    sessions, state, carry = [], None, dict(zip(carried, carried))
    for signature, inputs in calls:
        session = await model.compile(signature=signature, state=state, carry=carry, **settings)
        sessions.append((session, inputs))
        state = session.state
    ms = _since(started)
    hold(name, sessions)
    *_, outputs = [await call() for call in prepared[name].calls]
    return [y.tobytes() for y in outputs.values()], ms


async def prepare_interpreter(
    name: str, url: str, inputs: Sequence[Array], settings: Mapping[str, Any]
) -> tuple[list[bytes], float]:
    """Like `prepare`."""
    data, started = (await lw.fetch(url)).to_bytes(), time.perf_counter()
    interpreter = Interpreter(
        model_content=data, backend=settings["backend"], num_threads=settings.get("threads")
    )
    interpreter.allocate_tensors()
    ms = _since(started)
    given, wanted = interpreter.get_input_details(), interpreter.get_output_details()

    async def invoke() -> list[Array]:
        for details, x in zip(given, inputs):
            interpreter.set_tensor(details["index"], x)
        interpreter.invoke()
        return [interpreter.get_tensor(details["index"]) for details in wanted]

    prepared[name] = Job([invoke], lambda: [interpreter.report])
    return [y.tobytes() for y in await invoke()], ms


async def measure(name: str, ms: float, first_call: int) -> list[float]:
    """The milliseconds of each run, for about `ms`."""
    calls, times, began = prepared[name].calls[first_call:], [], time.perf_counter()
    while _since(began) < ms:
        started = time.perf_counter()
        for call in calls:
            await call()
        times.append(_since(started))
    return times


async def first_and_second_runs(
    url: str, runs: Sequence[Sequence[Array]], settings: Mapping[str, Any]
) -> tuple[list[float], list[float]]:
    """The milliseconds that one session takes for each of these inputs, and for the same again."""
    session, times = await (await lw.fetch(url)).compile(**settings), []
    for inputs in runs:
        for _ in range(2):
            started = time.perf_counter()
            await session.run(*inputs)
            times.append(_since(started))
    return times[::2], times[1::2]


async def first_answer(url: str, given: Any) -> float:
    """The milliseconds to fetch a model, load its task, and get an answer."""
    started = time.perf_counter()
    await (await lw.tasks.load(await lw.fetch(url)))(given)
    return _since(started)


async def placement(name: str) -> dict[str, int]:
    return placement_of(prepared[name].reports())


async def profile(name: str, call: int, runs: int) -> tuple[str, list[str]]:
    session, inputs = prepared[name].sessions[call]
    entries = await session.profile(inputs, runs=runs)
    alike: dict[str, list[float]] = defaultdict(list)
    by_operator: dict[str, list[float]] = defaultdict(list)
    for entry in entries:
        alike[f"{entry.backend:5}  {_NODE_NAME.sub('', entry.work)}"].append(entry.ms)
        by_operator[entry.work.split()[0]].append(entry.ms)
    total = f"{sum(entry.ms for entry in entries):8.2f} ms  in all"
    text = "\n".join([*_slowest(alike, 20), "", *_slowest(by_operator, 8), total])
    return text, sorted({entry.work.split()[0] for entry in entries if entry.backend == "numpy"})


def _slowest(groups: Mapping[str, list[float]], count: int) -> list[str]:
    order = sorted(groups.items(), key=lambda group: -sum(group[1]))
    return [f"{sum(times):8.2f} ms  {len(times):4} x  {name}" for name, times in order[:count]]


async def at_many_sizes(url: str, backend: str, count: int) -> None:
    """Run a model at `count` batch sizes, and then compile and run it as often. All the sessions stay open."""
    model = await lw.fetch(url)
    (info,), first = model.inputs, await model.compile(backend)
    for size in range(1, count + 1):
        await first.run(np.ones((size, *info.shape[1:]), info.dtype))
    sessions, inputs = [first], {info.name: np.ones(info.shape, info.dtype)}
    for _ in range(count):
        sessions.append(await model.compile(backend))
        await sessions[-1].run(inputs)
    hold("many sizes", [(session, inputs) for session in sessions])


async def collect() -> None:
    gc.collect()

"""Whether `auto` chooses well."""

from contextlib import AsyncExitStack

from benchmark import language, loops, real_models
from benchmark.bench import SHORT_TURN_MS, Bench
from benchmark.cases import Case
from benchmark.ours import Ours, Prepared, open_ours
from benchmark.results import table

_BACKENDS = {"auto": "auto", "WebNN first": ["webnn", "numpy"], "Fallback": "numpy"}
_FACTOR, _SLACK_MS = 1.25, 0.5


async def auto(bench: Bench) -> None:
    """auto beside our other backends, on the loops, the dynamic-range models and --llm"""
    cases, times = loops.LOOPS | real_models.dynamic_range(), {}
    if names := bench.chosen(cases):
        async with open_ours(bench) as page:
            for name in names:
                with bench.results.noting_faults(f"{name} on each backend"):
                    turns = [each.turn for each in await _prepared([page] * len(_BACKENDS), cases[name]())]
                    times[name] = await bench.medians(turns, SHORT_TURN_MS, threaded=True)
    if path := language.chosen(bench):
        case = language.case_of(path)
        async with AsyncExitStack() as stack:  # one Python hasn't the memory for all
            pages = [await stack.enter_async_context(open_ours(bench)) for _ in _BACKENDS]
            with bench.results.noting_faults(f"{path.stem} on each backend"):
                found = await language.medians(bench, case, await _prepared(pages, case))
                times |= {f"{path.stem}, {name}": each for name, each in found.items()}

    shares = {name: ms / (_FACTOR * min(others) + _SLACK_MS) for name, (ms, *others) in times.items()}
    order = sorted(shares, key=lambda name: -shares[name])
    allowance = f"{_FACTOR} times our fastest backend plus {_SLACK_MS} ms"
    rows = ((name, *times[name], shares[name]) for name in order)
    table("The choice of a backend", ("Case", *_BACKENDS, f"auto over {allowance}"), rows)
    for worst in order[:1]:
        bench.results.limit(f"auto over {allowance}, at worst ({worst})", shares[worst], 1)


async def _prepared(pages: list[Ours], case: Case) -> list[Prepared]:
    prepared = [
        await page.prepare(name, case, {"backend": backend})
        for page, (name, backend) in zip(pages, _BACKENDS.items())
    ]
    for other in prepared[1:]:
        case.check(prepared[0].answer, other.answer)
    return prepared

"""Training steps beside PyTorch's, and what an eager operator costs."""

from collections.abc import Callable, Mapping
from functools import partial

from benchmark import native, ours
from benchmark.bench import LONG_TURN_MS, Bench
from benchmark.page.classifiers import CLASSIFIERS
from benchmark.page.networks import WEIGHT_DECAY, gpt_and_batch
from benchmark.results import Fault, table

_WAYS: Mapping[str, ours.Settings] = {
    "by default": {},
    "by default, static": {"static": True},
    "on WebNN": ours.WEBNN,
    "on the fallback, two threads": ours.TWO_THREADS,
    "on the fallback, two threads, static": {**ours.TWO_THREADS, "static": True},
    "on the fallback, one thread": ours.ONE_THREAD,
}
_BARS = {"GPT on the fallback, two threads": 1.0, "CNN by default": 1.25, "LSTM by default": 1.25}
_LOSS_TOLERANCE = 1e-3
_MOST_MICROSECONDS, _EAGER_ROUNDS = 50, 25


async def training(bench: Bench) -> None:
    """steps of a GPT, a CNN and an LSTM, beside native PyTorch on one thread, and eager operators"""
    chosen = {
        kind: {
            f"{kind} {way}": settings for way, settings in _WAYS.items() if bench.chosen([f"{kind} {way}"])
        }
        for kind in ("GPT", *CLASSIFIERS)
    }
    if not any(chosen.values()) and not bench.chosen(["eager"]):
        return
    async with ours.open_ours(bench) as page:
        rows = []
        for kind in filter(chosen.get, chosen):
            with bench.results.noting_faults(f"the {kind}'s step"):
                rows += await _steps(
                    bench, kind, [ours.Prepared(page, *each) for each in chosen[kind].items()]
                )
        table("A training step", ("Case", "Ours", "PyTorch on one thread", "Ratio"), rows)
        for name, *_, ratio in rows:
            if name in _BARS:
                bench.results.limit(f"A step of the {name}, over PyTorch's on one thread", ratio, _BARS[name])
        if bench.chosen(["eager"]):
            await page.call("eager.microseconds", _EAGER_ROUNDS)
            await bench.settle()
            times = await page.call("eager.microseconds", _EAGER_ROUNDS)
            table("An eager operator on a tiny tensor", ("Case", "Microseconds"), times.items())
            bench.results.limit("The slowest eager operator, in µs", max(times.values()), _MOST_MICROSECONDS)


def _peer(kind: str) -> Callable[[], float]:
    from benchmark import torch_steps  # the other groups needn't wait for PyTorch

    if kind == "GPT":
        gpt, batch = gpt_and_batch()
        return partial(torch_steps.torch_step(gpt, weight_decay=WEIGHT_DECAY), *batch)
    network, batch = CLASSIFIERS[kind].with_batch()
    return partial(
        torch_steps.classifier_step(network, CLASSIFIERS[kind].make, weight_decay=WEIGHT_DECAY), *batch
    )


async def _steps(
    bench: Bench, kind: str, contenders: list[ours.Prepared]
) -> list[tuple[str, float, float, float]]:
    step = _peer(kind)
    expected = [step(), step()]
    for each in contenders:
        losses = await each.page.call("networks.prepare_training", each.name, kind, each.settings)
        if not all(abs(a - b) <= _LOSS_TOLERANCE * b for a, b in zip(losses, expected, strict=True)):
            raise Fault(f"the first losses of the {each.name} are {losses}, and PyTorch's {expected}")
    turns = [native.turn_of(step), *(each.turn for each in contenders)]
    theirs, *times = await bench.medians(turns, 2 * LONG_TURN_MS, threaded=True)
    for each in contenders:
        await each.check_placement()
    return [(each.name, ms, theirs, ms / theirs) for each, ms in zip(contenders, times)]

"""The GPT's training step, beside PyTorch's."""

from functools import partial

from benchmark import native, ours
from benchmark.bench import LONG_TURN_MS, Bench
from benchmark.page.networks import WEIGHT_DECAY, gpt_and_batch
from benchmark.results import Fault, table

_BARRED = "GPT on the fallback, two threads"
_CONTENDERS = {
    _BARRED: ours.TWO_THREADS,
    "GPT on the fallback, one thread": ours.ONE_THREAD,
    "GPT on WebNN": ours.WEBNN,
}
_LOSS_TOLERANCE = 1e-3


async def training(bench: Bench) -> None:
    """a GPT's training step, beside native PyTorch on one thread"""
    if not (names := bench.chosen(_CONTENDERS)):
        return
    from benchmark.torch_gpt import torch_step  # the other groups needn't wait for PyTorch

    gpt, batch = gpt_and_batch()
    step = partial(torch_step(gpt, weight_decay=WEIGHT_DECAY), *batch)
    expected = [step(), step()]
    async with ours.open_ours(bench) as page:
        with bench.results.noting_faults("the GPT's step"):
            contenders = [ours.Prepared(page, name, _CONTENDERS[name]) for name in names]
            for each in contenders:
                losses = await page.call("networks.prepare_training", each.name, each.settings)
                if not all(abs(a - b) <= _LOSS_TOLERANCE * b for a, b in zip(losses, expected, strict=True)):
                    raise Fault(f"the first losses of the {each.name} are {losses}, and PyTorch's {expected}")
            turns = [native.turn_of(step), *(each.turn for each in contenders)]
            theirs, *times = await bench.medians(turns, 2 * LONG_TURN_MS, threaded=True)
            for each in contenders:
                await each.check_placement()
            ratios = {name: ms / theirs for name, ms in zip(names, times)}
            rows = ((name, ms, theirs, ratios[name]) for name, ms in zip(names, times))
            table("A training step", ("Case", "Ours", "PyTorch on one thread", "Ratio"), rows)
            if _BARRED in ratios:
                bench.results.limit(f"A step of the {_BARRED}, over PyTorch's on one", ratios[_BARRED], 1)

"""A language model's token and prefill, with its cache kept inside each library."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import litewebnn as lw
from benchmark import peer
from benchmark.bench import LONG_TURN_MS, Bench
from benchmark.cases import Call, Case
from benchmark.helpers import language_models
from benchmark.ours import open_ours
from benchmark.results import Bars, Row

_DECODE = 1
"""The place of `decode` among a case's calls."""


class Contender(Protocol):
    async def turn(self, ms: float, first_call: int = 0) -> list[float]: ...


def chosen(bench: Bench) -> Path | None:
    """The file of `--llm`, unless `--match` leaves it out."""
    return bench.llm if bench.llm and bench.chosen([bench.llm.stem]) else None


def case_of(path: Path) -> Case:
    """The longest prefill, and then a token."""
    data = lw.load(path).to_bytes()  # out of its bundle, if it has one
    shapes = {
        name: {info.name: info.shape for info in program.inputs}
        for name, program in lw.load(data).signatures.items()
    }
    count, prefill = max((ends["input_pos"][0], name) for name, ends in shapes.items() if name != "decode")
    calls = [
        Call(name, language_models.feeds(shapes[name], start, tokens))
        for name, start, tokens in [(prefill, 0, count), ("decode", count, 1)]
    ]
    return Case(data, calls, [name for name in shapes["decode"] if name.startswith("kv_cache")])


async def medians(bench: Bench, case: Case, contenders: Sequence[Contender]) -> dict[str, list[float]]:
    """The contenders' times for a token, and for a prefill.

    A prefill gives nothing to wait for, so it is timed with the token after it, whose time is then taken off.
    """
    turns = [partial(each.turn, first_call=first) for each in contenders for first in (0, _DECODE)]
    times = await bench.medians(turns, LONG_TURN_MS, threaded=True)
    return {
        "a token": times[1::2],
        f"a prefill of {len(case.calls[0].inputs['input_pos'])}": [
            max(both - token, 0.0) for both, token in zip(times[::2], times[1::2])
        ],
    }


async def llm(bench: Bench) -> None:
    """a token and a prefill of the model in --llm, by default"""
    if not (path := chosen(bench)):
        return
    case = case_of(path)
    async with (
        open_ours(bench) as page,
        peer.open_peer(page, peer.ONE_THREAD) as single,
        peer.open_peer(page, peer.TWO_THREADS) as threaded,
    ):
        with bench.results.noting_faults(path.stem):
            prepared = await page.prepare("llm", case, {})
            for other in single, threaded:
                case.check(prepared.answer, await other.prepare(case))
            times = await medians(bench, case, [prepared, single, threaded])
            profiles = [
                (await prepared.profile(call, 3))[0] if bench.profile else "" for call in (_DECODE, 0)
            ]
            for column, count in enumerate(["one thread", "two threads"], 1):
                rows = [
                    Row(
                        name,
                        each[0],
                        each[column],
                        prepared.compile_ms,
                        profile=profile if column == 1 else "",
                    )
                    for (name, each), profile in zip(times.items(), profiles)
                ]
                bench.results.ratios(
                    f"{path.stem} by default, LiteRT.js on {count}", rows, Bars(0.7, 0.7, 0.5)
                )

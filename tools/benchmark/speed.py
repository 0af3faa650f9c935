"""The groups that time one file after another, on our side and on LiteRT.js's."""

import os
from dataclasses import replace
from math import nan
from typing import NamedTuple

from benchmark import loops, native, odd_shapes, ours, peer, real_models
from benchmark.bench import LONG_TURN_MS, SHORT_TURN_MS, Bench, Turn
from benchmark.cases import Answer, Case, Disagreement
from benchmark.real_models import Cases
from benchmark.results import Bars, Row

WRONG = "LiteRT.js's answer is far from ours and native LiteRT's"
_PEER_WRONG_ON_WEBNN = {"deeplabv3_f32"}
"""LiteRT.js runs all of these there, so its time counts, though its answer is off."""


class Match(NamedTuple):
    """The settings of both sides."""

    settings: ours.Settings
    mode: peer.Mode

    @property
    def is_threaded(self) -> bool:
        return self != ONE_THREAD


ONE_THREAD = Match(ours.ONE_THREAD, peer.ONE_THREAD)
WEBNN = Match(ours.WEBNN, peer.WEBNN)
WEBGPU = Match(ours.WEBGPU, peer.WEBGPU)
BY_DEFAULT = Match({}, peer.ONE_THREAD)


def on_threads(count: int) -> Match:
    return Match(ours.on_threads(count), peer.on_threads(count))


async def suite(bench: Bench) -> None:
    """the speed suite, one thread each"""
    await timed_suite(bench, "Speed suite, one thread each", ONE_THREAD, Bars(0.6, 0.85, 0.45))


async def threads(bench: Bench) -> None:
    """the speed suite, two threads each, and 4, 8 and 16 where there are the cores"""
    await timed_suite(bench, "Speed suite, two threads each", on_threads(2), Bars(0.65, 0.9, 0.45))
    for count in 4, 8, 16:
        if count <= (os.cpu_count() or 1):
            await timed_suite(bench, f"Speed suite, {count} threads each", on_threads(count))


async def webnn(bench: Bench) -> None:
    """the speed suite, WebNN for both"""
    await timed_suite(bench, "Speed suite, WebNN for both", WEBNN, Bars(0.9, 1.15, 0.85))


async def models(bench: Bench) -> None:
    """the other real models, one thread"""
    rows = await _rows(bench, real_models.others(), ONE_THREAD, SHORT_TURN_MS)
    bench.results.ratios("Other real models, one thread", rows, Bars(0.7, 1.2, 0.5))


async def odd(bench: Bench) -> None:
    """odd shapes and loops, one thread"""
    rows = await _rows(bench, odd_shapes.CASES | loops.CASES, ONE_THREAD, SHORT_TURN_MS / 2)
    bench.results.ratios("Odd shapes and loops, one thread", rows, Bars(0.8, 1.5, 0.5))


async def default_loops(bench: Bench) -> None:
    """the loops by default, beside LiteRT.js on one thread"""
    rows = await _rows(bench, loops.CASES, BY_DEFAULT, SHORT_TURN_MS)
    bench.results.ratios("Loops by default, LiteRT.js on one thread", rows)
    for row in rows:
        peer_name = "native LiteRT" if row.peer_failure else "LiteRT.js"
        bench.results.limit(
            f"Ms of {row.name} by default: twice {peer_name}'s, plus 0.5", row.ours, 2 * row.theirs + 0.5
        )
        if row.name == "long_unroll":
            bench.results.limit(f"Ms to compile {row.name}", row.compile_ms, 1000)


async def timed_suite(bench: Bench, title: str, match: Match, bars: Bars | None = None) -> None:
    cases = real_models.from_files(bench.files) or real_models.suite()
    rows = await _rows(bench, cases, match, LONG_TURN_MS)
    if match != WEBGPU:  # where LiteRT.js is known to refuse a model of the suite
        bench.results.faults += [f"{row.name}: {row.peer_failure}" for row in rows if row.peer_failure]
    bench.results.ratios(title, rows, bars)


async def _rows(bench: Bench, cases: Cases, match: Match, ms: float) -> list[Row]:
    rows: list[Row] = []
    if names := bench.chosen(cases):
        async with ours.open_ours(bench) as page, peer.open_peer(page, match.mode) as other:
            for name in names:
                with bench.results.noting_faults(name):
                    case = cases[name]()
                    prepared = await page.prepare("case", case, match.settings)
                    turns, failure = await _rival(case, prepared.answer, other)
                    if failure == WRONG and match == WEBNN and name in _PEER_WRONG_ON_WEBNN:
                        turns, failure, case = [other.turn], "", replace(case, note=failure)
                    times = await bench.medians([prepared.turn, *turns], ms, threaded=match.is_threaded)
                    await prepared.check_placement()
                    profile, on_numpy = await prepared.profile(runs=10 if bench.profile else 1)
                    note = "; ".join(filter(None, [case.note, on_numpy and f"on NumPy: {on_numpy}"]))
                    theirs, shown = times[1] if turns else nan, profile if bench.profile else ""
                    rows.append(Row(name, times[0], theirs, prepared.compile_ms, note, shown, failure))
    return rows


async def _rival(case: Case, answer: Answer, other: peer.Peer) -> tuple[list[Turn], str]:
    """LiteRT.js. If it fails, native LiteRT where that runs the file, and how it failed. `answer` is held to theirs."""
    try:
        case.check(answer, await other.prepare(case))
        return [other.turn], ""
    except (peer.PeerFailed, Disagreement) as error:
        failure = error
    try:
        run = case.native("xnnpack")
        expected = run()
    except (RuntimeError, ValueError):
        if isinstance(failure, Disagreement):
            raise failure from None
        return [], f"{failure}. Native LiteRT fails too"
    case.check(answer, expected)
    return [native.turn_of(run)], WRONG if isinstance(failure, Disagreement) else str(failure)

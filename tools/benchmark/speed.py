"""The groups that time one file after another, on our side and on LiteRT.js's."""

from typing import NamedTuple

from benchmark import adapting, loops, native, odd_shapes, ours, peer, real_models
from benchmark.bench import LONG_TURN_MS, SHORT_TURN_MS, Bench
from benchmark.cases import Case
from benchmark.real_models import Cases
from benchmark.results import Bars, Fault, Row, table

PARTLY_ON_WEBNN: set[str] = set()
"""The models of which LiteRT.js is known to leave a part on its WebAssembly kernels."""


class Match(NamedTuple):
    """The settings of both sides."""

    settings: ours.Settings
    mode: peer.Mode

    @property
    def is_threaded(self) -> bool:
        return self != ONE_THREAD


ONE_THREAD = Match(ours.ONE_THREAD, peer.ONE_THREAD)
TWO_THREADS = Match(ours.TWO_THREADS, peer.TWO_THREADS)
WEBNN = Match(ours.WEBNN, peer.WEBNN)


async def suite(bench: Bench) -> None:
    """the speed suite, one thread each"""
    rows = await _rows(bench, _suite(bench), ONE_THREAD, LONG_TURN_MS)
    bench.results.ratios("Speed suite, one thread each", rows, Bars(0.6, 0.85, 0.45))


async def threads(bench: Bench) -> None:
    """the speed suite, two threads each"""
    rows = await _rows(bench, _suite(bench), TWO_THREADS, LONG_TURN_MS)
    bench.results.ratios("Speed suite, two threads each", rows, Bars(0.65, 0.9, 0.45))


async def webnn(bench: Bench) -> None:
    """the speed suite, WebNN for both"""
    rows = await _rows(bench, _suite(bench), WEBNN, LONG_TURN_MS)
    bench.results.ratios("Speed suite, WebNN for both", rows, Bars(0.9, 1.15, 0.85))


async def models(bench: Bench) -> None:
    """the other real models, one thread"""
    skipped: dict[str, str] = {}
    rows = await _rows(bench, real_models.others(), ONE_THREAD, SHORT_TURN_MS, skipped)
    bench.results.ratios("Other real models, one thread", rows, Bars(0.7, 1.2, 0.5))
    table("Real models that LiteRT.js can't run", ("Model", "Why"), skipped.items())


async def odd(bench: Bench) -> None:
    """odd shapes and loops, one thread"""
    rows = await _rows(bench, odd_shapes.CASES | loops.CASES, ONE_THREAD, SHORT_TURN_MS)
    bench.results.ratios("Odd shapes and loops, one thread", rows, Bars(0.8, 1.5, 0.5))


def _suite(bench: Bench) -> Cases:
    return real_models.from_files(bench.files or map(real_models.path_of, real_models.SPEED_SUITE))


async def _rows(
    bench: Bench, cases: Cases, match: Match, ms: float, skipped: dict[str, str] | None = None
) -> list[Row]:
    """A case that LiteRT.js can't run goes in `skipped`, with the reason. Without that, it is a fault."""
    rows: list[Row] = []
    if not (names := bench.chosen(cases)):
        return rows
    async with ours.open_ours(bench) as page, peer.open_peer(page, match.mode) as other:

        async def row(name: str, case: Case) -> Row:
            try:
                expected, theirs = await other.prepare(case), other.turn
                note = acceleration(name, other) if match == WEBNN else case.note
            except peer.PeerFailed as failure:
                if not adapting.has_variables(case.data):
                    raise
                if skipped is not None:
                    raise peer.PeerFailed("LiteRT.js loads no file with variable tensors") from failure
                run = case.native("xnnpack")
                expected, theirs, note = run(), native.turn_of(run), "beside native LiteRT"
            prepared = await page.prepare("case", case, match.settings)
            case.check(prepared.answer, expected)
            times = await bench.medians([prepared.turn, theirs], ms, threaded=match.is_threaded)
            await prepared.check_placement()
            profile = await prepared.profile() if bench.profile else ""
            return Row(name, times[0], times[1], prepared.compile_ms, note, profile)

        for name in names:
            with bench.results.noting_faults(name):
                try:
                    rows.append(await row(name, cases[name]()))
                except peer.PeerFailed as failure:
                    if skipped is None:
                        raise
                    skipped[name] = str(failure)
    return rows


def acceleration(name: str, other: peer.Peer) -> str:
    """A row's note on where LiteRT.js ran a model that it compiled for WebNN."""
    if other.is_fully_accelerated:
        return ""
    if name not in PARTLY_ON_WEBNN:
        raise Fault("LiteRT.js fell back from WebNN")
    return "LiteRT.js runs a part on WASM"

"""The same models through each way that a program has to run them."""

import tempfile
from base64 import b64decode
from collections.abc import Awaitable
from itertools import count
from pathlib import Path
from typing import Any

import litewebnn as lw
from benchmark import odd_shapes, peer, real_models, speed
from benchmark.bench import SHORT_TURN_MS, Bench, Turn
from benchmark.cases import Case
from benchmark.ours import MODEL_URL, Ours, Prepared, Settings, check_placement, open_ours
from benchmark.real_models import Cases
from benchmark.results import Row
from litewebnn.hosting import site
from litewebnn.hosting.server import Folder

_MODELS = "hello_world_f32", "face_detection_short_range", "mobilenet_v2_int8", "hand_landmark_full"
_EXPORTS = count()


class _FromJavaScript:
    """What `ways.js` holds under a name."""

    def __init__(self, page: Ours, name: str, settings: Settings):
        self._page, self._name, self._settings = page, name, settings

    async def prepare(self, case: Case, *args: Any) -> None:
        inputs = peer.offered(self._page.python, case.calls[0])
        found = await self._call("prepare", inputs, *args)
        self.answer, self.compile_ms = [*map(b64decode, found["outputs"])], found["ms"]

    async def turn(self, ms: float) -> list[float]:
        return list(await self._call("measure", ms))

    async def check_placement(self) -> None:
        check_placement(await self._call("placement"), self._settings)

    def _call(self, function: str, *args: Any) -> Awaitable[Any]:
        script = f"async (args) => (await import('./benchmark/page/ways.js')).{function}(...args)"
        return self._page.python.page.evaluate(script, [self._name, *args])


def exported(data: bytes) -> dict[str, bytes]:
    """The files of a model's export."""
    with tempfile.TemporaryDirectory() as folder:
        lw.load(data).export(folder)
        return {name: path.read_bytes() for name, path in Folder(Path(folder)).items()}


async def _contenders(page: Ours, case: Case, settings: Settings) -> dict[str, Prepared | _FromJavaScript]:
    session = await page.prepare("Session", case, settings)
    inputs = [*case.calls[0].inputs.values()]
    found = await page.call("runs.prepare_interpreter", "Interpreter", MODEL_URL, inputs, settings)
    worker, export = (_FromJavaScript(page, way, settings) for way in ("PythonWorker", "export"))
    await worker.prepare(case, MODEL_URL, settings)
    folder = f"export{next(_EXPORTS)}"  # a page imports a URL only once
    page.python.files |= site.under(folder, exported(case.data))
    await export.prepare(case, f"{folder}/model.js", settings)
    interpreter = Prepared(page, "Interpreter", settings, *found)
    return {"Session": session, "Interpreter": interpreter, "PythonWorker": worker, "export": export}


async def _rows(bench: Bench, cases: Cases, match: speed.Match) -> list[Row]:
    rows = []
    async with open_ours(bench) as page, peer.open_peer(page, match.mode) as other:
        for model, make in cases.items():
            with bench.results.noting_faults(f"{model} through each way"):
                case = make()
                expected = await other.prepare(case)
                contenders = await _contenders(page, case, match.settings)
                turns: list[Turn] = [other.turn, *(each.turn for each in contenders.values())]
                theirs, *times = await bench.medians(turns, 2 * SHORT_TURN_MS, threaded=True)
                for (way, each), ms in zip(contenders.items(), times):
                    case.check(each.answer, expected)
                    await each.check_placement()
                    rows.append(Row(f"{model}, {way}", ms, theirs, each.compile_ms, case.note))
    return rows


async def ways(bench: Bench) -> None:
    """Session, Interpreter, PythonWorker and an export, on a few models or any that --match names"""
    cases = real_models.suite() | real_models.others() | odd_shapes.CASES
    if models := {name: cases[name] for name in bench.chosen(cases if bench.match else _MODELS)}:
        bench.results.ratios("Each way in, WebNN for both", await _rows(bench, models, speed.WEBNN))
        async with bench.in_new_browser(webnn=False) as plain:
            rows = await _rows(plain, models, speed.on_threads(2))
        bench.results.ratios("Each way in, no WebNN, two threads each", rows)

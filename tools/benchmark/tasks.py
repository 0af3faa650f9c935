"""Whole tasks: our export beside MediaPipe Tasks, with no WebNN. Both get the same file and the same bitmaps."""

import gzip
import tempfile
from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np
from playwright.async_api import Error, Page

import litewebnn as lw
from benchmark.bench import LONG_TURN_MS, Bench, Turn
from benchmark.helpers import SHARED, scenes
from benchmark.ours import Ours, Prepared, open_ours
from benchmark.results import Fault, table
from litewebnn.graph import Array
from litewebnn.graph.primitive import camel_case
from litewebnn.hosting import site
from litewebnn.hosting.downloads import Pin
from litewebnn.hosting.server import Folder, serve
from litewebnn.io import photos

_PEER = Pin(
    "npm",
    "@mediapipe/tasks-vision",
    "1.2.3",
    "mediapipe-tasks-vision-1.2.3.tgz",
    "sha512-sxJyfhbN+EamexhaaCmUlw7v8vWWMum7VDsORe6d4c8Dk/xlI4qiIgoSw9cE9hpvYhVRRVLIA8y605FbqWkNeQ==",
)
_PEERS_FILES = "vision_bundle.mjs", "wasm/vision_wasm_internal.js", "wasm/vision_wasm_internal.wasm"
_NO_TELEMETRY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_SCRIPTS = {
    f"benchmark/page/{name}": Path(__file__).parent / "page" / name for name in ("tasks.js", "timing.js")
}
_MOST_COLD_ROUNDS, _WARM_UP_MS = 5, 300
_BAR_OF_FRAME, _BAR_OF_WORST_FRAME, _BAR_OF_START, _BAR_OF_PYTHON_MS = 0.35, 0.5, 0.5, 1
_MODELS_SHARE, _RUNTIME_BYTES = 1.15, 200_000
"""A visitor may download so much of the gzipped model, and so many more bytes."""
_MOST_DISTANCE, _LEAST_AGREEMENT = 0.05, 0.95
"""How far points may be from MediaPipe's, as a share of their figure, and how much of two masks must agree."""

Answer = Mapping[str, Any]


class Case(NamedTuple):
    """`peer` is MediaPipe's class, and `settings` its options. `facts` and `options` are for our load and call."""

    model: Callable[[], bytes]
    frames: Callable[[], Sequence[Array]]
    peer: str
    settings: Mapping[str, Any] = {}
    options: Mapping[str, Any] = {}
    facts: Mapping[str, Any] = {}


def _file(name: str) -> Callable[[], bytes]:
    return (SHARED / name).read_bytes


def _poses() -> bytes:
    """MediaPipe Tasks needs the range in the metadata, which these older files lack."""
    detector, landmarks = (
        lw.load(SHARED / f"models/pose_{name}.tflite") for name in ("detection", "landmark_full")
    )
    return bytes(
        scenes.bundle(
            pose_detector=detector.to_bytes(normalization=(-1, 1)),
            pose_landmarks_detector=landmarks.to_bytes(normalization=(0, 1)),
        )
    )


def _portrait() -> list[Array]:
    return [scenes.faces(SHARED)["square"]]


def _cat() -> list[Array]:
    return [photos.decode((SHARED / "inputs/chelsea.png").read_bytes())]


def _hand() -> list[Array]:
    return [scenes.hands()["wide"]]


_FACES, _HANDS = _file("field/models/face_landmarker.task"), partial(scenes.hand_bundle, SHARED)
_MASK = {"outputCategoryMask": True, "outputConfidenceMasks": False}
_WITH_BLEND_SHAPES = {"outputFaceBlendshapes": True}
"""Ours always gives them."""
_ONE = {"count": 1}
"""MediaPipe's default."""
CASES = {
    "face detector": Case(_file("models/face_detection_short_range.tflite"), _portrait, "FaceDetector"),
    "face landmarks": Case(_FACES, _portrait, "FaceLandmarker", _WITH_BLEND_SHAPES, _ONE),
    "face landmarks, video": Case(
        _FACES, partial(scenes.film, SHARED, "face"), "FaceLandmarker", _WITH_BLEND_SHAPES, _ONE
    ),
    "hands": Case(_HANDS, _hand, "HandLandmarker", {}, _ONE),
    "gestures, video": Case(
        _file("field/tasks/gestures.task"),
        partial(scenes.film, SHARED, "hand"),
        "GestureRecognizer",
        {},
        _ONE,
    ),
    "pose": Case(_poses, _portrait, "PoseLandmarker", {}, _ONE),
    "SSD": Case(
        _file("models/ssd_mobilenet_v1_uint8.tflite"),
        _portrait,
        "ObjectDetector",
        {"scoreThreshold": 0.5},
        {"threshold": 0.5},
    ),
    "DeepLab": Case(_file("models/deeplabv3_f32.tflite"), _portrait, "ImageSegmenter", _MASK),
    "selfie": Case(_file("models/selfie_segmentation.tflite"), _portrait, "ImageSegmenter", _MASK),
    "classifier": Case(_file("models/mobilenet_v2_uint8.tflite"), _cat, "ImageClassifier", {"maxResults": 5}),
}


class _Offered(NamedTuple):
    """A case's files by their URLs, and the jobs of `tasks.js` for both sides."""

    case: Case
    folder: str
    files: dict[str, bytes]
    ours: dict[str, Any]
    theirs: dict[str, Any]


def _offered(case: Case, folder: str) -> _Offered:
    frames = {f"{i}.png": scenes.png(pixels) for i, pixels in enumerate(case.frames())}
    with tempfile.TemporaryDirectory() as scratch:
        lw.tasks.prepare(model := case.model(), **case.facts).export(scratch)
        exported = {name: path.read_bytes() for name, path in Folder(Path(scratch)).items()}
    urls = [*site.under(folder, frames)]
    options = {camel_case(name): value for name, value in case.options.items()}
    return _Offered(
        case,
        folder,
        site.under(folder, {**exported, **frames, "model": model}),
        {"frames": urls, "settings": {}, "options": options},
        {"frames": urls, "settings": case.settings, "peer": case.peer},
    )


async def _call(page: Page, function: str, *args: Any) -> Any:
    script = f"async (args) => (await import('./benchmark/page/tasks.js')).{function}(...args)"
    try:
        return await page.evaluate(script, args)
    except Error as error:
        raise Fault(error.message.splitlines()[0]) from error


def _check_same(ours: Answer, theirs: Answer) -> None:
    """Two masks agree on what the background is, or two lists on their best item."""
    if theirs["mask"]:
        a, b = (np.frombuffer(b64decode(each["mask"]), np.uint8) for each in (ours, theirs))
        if b.max() == 255:  # of a model with one class, MediaPipe numbers that 0 and the background 255
            b = (b == 0).astype(np.uint8)
        if (agreement := np.mean(a == b)) < _LEAST_AGREEMENT or not a.any():
            raise Fault(f"only {agreement:.1%} of the masks agree")
        return
    if not (ours["found"] and theirs["found"]):
        raise Fault(f"we found {len(ours['found'])}, and MediaPipe {len(theirs['found'])}")
    best, other = ours["found"][0], theirs["found"][0]
    if other.get("label") and best["label"] != other["label"]:
        raise Fault(f"we found {best['label']!r}, and MediaPipe {other['label']!r}")
    for key in other.keys() & {"box", "points"}:
        x, y = (np.reshape(each[key], (-1, 2)) for each in (best, other))
        if (distance := np.linalg.norm(x - y, axis=1).mean() / np.ptp(y, axis=0).max()) > _MOST_DISTANCE:
            raise Fault(f"the {key} and MediaPipe's are {distance:.1%} of their size apart")


class _Frame(NamedTuple):
    ours: float
    on_one_thread: float
    theirs: float
    python_adds: float


async def _frame(bench: Bench, python: Ours, offered: _Offered) -> _Frame:
    (case, folder, files, ours, theirs), page = offered, python.python.page
    python.python.files |= files
    jobs = {"ours": ours, "alone": ours | {"settings": {"threads": 1}}, "theirs": theirs}
    try:
        *answers, expected = [(await _call(page, "prepare", x, folder, jobs[x]))["answer"] for x in jobs]
        for answer in answers:
            _check_same(answer, expected)
        await python.call("tasks.prepare", f"{folder}/model", case.facts, ours["frames"], case.options)
        turns: list[Turn] = [partial(_call, page, "measure", name) for name in jobs]
        from_python = Prepared(python, "task", {}).turn
        await from_python(_WARM_UP_MS)
        medians = await bench.medians(turns, 2 * LONG_TURN_MS, threaded=True)
        return _Frame._make([*medians, await bench.median_excess(from_python, turns[0], LONG_TURN_MS)])
    finally:
        await _call(page, "closeAll")


class _Start(NamedTuple):
    ms: float
    bytes: int
    """Of all that it fetched, gzipped."""


async def _starts(bench: Bench, offered: _Offered, peer: Mapping[str, bytes]) -> list[_Start]:
    """Ours and MediaPipe's. Each page has a new profile. Its picture is decoded before the clock starts."""
    files = {**offered.files, **peer}
    jobs = offered.ours, offered.theirs
    times: list[list[float]] = [[] for _ in jobs]
    fetched: list[set[str]] = [set() for _ in jobs]
    with serve({**files, **_SCRIPTS, "index.html": b"<!doctype html>"}) as url:
        for round in range(1 + min(bench.rounds, _MOST_COLD_ROUNDS)):
            for job, own, names in zip(jobs, times, fetched):
                async with await bench.browser.new_page() as page:
                    if not round:  # watching slows the requests, so this round isn't timed
                        page.on("request", partial(_note, names))
                    await page.goto(url)
                    await bench.settle()
                    own.append((await _call(page, "prepare", "", offered.folder, job))["ms"])
    counted = files.keys() - offered.ours["frames"]
    return [
        _Start(median(own[1:]), sum(_zipped(files[name]) for name in names & counted))
        for own, names in zip(times, fetched)
    ]


def _note(names: set[str], request: Any) -> None:
    names.add(urlsplit(request.url).path.removeprefix("/"))


@cache
def _zipped(data: bytes) -> int:
    return len(gzip.compress(data, 6))


async def tasks(bench: Bench) -> None:
    """whole tasks beside MediaPipe Tasks: a frame, a cold page's first answer, and the download"""
    peer = site.under("mediapipe", _PEER.unpack(_PEERS_FILES))
    offered = {name: _offered(CASES[name], f"task{i}") for i, name in enumerate(bench.chosen(CASES))}
    frames, starts = dict[str, _Frame](), dict[str, list[_Start]]()
    async with bench.in_new_browser(webnn=False, flags=[_NO_TELEMETRY]) as plain:
        async with open_ours(plain) as python:
            python.python.files |= peer
            for name, each in offered.items():
                with bench.results.noting_faults(name):
                    frames[name] = await _frame(plain, python, each)
        for name in frames:
            with bench.results.noting_faults(f"a cold start of {name}"):
                starts[name] = await _starts(plain, offered[name], peer)
    _report_frames(bench, frames)
    _report_starts(bench, starts, {name: _zipped(offered[name].case.model()) for name in starts})


def _report_frames(bench: Bench, frames: Mapping[str, _Frame]) -> None:
    if not frames:
        return
    ratios = [(x.ours / x.theirs, x.on_one_thread / x.theirs) for x in frames.values()]
    mean, mean_alone = map(geometric_mean, zip(*ratios))
    rows = [(name, *frame, *own) for (name, frame), own in zip(frames.items(), ratios)]
    head = "Task", "Export", "On one thread", "MediaPipe", "Python adds", "Ratio", "Ratio on one thread"
    table("A frame, beside MediaPipe Tasks", head, [*rows, ("Geometric mean", *[""] * 4, mean, mean_alone)])
    limit = bench.results.limit
    limit("A frame over MediaPipe's, the mean", mean, _BAR_OF_FRAME)
    limit("A frame over MediaPipe's, the worst", max(ratios)[0], _BAR_OF_WORST_FRAME)
    added = max(x.python_adds for x in frames.values())
    limit("The most milliseconds that Python adds to a frame", added, _BAR_OF_PYTHON_MS)


def _report_starts(bench: Bench, starts: Mapping[str, Sequence[_Start]], models: Mapping[str, int]) -> None:
    if not starts:
        return
    mean = geometric_mean(ours.ms / theirs.ms for ours, theirs in starts.values())
    rows = [
        (name, round(a.ms), round(b.ms), a.ms / b.ms, *(x // 1000 for x in (models[name], a.bytes, b.bytes)))
        for name, (a, b) in starts.items()
    ]
    head = "Task", "Export", "MediaPipe", "Ratio", "The model, KB gzipped", "Our download", "MediaPipe's"
    table("A cold page to the first answer", head, [*rows, ("Geometric mean", "", "", mean, "", "", "")])
    bench.results.limit("A cold page's first answer over MediaPipe's, the mean", mean, _BAR_OF_START)
    shares = (
        starts[name][0].bytes / (_MODELS_SHARE * size + _RUNTIME_BYTES) for name, size in models.items()
    )
    bench.results.limit("The largest download, over 1.15 times its model and 200 KB", max(shares), 1)

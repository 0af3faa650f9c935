"""Times litewebnn beside LiteRT.js, in one page of one browser, arrays in to arrays out."""

import argparse
import asyncio
import json
import statistics
import time
import timeit
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import litewebnn as lw
import webnn_browser
from benchmark_files import oracle, small_turns, with_true_shapes
from benchmark_page import gpt_and_batch
from benchmark_start import cold_starts, peak_heap
from benchmark_training import torch_step
from litewebnn.hosting.chromium import launch
from litewebnn.hosting.page import PythonPage, open_page
from litewebnn.io.arrays import sample_inputs

HERE = Path(__file__).parent
PEER = HERE.parent / "node_modules/@litertjs"
SPEED_SUITE = [
    "face_detection_short_range",
    "selfie_segmentation",
    "hand_landmark_full",
    "palm_detection_full",
    "pose_landmark_full",
    "deeplabv3_f32",
    "mobilenet_v2_int8",
    "resnet18_dynrange",
    "minilm_dynrange",
]
IMPORTS = {f"@litertjs/{name}": f"./litert/{name}.js" for name in ("core", "wasm-utils")}
MODELS = HERE.parents[1] / "shared/models"
ROUND_MS = 60

Measure = Callable[[], Awaitable[list[float]]]


def peer_files() -> dict[str, Path]:
    files = {f"litert/wasm/{path.name}": path for path in (PEER / "core/wasm").iterdir()}
    return files | {
        url.removeprefix("./"): PEER.parent / name / "dist/index.js" for name, url in IMPORTS.items()
    }


def timed(work: Callable[[], object]) -> Measure:
    """For a peer that runs in this process."""

    async def measure() -> list[float]:
        return timeit.repeat(work, timer=lambda: time.perf_counter() * 1000, repeat=3, number=1)

    return measure


class Bench:
    """Both libraries, loaded in one page."""

    def __init__(self, page: PythonPage, rounds: int):
        self.page = page
        self.rounds = rounds

    async def load(self) -> None:
        self.page.files |= peer_files() | {"benchmark.js": HERE / "benchmark.js"}
        await self.page.page.add_script_tag(content=json.dumps({"imports": IMPORTS}), type="importmap")
        await self.page.page.evaluate("async () => { globalThis.peer = await import('./benchmark.js') }")
        await self.page.mount(HERE)

    def ours(self, function: str, *args: Any) -> Awaitable[Any]:
        return self.page.call("import benchmark_page", f"benchmark_page.{function}", *args)

    def theirs(self, function: str, *args: Any) -> Awaitable[Any]:
        return self.page.page.evaluate(f"args => peer.{function}(...args)", list(args))

    async def medians(self, contenders: Mapping[str, Measure]) -> list[float]:
        """The contenders take turns, so that a busy moment costs them alike. The first round only warms up."""
        rounds = [[await measure() for measure in contenders.values()] for _ in range(self.rounds + 1)][1:]
        return [statistics.median(time for times in column for time in times) for column in zip(*rounds)]

    async def model(self, data: bytes, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """For each pair of a backend of ours and an accelerator of theirs, the two times."""
        self.page.files["model.tflite"] = data
        inputs = sample_inputs(lw.load(data).inputs)
        self.page.files |= {f"input{i}": array.tobytes() for i, array in enumerate(inputs)}
        described = [
            {"url": f"input{i}", "dtype": x.dtype.name, "shape": x.shape} for i, x in enumerate(inputs)
        ]
        contenders: dict[str, Measure] = {}
        for backend, accelerator in pairs:
            await self.ours("prepare", backend, backend, data, inputs)
            contenders[f"our {backend}"] = partial(self.ours, "measure", backend, ROUND_MS)
            if accelerator == "native":
                contenders[accelerator] = timed(partial(oracle.LiteRt(data, "xnnpack").run, inputs))
            else:
                await self.theirs("prepare", accelerator, "model.tflite", described)
                contenders[f"their {accelerator}"] = partial(self.theirs, "measure", accelerator, ROUND_MS)
        return await self.medians(contenders)

    async def layouts(self) -> list[float]:
        for layout in "nchw", "nhwc":
            await self.ours("prepare_resnet", layout)
        return await self.medians(
            {name: partial(self.ours, "measure", name, ROUND_MS) for name in ("nchw", "nhwc")}
        )


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


async def speed(bench: Bench, paths: Sequence[Path]) -> None:
    row("Model", "Our WebNN", "LiteRT.js WebNN", "Ratio", "Our fallback", "LiteRT.js WASM", "Ratio")
    row("---", *["---:"] * 6)
    ratios, pairs = [], [("webnn", "webnn"), ("numpy", "wasm")]
    for path in paths:
        webnn, their_webnn, numpy, wasm = map(float, await bench.model(path.read_bytes(), pairs))
        ratios.append((webnn / their_webnn, numpy / wasm))
        row(path.stem, webnn, their_webnn, ratios[-1][0], numpy, wasm, ratios[-1][1])
    on_webnn, on_numpy = map(statistics.geometric_mean, zip(*ratios))
    row("Geometric mean", "", "", on_webnn, "", "", on_numpy)


async def loops(bench: Bench) -> None:
    field = MODELS.parent / "field"
    files = {
        name: next(field.glob(f"*/{name}.tflite")).read_bytes()
        for name in ("while_recompile", "captcha_ocr_dr", "long_unroll", "resize_recompile")
    }
    for name, shape in ("captcha_ocr_dr", (1, 200, 50, 1)), ("resize_recompile", (1760,)):
        files[name] = with_true_shapes(files[name], [np.zeros(shape, np.float32)])
    print()
    row("Model", "Ours by default", "LiteRT.js WASM", "Ratio", "Our compile")
    row("---", *["---:"] * 4)
    for name, data in (files | {"a WHILE of 1,000 turns": small_turns(1000)}).items():
        peer = "native" if name == "long_unroll" else "wasm"  # LiteRT.js loads no file with variable tensors
        ours, theirs = map(float, await bench.model(data, [("auto", peer)]))
        row(
            name + ", beside native LiteRT" * (peer == "native"),
            ours,
            theirs,
            ours / theirs,
            await bench.ours("time_to_compile", data),
        )


async def graphs(bench: Bench) -> None:
    nchw, nhwc = await bench.layouts()
    print(f"\nResNet-18 on WebNN: nchw {nchw:.2f}, nhwc {nhwc:.2f}, ratio {nchw / nhwc:.2f}")
    for backend in "webnn", "numpy":
        small, large = await bench.ours("compile_times", backend, 500, 5000)
        print(
            f"Compiling on {backend}: 500 nodes {small:.0f}, 5,000 nodes {large:.0f}, ratio {large / small:.1f}"
        )


async def training(bench: Bench) -> None:
    gpt, batch = gpt_and_batch()
    step = torch_step(gpt, weight_decay=0.1)

    contenders = {"PyTorch": timed(partial(step, *batch))}
    for backend in "webnn", "numpy":
        await bench.ours("prepare_training", backend)
        contenders[backend] = partial(bench.ours, "measure", f"training on {backend}", 4 * ROUND_MS)
    theirs, *ours = await bench.medians(contenders)
    for backend, median in zip(("webnn", "numpy"), ours):
        print(
            f"A GPT's step on {backend}: {median:.1f}, PyTorch on one thread {theirs:.1f}, ratio {median / theirs:.2f}"
        )


async def main(paths: Sequence[Path], rounds: int, only: str | None) -> None:
    async with launch(await webnn_browser.find()) as browser:
        print(f"Chromium {browser.version}; median milliseconds\n")
        async with open_page(browser) as page:
            bench = Bench(page, rounds)
            await bench.load()
            if only == "training":
                await training(bench)
                return
            if only == "loops":
                await loops(bench)
                return
            await speed(bench, paths or [MODELS / f"{name}.tflite" for name in SPEED_SUITE])
            if paths:
                return
            await loops(bench)
            await graphs(bench)
            await training(bench)
        await cold_starts(browser, MODELS / "face_detection_short_range.tflite", peer_files(), IMPORTS)
        for name in "resnet18_dynrange", "minilm_dynrange":
            await peak_heap(browser, MODELS / f"{name}.tflite")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="time just these, in place of the whole suite")
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--only", choices=["training", "loops"], help="time just that")
    args = parser.parse_args()
    asyncio.run(main(args.models, args.rounds, args.only))

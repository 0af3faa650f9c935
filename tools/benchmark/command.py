"""The command line, and the groups that it chooses from."""

import argparse
import asyncio
import os
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import benchmark
import webnn_browser
from benchmark import (
    chat,
    choice,
    compiles,
    gpu,
    gpu_choice,
    graphs,
    language,
    memory,
    ort,
    speed,
    starts,
    tasks,
    training,
    transformers_js,
    ways,
    wllama,
)
from benchmark.bench import Bench
from benchmark.checkouts import Checkout
from litewebnn.hosting.chromium import launch

GROUPS: dict[str, Callable[[Bench], Awaitable[None]]] = {
    "suite": speed.suite,
    "threads": speed.threads,
    "models": speed.models,
    "odd": speed.odd,
    "webnn": speed.webnn,
    "webgpu": gpu.webgpu,
    "gpu": gpu_choice.beside_kernels,
    "loops": speed.default_loops,
    "llm": language.llm,
    "token": chat.token,
    "peak": chat.peak,
    "wllama": wllama.beside_wllama,
    "auto": choice.auto,
    "memory": memory.memory,
    "training": training.training,
    "ways": ways.ways,
    "tasks": tasks.tasks,
    "onnx": ort.one_thread,
    "onnx-threads": ort.two_threads,
    "onnx-webnn": ort.on_webnn,
    "onnx-starts": ort.cold,
    "embeddings": ort.embeddings,
    "transformers": transformers_js.embeddings,
    "piper": ort.piper,
    "whisper": ort.whisper,
    "graphs": graphs.graphs,
    "compiles": compiles.compiles,
    "starts": starts.starts,
    "answer": starts.answer,
    "heap": starts.heap,
}


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "dev.py bench",
        description=benchmark.__doc__,
        epilog="groups:\n" + "\n".join(f"  {name:14}{group.__doc__}" for name, group in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("files", nargs="*", type=_file, help="time these in place of the speed suite")
    add("--only", nargs="+", choices=GROUPS, metavar="GROUP", help="run just these groups")
    add(
        "--match",
        nargs="+",
        default=[],
        metavar="TEXT",
        help="run just the cases with one of these in their name",
    )
    add(
        "--rounds",
        type=_positive,
        default=10,
        metavar="N",
        help="turns for each contender, after one to warm up",
    )
    add("--profile", action="store_true", help="print our profile of each case")
    add("--llm", type=_file, metavar="PATH", help="a language model, as `litewebnn models --chat` makes one")
    add(
        "--beside",
        type=Checkout.of,
        metavar="COMMIT",
        help="time waits beside this commit, or beside the built checkout in this folder",
    )
    return parser


async def _run(args: argparse.Namespace) -> int:
    executable = (
        os.environ.get("LITEWEBNN_BROWSER") or await webnn_browser.find()
    )  # which starts each in turn
    async with launch(executable) as browser:
        print(f"Chromium {browser.version}; median milliseconds; rounds: {args.rounds}")
        bench = Bench(
            browser, executable, args.rounds, args.match, args.profile, args.files, args.llm, args.beside
        )
        are_onnx = any(path.suffix == ".onnx" for path in args.files)
        for_files = ["onnx", "onnx-threads", "onnx-webnn"] if are_onnx else ["suite", "threads", "webnn"]
        for name in args.only or (for_files if args.files else GROUPS):
            started = time.monotonic()
            await GROUPS[name](bench)
            print(f"\n({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)
    bench.results.sum_up()
    if not (args.llm or args.only or args.files):
        print("\nNo language model was measured: name one with --llm")
    return 1 if bench.results.faults else 0


def main() -> int:
    """The exit status is 1 if a figure can't be trusted. A missed bar is only printed."""
    parser = _parser()
    args = parser.parse_args()
    if {"llm", "token", "peak", "wllama"} & {*(args.only or ())} and not args.llm:
        parser.error("the groups llm, token, peak and wllama need --llm")
    return asyncio.run(_run(args))

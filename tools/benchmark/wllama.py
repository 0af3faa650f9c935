"""SmolLM2's export beside wllama, which is llama.cpp in WebAssembly. Each visit has a new page, with no WebNN."""

import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import litewebnn as lw
from benchmark import gguf_file, language
from benchmark.bench import Bench
from benchmark.results import Fault, table
from litewebnn.hosting import site
from litewebnn.hosting.downloads import Pin
from litewebnn.hosting.server import Files, Folder, serve

_WLLAMA = Pin(
    "npm",
    "@wllama/wllama",
    "3.13.0",
    "wllama-wllama-3.13.0.tgz",
    "sha512-ZvoRdQAn+E+18EvQ9qS036gudiI9rbZRBJgG/qNICPPwrA0Y6SMMdbziz/j7K/0WxcbJlhaRraVIYsnEy732NA==",
)
_OURS = """async (threads) => {
    const chat = await (await import("./exported/model.js")).loadTask({ threads: threads ?? undefined });
    return async (content, maxTokens) => {
        const text = await chat.run(content, { maxTokens });
        return { text, read: chat.latest.prompt.length, written: chat.latest.ids.length, threads: chat.threads };
    };
}"""
_THEIRS = """async (threads) => {
    const { Wllama } = await import("./wllama/esm/index.min.js");
    const chat = new Wllama({ default: "wllama/esm/wasm/wllama.wasm" }, { suppressNativeLog: true });
    chat.setCompat(null); // or it may turn to another host
    const settings = { n_ctx: 1280, n_gpu_layers: 0, n_threads: threads ?? undefined };
    await chat.loadModelFromUrl(new URL("model.gguf", location).href, settings);
    return async (content, max_tokens) => {
        const call = { messages: [{ role: "user", content }], max_tokens, temperature: 0 };
        const { choices, usage } = await chat.createChatCompletion(call);
        const counts = { read: usage.prompt_tokens, written: usage.completion_tokens };
        return { text: choices[0].message.content, ...counts, threads: chat.getNumThreads() };
    };
}"""
_VISIT = """async (threads) => {
    const timed = async (work) => {
        const start = performance.now();
        return { ...(await work()), ms: performance.now() - start };
    };
    const [question, story] = ["What is the capital of France?", "Tell a long story about a lighthouse."];
    let ask;
    const cold = await timed(async () => (ask = await (OPEN)(threads))(question, 1));
    const answer = await ask(question, 12);
    await ask(story, 32);
    const [one, many] = [await timed(() => ask(story, 1)), await timed(() => ask(story, 65))];
    const long = await timed(() => ask("The keeper climbed the stairs, and lit the lamp once more. ".repeat(19), 1));
    return { ...answer, read: long.read, ms: [cold.ms, (many.ms - one.ms) / (many.written - 1), long.ms] };
}"""
_BARS = {"first token from a cold page": 0.25, "token": 0.2, "long prompt": 0.1}
_MOST_ROUNDS = 3


async def beside_wllama(bench: Bench) -> None:
    """the export of --llm beside wllama, if it is SmolLM2: a cold page's first token, a token and a prompt"""
    if not (path := language.chosen(bench)) or "smollm2" not in path.stem:
        return
    theirs = site.under("wllama", _WLLAMA.unpack(["esm/index.min.js", "esm/wasm/wllama.wasm"]))
    with tempfile.TemporaryDirectory() as folder, bench.results.noting_faults("wllama"):
        lw.tasks.prepare(path).export(Path(folder, "exported"))
        Path(folder, "model.gguf").write_bytes(gguf_file.smollm())
        files: Files = {**Folder(Path(folder)), **theirs, "index.html": b"<!doctype html>"}
        async with bench.in_new_browser(webnn=False) as plain:
            visits = await _rounds(plain, files)
        times = {name: [*map(median, zip(*(each["ms"] for each in own)))] for name, own in visits.items()}
        rows = [(name, own[0]["threads"], own[0]["read"], *times[name]) for name, own in visits.items()]
        head = "Contender", "Threads", "Tokens of the long prompt", *(f"A {what}" for what in _BARS)
        table("SmolLM2 beside wllama", head, rows)
        ours, _, *others = times.values()
        for (what, bar), own, *rivals in zip(_BARS.items(), ours, *others):
            bench.results.limit(f"SmolLM2's {what}, exported, over wllama's best", own / min(rivals), bar)


async def _rounds(bench: Bench, files: Files) -> dict[str, list[dict[str, Any]]]:
    visits: dict[str, list[dict[str, Any]]] = {}
    for _ in range(min(bench.rounds, _MOST_ROUNDS)):
        ours = await _visit(bench, files, _OURS, None)
        latest = {
            "Our export": ours,
            "Our export on one thread": await _visit(bench, files, _OURS, 1),
            "wllama": await _visit(bench, files, _THEIRS, None),
            "wllama on our threads": await _visit(bench, files, _THEIRS, ours["threads"]),
        }
        for name, visit in latest.items():
            if "Paris" not in visit["text"]:
                raise Fault(f"{name} gives {visit['text']!r} for the capital of France")
            visits.setdefault(name, []).append(visit)
    return visits


async def _visit(bench: Bench, files: Files, opener: str, threads: int | None) -> dict[str, Any]:
    await bench.settle()
    with serve(files) as url:
        async with await bench.browser.new_page() as page:
            await page.goto(url)
            return dict(await page.evaluate(_VISIT.replace("OPEN", opener), threads))

"""Visits to a model that `auto` may try on a GPU, in a page whose clock and adapter a test controls."""

import itertools
import warnings

import numpy as np

import litewebnn as lw
from litewebnn import ops

STAGE = """() => {
    const stage = (globalThis.stage = { adapter: "fast", skew: 0, devices: 0, gpuRuns: 0, kernelRuns: 0 });
    const wrap = (owner, name, wrapper) => {
        const real = owner[name];
        owner[name] = function (...args) { return wrapper.call(this, () => real.apply(this, args), args) };
    };
    Object.defineProperty(GPUAdapter.prototype, "info", {
        get() {
            stage.wasRead = true;
            return { vendor: stage.adapter === "software" ? "llvmpipe" : stage.adapter };
        },
    });
    wrap(GPU.prototype, "requestAdapter", (real) => ((stage.wasAsked = true), real()));
    wrap(GPUAdapter.prototype, "requestDevice", async (real) => (stage.devices++, (stage.device = await real())));

    // The clock makes a fast GPU: each of the kernels' runs seems to take a minute more.
    wrap(performance, "now", (real) => real() + stage.skew);
    WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
        construct(Instance, args) {
            const instance = new Instance(...args), { exports } = instance;
            if (!exports.culprit) return instance;
            const run = (...args) => {
                stage.kernelRuns++;
                if (stage.adapter !== "slow") stage.skew += 60000;
                return exports.run(...args);
            };
            return { exports: { ...exports, run } };
        },
    });

    // A slow GPU ends a run only when the kernels have given five more answers, so none of those can wait for it.
    wrap(GPUBuffer.prototype, "mapAsync", async (real, [, , size]) => {
        if (size < 1000) return real(); // an export prepares its weights
        stage.gpuRuns++;
        if (stage.adapter === "failing") stage.device.destroy();
        const until = stage.adapter === "slow" ? stage.kernelRuns + 5 : 0;
        while (stage.kernelRuns < until) await new Promise((resolve) => setTimeout(resolve));
        return real();
    });

    // A trial has ended with a verdict that is stored, or with one that is found.
    stage.visit = (adapter) => {
        const fresh = { gpuRuns: 0, devices: 0, verdict: null, wasAsked: false, wasRead: false };
        Object.assign(stage, fresh, { adapter, deadline: Date.now() + 120000 });
    };
    wrap(Cache.prototype, "put", async function (real, [key, response]) {
        const verdict = String(key).includes("verdict") ? await response.clone().json() : null;
        await real();
        stage.verdict = verdict ?? stage.verdict;
    });
    wrap(Cache.prototype, "match", async function (real, [key]) {
        const response = await real();
        if (String(key).includes("verdict") && response) stage.verdict = await response.clone().json();
        return response;
    });
    stage.isSettled = (backend, runs) => {
        if (Date.now() > stage.deadline) throw new Error(`no verdict: ${JSON.stringify(stage)}`);
        // A trial that still waits for its adapter would get the next visit's.
        const isIdle = runs >= 30 && (stage.wasAsked ? stage.adapter === "software" && stage.wasRead : true);
        return backend === "webgpu" || stage.verdict === false || isIdle;
    };
}"""
VISIT_AN_EXPORT = """async ([path, adapter]) => {
    stage.visit(adapter);
    const model = await (await import(path)).load({ threads: 1 }), backends = [];
    const run = async () => {
        const { y } = await model.run([new Float32Array(32 * 32 * 32).fill(1)]);
        if (y.data[16 * 32 + 16] !== 32 * 25) throw new Error(`wrong answer on ${model.backend}`);
        backends.push(model.backend);
    };
    for (let i = 0; i < 3; i++) await run();
    const early = stage.devices + stage.gpuRuns;
    while (!stage.isSettled(model.backend, backends.length)) await run();
    for (let i = 0; i < 3; i++) await run();
    await model.close();
    const onGpu = backends.filter((name) => name === "webgpu").length;
    return [early, model.backend === "webgpu", stage.gpuRuns - onGpu];
}"""
VISITS = [
    ("software", False, 0),
    ("slow", False, 4),
    ("slow", False, 0),
    ("fast", True, 3),
    ("fast", True, 0),
    ("failing", False, 1),
    ("failing", False, 0),
]
"""In order: the adapter, whether the model ends up there, and how many rounds that takes. Later visits remember."""


def network(change=lambda y: y, layers=4, builder=None):
    """Each layer has 26 million multiplications, and sums 800 ones in the middle of the picture."""
    b = builder or lw.GraphBuilder()
    y = b.input("x", [1, 32, 32, 32])
    for layer in range(layers):
        filter = np.ones((32, 32, 5, 5), np.float32)
        y = ops.conv2d(
            ops.clamp(y, min_value=0, max_value=1) if layer else y, b.constant(filter), padding=[2] * 4
        )
    return b.build({"y": change(y)})


async def visit(adapter):
    """As `VISIT_AN_EXPORT`: the uses of the GPU in the first runs, whether the model moved, and the rounds."""
    from js import stage

    stage.visit(adapter)
    session, backends = await network().compile(threads=1), []

    async def run():
        outputs = await session.run(np.ones((1, 32, 32, 32), np.float32))
        assert outputs["y"][0, 0, 16, 16] == 32 * 25
        backends.append(session.report.segments[0][0])

    with warnings.catch_warnings(action="error"):
        for _ in range(3):
            await run()
        early = stage.devices + stage.gpuRuns
        while not stage.isSettled(backends[-1], len(backends)):
            await run()
        for _ in range(3):
            await run()
    return [early, backends[-1] == "webgpu", stage.gpuRuns - backends.count("webgpu")]


async def moves_and_fails():
    """The backend after the trial and after the GPU's loss, the verdict then, and how many devices there were."""
    from js import stage

    stage.visit("fast")
    session, x = await network().compile(threads=1), np.ones((1, 32, 32, 32), np.float32)
    for runs in itertools.count():
        await session.run(x)
        if stage.isSettled(moved := session.report.segments[0][0], runs):
            break
    stage.adapter = "failing"
    with warnings.catch_warnings(action="ignore"):
        assert (await session.run(x))["y"][0, 0, 16, 16] == 32 * 25
    return [moved, session.report.segments[0][0], stage.verdict, stage.devices]


async def tried(settings):
    """Whether many runs with these settings ask for an adapter."""
    from support.in_page import watching

    session = await network().compile(**settings)
    with watching("GPU", "requestAdapter") as requests:
        for _ in range(8):
            await session.run(np.ones((1, 32, 32, 32), np.float32))
    return bool(requests)

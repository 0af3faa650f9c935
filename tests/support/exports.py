"""Drives an exported model in a page."""

import json
from base64 import b64decode, b64encode
from contextlib import asynccontextmanager

import numpy as np

from litewebnn.hosting.server import Folder, serve

MODELS = [
    f"models/{name}.tflite"
    for name in "face_detection_short_range mobilenet_v2_int8 tiny_ad_dynrange mnist_conv_weightonly_int4 "
    "mnist_lstm_int8 ssd_mobilenet_v1_uint8".split()
]
"""Float, int8, dynamic-range, 4-bit, stateful, and with post-processing."""
RUN = """async (calls) => {
    const tensor = ({ type, bytes, shape }) => ({ data: new self[type](Uint8Array.fromBase64(bytes).buffer), shape });
    const plain = ({ data, shape }) => [new Uint8Array(data.buffer).toBase64(), shape, data.constructor.name];
    return Promise.all(calls.map(async ([name, inputs]) => {
        const signature = name === null ? model : model.signatures[name];
        const given = Array.isArray(inputs) ? inputs.map(tensor) : signature.inputs.map((x) => tensor(inputs[x.name]));
        const outputs = await signature.run(given);
        return signature.outputs.map(({ name, dataType }) => [name, dataType, ...plain(outputs[name])]);
    }));
}"""
LIMITED = """
    const limits = LIMITS;
    MLContext.prototype.opSupportLimits = () => limits;
    const check = (what, limit, { dataType, shape }) => {
        const { min, max } = limit.rankRange;
        if (!limit.dataTypes.includes(dataType) || shape.length < min || shape.length > max) {
            throw new TypeError(`${what} takes no ${dataType}[${shape}]`);
        }
    };
    for (const name of Object.getOwnPropertyNames(MLGraphBuilder.prototype).filter((name) => name !== "constructor")) {
        const real = MLGraphBuilder.prototype[name];
        MLGraphBuilder.prototype[name] = function (...args) {
            const made = real.apply(this, args);
            if (name === "build") for (const y of Object.values(args[0])) check("an output", limits.output, y);
            else if (name === "input" || name === "constant") check(name, limits[name], made);
            else {
                const { output, outputs, output0, ...inputs } = limits[name], first = [args[0]].flat()[0];
                check(name, inputs.input ?? inputs.inputs ?? inputs.condition ?? inputs.a, first);
                for (const [key, x] of Object.entries(args.at(-1) ?? {})) {
                    if (x instanceof MLOperand) check(name, inputs[key], x);
                }
                check(name, output ?? outputs ?? output0, [made].flat()[0]);
            }
            return made;
        };
    }
"""


def with_limits(path):
    """A script that has WebNN report another system's limits, and refuse the calls that they rule out."""
    return LIMITED.replace("LIMITS", path.read_text("utf-8"))


def _tensor(x):
    name = "uint8" if x.dtype == bool else x.dtype.name
    kind = "Big" * name.endswith("int64") + name.capitalize() + "Array"
    return {"type": kind, "bytes": b64encode(x.tobytes()).decode(), "shape": x.shape}


def encoded(calls):
    """Each call is a signature's name, or None, and its inputs."""
    return [
        (name, {k: _tensor(x) for k, x in xs.items()} if isinstance(xs, dict) else [*map(_tensor, xs)])
        for name, xs in calls
    ]


def decoded(results):
    assert all(_tensor(np.empty(0, y[1]))["type"] == y[4] for outputs in results for y in outputs)
    return [
        {
            name: np.frombuffer(b64decode(data), dtype).reshape(shape)
            for name, dtype, data, shape, _ in outputs
        }
        for outputs in results
    ]


class Exported:
    def __init__(self, page):
        self.page, self.requests = page, []
        page.context.on("request", lambda request: self.requests.append(request.url))

    async def load(self, options={}, before=""):  # noqa: B006
        script = f"globalThis.model = await (await import('./a b/model.js')).load({json.dumps(options)})"
        await self.page.evaluate(f"async () => {{ {before}; {script} }}")

    async def call(self, *calls):
        """They are all made at once."""
        return decoded(await self.page.evaluate(RUN, encoded(calls)))

    async def run(self, *runs):
        return [[*outputs.values()] for outputs in await self.call(*((None, inputs) for inputs in runs))]

    async def backend(self):
        backend = await self.page.evaluate("model.backend")
        assert any("pyodide" in url for url in self.requests) == (backend == "python")
        return backend

    async def reason(self):
        return await self.page.evaluate("model.reason")


@asynccontextmanager
async def opened(browser, folder, html=""):
    files = {f"a b/{name}": path for name, path in Folder(folder).items()}
    with serve(files | {"index.html": f"<!doctype html>{html}".encode()}) as url:
        async with await browser.new_page() as page:
            exported = Exported(page)
            await page.goto(url)
            yield exported


@asynccontextmanager
async def loaded(browser, folder, before="", **options):
    async with opened(browser, folder) as exported:
        await exported.load(options, before)
        yield exported

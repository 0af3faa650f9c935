// Runs a model from JavaScript, through a `PythonWorker` or an export.

import { base64, fetched, timesOf } from "./timing.js";

/**
 * @typedef {{ data: any, shape: number[] }} Tensor
 * @typedef {{ run(inputs: Tensor[]): Promise<any[]>, placement(): unknown, close(): unknown }} Way
 */

const fromPage = (/** @type {string} */ url) => new URL(url, location.href).href;

/** @satisfies {Record<string, (url: string, settings: object) => Promise<Way>>} */
const OPENERS = {
  async PythonWorker(url, settings) {
    /** @type {typeof import("../../../webnn_bridge/client.js")} */
    const { PythonWorker } = await import(fromPage("litewebnn-runtime/webnn_bridge/client.js"));
    const python = await PythonWorker.start(new URL("worker.py", import.meta.url), { files: [url] });
    await python.call("start", url, settings);
    return {
      run: (inputs) => python.call("run", ...inputs),
      placement: () => python.call("placement"),
      close: () => python.close(),
    };
  },
  async export(url, /** @type {any} */ { backend, threads }) {
    const { load } = await import(fromPage(url));
    /** @type {import("../../../webnn_bridge/exported.js").Exported & import("../../../webnn_bridge/exported.js").Signature} */
    const model = await load({ backend: backend === "numpy" ? "wasm" : backend, threads });
    return {
      run: async (inputs) => Object.values(await model.run(inputs)),
      placement: () => ({ "beside WebNN": Number(model.backend !== "webnn"), threads: model.threads }),
      close: () => model.close(),
    };
  },
};

/** @type {Record<string, { way: Way, run(): Promise<any[]> }>} */
const prepared = {};

/**
 * Open a model in place of the last of this way, and run it once.
 *
 * @param {keyof typeof OPENERS} name
 * @param {import("./timing.js").Input[]} inputs
 * @param {string} url
 * @param {object} settings
 */
export async function prepare(name, inputs, url, settings) {
  await prepared[name]?.way.close();
  const tensors = (await fetched(inputs)).map(({ data, shape }) => ({ data, shape }));
  const started = performance.now();
  const way = await OPENERS[name](url, settings);
  const ms = performance.now() - started;
  prepared[name] = { way, run: () => way.run(tensors) };
  return { ms, outputs: (await way.run(tensors)).map((y) => base64(y.data ?? y)) };
}

/** @type {(name: string, ms: number) => Promise<number[]>} */
export const measure = (name, ms) => timesOf(prepared[name].run, ms);

/** @param {string} name */
export const placement = (name) => prepared[name].way.placement();

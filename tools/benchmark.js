// LiteRT.js's side of `benchmark.py`.

import { loadAndCompile, loadLiteRt, Tensor } from "@litertjs/core";

await loadLiteRt("litert/wasm/", { jspi: true });

const ARRAYS = { float32: Float32Array, int32: Int32Array, uint8: Uint8Array };

/** @typedef {{ url: string, dtype: keyof typeof ARRAYS, shape: number[] }} Input */

/** @type {Map<string, { model: import("@litertjs/core").CompiledModel, run(): Promise<unknown> }>} */
const prepared = new Map();

/**
 * @param {"wasm" | "webnn"} accelerator
 * @param {string} url
 * @param {Input[]} inputs
 * @returns {Promise<boolean>} Whether the accelerator took the whole model.
 */
export async function prepare(accelerator, url, inputs) {
  prepared.get(accelerator)?.model.delete();
  const model = await loadAndCompile(url, { accelerator });
  const arrays = await Promise.all(
    inputs.map(async ({ url, dtype }) => new ARRAYS[dtype](await (await fetch(url)).arrayBuffer())),
  );
  const run = async () => {
    const tensors = arrays.map((array, i) => new Tensor(array, inputs[i].shape));
    const outputs = await model.run(tensors);
    const results = await Promise.all(outputs.map((tensor) => tensor.data()));
    for (const tensor of [...tensors, ...outputs]) tensor.delete();
    return results;
  };
  prepared.set(accelerator, { model, run });
  return model.isFullyAccelerated;
}

/**
 * The milliseconds of each run, for about as long as `budget`.
 *
 * @param {string} accelerator
 * @param {number} budget
 */
export async function measure(accelerator, budget) {
  const times = [];
  for (const end = performance.now() + budget; performance.now() < end; ) {
    const started = performance.now();
    await prepared.get(accelerator)?.run();
    times.push(performance.now() - started);
  }
  return times;
}

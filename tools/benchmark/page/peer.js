// The page's side of `peer.py`.

import { loadAndCompile, loadLiteRt, Tensor } from "@litertjs/core";
import { base64, fetched, timesOf } from "./timing.js";

export { startCounting, stopCounting } from "./counting.js";

/**
 * @import { CompiledModel, CompileOptions, LoadLiteRtOptions, TypedArray } from "@litertjs/core"
 * @typedef {{ signature: string | null, inputs: import("./timing.js").Input[] }} Call
 */

/** @type {CompiledModel | undefined} */
let model;
/** @type {(() => Promise<[string, TypedArray][]>)[]} Each gives its outputs, with their names. */
let calls = [];
/** @type {Map<string, Tensor>} The outputs that are the next call's inputs. They are never read. */
const carried = new Map();

/** @param {LoadLiteRtOptions} options It throws if the page can't give the threads or the JSPI that they ask for. */
export async function start(options) {
  await loadLiteRt("litert/wasm/", options);
}

/** A run's outputs, and whether it dispatched a graph to WebNN. */
async function watchedRun() {
  const context = /** @type {any} */ (globalThis).MLContext?.prototype ?? {};
  const { dispatch } = context;
  let dispatched = false;
  context.dispatch = function (/** @type {unknown[]} */ ...args) {
    dispatched = true;
    return dispatch.apply(this, args);
  };
  const outputs = await run();
  context.dispatch = dispatch;
  return { outputs, dispatched };
}

/**
 * @param {CompiledModel} compiled
 * @param {Call} call
 * @param {string[]} kept
 */
async function callable(compiled, { signature, inputs }, kept) {
  const runner = signature === null ? compiled : compiled.signatures[signature];
  const [given, ends, results] = [await fetched(inputs), runner.getInputDetails(), runner.getOutputDetails()];
  for (const { name, shape } of ends.filter(({ name }) => kept.includes(name) && !carried.has(name))) {
    carried.set(name, new Tensor(new Float32Array(shape.reduce((a, b) => a * b)), shape));
  }
  const plain = given.map(({ data, ...x }) => ({
    ...x,
    data: data instanceof Int8Array ? new Uint8Array(data) : data,
  }));
  const sources = ends.map(({ name }, i) =>
    signature === null ? plain[i] : plain.find((x) => x.name === name),
  );
  return async () => {
    const tensors = sources.map((x, i) =>
      x ? new Tensor(x.data, x.shape) : /** @type {Tensor} */ (carried.get(ends[i].name)),
    );
    /** @type {[string, TypedArray][]} */
    const outputs = [];
    for (const [i, tensor] of (await runner.run(tensors)).entries()) {
      const { name } = results[i];
      if (carried.has(name)) carried.set(name, tensor);
      else {
        outputs.push([name, await tensor.data()]);
        tensor.delete();
      }
    }
    for (const tensor of tensors) tensor.delete();
    return outputs;
  };
}

async function run(firstCall = 0) {
  let outputs;
  for (const call of calls.slice(firstCall)) outputs = await call();
  return outputs ?? [];
}

/**
 * Compile a model in place of the last, and run it once.
 *
 * @param {string} url
 * @param {CompileOptions} options
 * @param {Call[]} wanted
 * @param {string[]} kept The names of float32 outputs to carry.
 */
export async function prepare(url, options, wanted, kept) {
  for (const held of [model, ...carried.values()]) held?.delete();
  carried.clear();
  model = await loadAndCompile(url, options);
  calls = [];
  for (const call of wanted) calls.push(await callable(model, call, kept));
  const { outputs, dispatched } = await watchedRun();
  return {
    outputs: outputs.map(([name, data]) => [name, base64(data)]),
    isFullyAccelerated: model.isFullyAccelerated,
    isAllOnWebNN: dispatched && model.isFullyAccelerated,
  };
}

/** @type {(ms: number, firstCall: number) => Promise<number[]>} */
export const measure = (ms, firstCall) => timesOf(() => run(firstCall), ms);

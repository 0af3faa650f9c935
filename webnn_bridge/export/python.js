// Runs an export in Python, in a worker, where no route can. `export/in_worker.py` is the other side.

import { arrayType, bytesOf } from "../arrays.js";
import { OutOfRange } from "./replay.js";

/**
 * @import { Options } from "../exported.js"
 * @import { Executor, Manifest } from "./formats.js"
 */

/**
 * @param {typeof import("../client.js")} client
 * @param {Manifest} manifest
 * @param {Uint8Array} file The model.
 * @param {Options} options
 * @param {AbortSignal} signal
 * @returns {Promise<Executor>}
 */
export async function startPython(client, { entries, python }, file, options, signal) {
  signal.throwIfAborted();
  const worker = new client.PythonWorker("data:,from litewebnn.export.in_worker import *");
  const close = () => worker.close();
  signal.addEventListener("abort", close);
  const { backend = "auto", device, threads } = options;
  const listed = [backend].flat().map((name) => (name === "wasm" ? "numpy" : name));
  const settings = { backend: backend === "auto" ? backend : listed, device, threads };
  const count = await worker
    .call("start", JSON.stringify({ entries, ...python, settings }), file)
    .catch((error) => {
      close();
      throw error;
    });
  /** @type {Executor["run"]} */
  const run = async (entry, inputs) => {
    const given = inputs.map(({ data, ...rest }) => ({ bytes: bytesOf(data), ...rest }));
    /** @type {{ outputs: { bytes: Uint8Array, shape: number[] }[], fault?: string }} */
    const { outputs, fault } = await worker.call("run", entry, given);
    if (fault) throw new OutOfRange(fault);
    const types = entries[entry].outputs.map(({ dataType }) => arrayType(dataType));
    return outputs.map(({ bytes, shape }, i) => ({ data: new types[i](bytes.buffer), shape }));
  };
  return {
    backend: "python",
    threads: Number(count),
    lacks: [],
    run,
    reset: () => worker.call("reset"),
    close,
  };
}

// The ways in which an exported model can run: its routes, and Python.

import { download } from "./downloads.js";
import { arrayType, bytesOf, converted, OutOfRange, Runner } from "./route.js";

/**
 * @import { Exported, Options, Tensor, TensorInfo } from "./exported.js"
 */

/**
 * What `export/writer.py` puts in `model.js`. A file is known by its place in the list beside it.
 *
 * @typedef {TensorInfo & { picture?: { shape: number[], entry?: number } }} Port The entry makes it of RGBA pixels.
 * @typedef {{ url: URL, size: number, sha256: string }} File
 *
 * @typedef {object} Manifest
 * @property {{ name: string | null, inputs: Port[], outputs: Port[] }[]} entries
 * @property {Record<string, { reason?: string, lacks: (string | null)[], engines: string[], plan: number, files: number[] }>}
 *   routes A route is absent for its `reason`, or else says why it `lacks` any entry.
 * @property {Record<string, number>} kernels The file of each build.
 * @property {string | null} notOnCpu Why WebNN is passed over, unless it is asked for.
 * @property {string | null} trial The name of its graph, if "auto" may try it on a GPU.
 * @property {{ file: number } | null} python
 *
 * @typedef {Tensor & { isPixels?: boolean }} Given
 * @typedef {{ backend: Exported["backend"], threads: number, runner?: Runner, lacks: (string | null)[], close(): void,
 *   reset(): unknown, run(entry: number, inputs: Given[]): Promise<Tensor[]> }} Way
 */

const MOST_THREADS = 8;

/** Opens the ways to run a model, each of which fetches only what it needs. */
export class Ways {
  /** @type {Map<number, Promise<Uint8Array>>} */
  #downloads = new Map();
  #progress = { loaded: 0, total: 0 };

  /**
   * @param {Manifest} manifest
   * @param {File[]} files
   * @param {Options} options
   * @param {AbortSignal} signal
   */
  constructor(manifest, files, options, signal) {
    this.manifest = manifest;
    this.files = files;
    this.options = options;
    this.signal = signal;
  }

  /** @param {number} number */
  fetch(number) {
    const [{ url, ...known }, progress] = [this.files[number], this.#progress];
    if (!this.#downloads.has(number)) {
      progress.total += known.size;
      const onBytes = (/** @type {number} */ count) => {
        progress.loaded += count;
        this.options.onProgress?.({ ...progress });
      };
      const bytes = download(url, { ...known, signal: this.signal, onBytes });
      this.#downloads.set(
        number,
        bytes.catch((error) => Promise.reject(Object.assign(error, { isFinal: true }))),
      );
    }
    return /** @type {Promise<Uint8Array>} */ (this.#downloads.get(number));
  }

  /** Let go of the files. */
  settle() {
    this.#downloads.clear();
  }

  /**
   * @param {string} name Of a route.
   * @returns {Promise<Way>}
   */
  async route(name) {
    const { reason, lacks, engines: used, plan, files } = this.manifest.routes[name];
    if (reason) throw new Error(reason);
    /** @type {Record<string, any>} */
    const engines = {};
    /** @type {Runner | undefined} */
    let runner;
    const close = () => {
      runner?.close();
      for (const context of new Set([engines.webnn, engines.exact, engines.webgpu])) context?.close();
    };
    try {
      if (used.includes("webnn")) Object.assign(engines, await this.#contexts(name));
      if (used.includes("webgpu")) engines.webgpu = await (await import("./engines/webgpu.js")).openEngine();
      const [kernels, json, ...contents] = await Promise.all([
        used.includes("wasm") ? this.#kernels() : { threads: 1 },
        ...[plan, ...files].map((file) => this.fetch(file)),
      ]);
      const route = JSON.parse(new TextDecoder().decode(json));
      runner = new Runner(route, { ...engines, ...kernels }, this.signal);
      await runner.load(Object.fromEntries(files.map((file, i) => [file, contents[i]])), kernels.threads);
      const run = this.#run.bind(this, runner);
      const reset = runner.reset.bind(runner);
      return {
        backend: name === "wasm" || name === "webgpu" ? name : "webnn",
        threads: kernels.threads,
        runner,
        lacks,
        close,
        reset,
        run,
      };
    } catch (error) {
      close();
      throw error;
    }
  }

  /**
   * The kernels' route, which gives way to WebGPU's if that proves faster here.
   *
   * @returns {Promise<Way>}
   */
  async onTrial() {
    const { manifest, files, signal } = this;
    const script = import("./on_trial.js").catch(() => null); // the kernels do without it
    const [kernels, found] = [await this.route("wasm"), await script];
    // The page was told that the loading has ended, so it hears nothing of the GPU's files.
    const openGpu = () => new Ways(manifest, files, {}, signal).route("webgpu");
    return found ? new found.OnTrial(kernels, openGpu, String(manifest.trial)) : kernels;
  }

  /** @type {(runner: Runner, entry: number, inputs: Given[]) => Promise<Tensor[]>} */
  async #run(runner, entry, given) {
    const { inputs, outputs } = this.manifest.entries[entry];
    const arrays = [];
    for (const [i, { data, isPixels }] of given.entries()) {
      arrays.push(isPixels ? (await runner.run(Number(inputs[i].picture?.entry), [data]))[0] : data);
    }
    const results = await runner.run(entry, arrays);
    return outputs.map(({ dataType, shape }, i) => ({
      data: converted(results[i], dataType),
      shape: [...shape],
    }));
  }

  /** @param {string} route The one for LiteRT is of no use where the browser has another library. */
  async #contexts(route) {
    if (!globalThis.navigator?.ml) throw new Error("this browser has no WebNN (navigator.ml is missing)");
    const [{ openEngine }, { device = "cpu" }] = [await import("./engines/webnn.js"), this.options];
    const webnn = await openEngine(this.options.device);
    try {
      const isLiteRt = JSON.parse(webnn.limits()).preferredInputLayout === "nhwc";
      if (route === "webnn" && !isLiteRt) throw Object.assign(new Error(), { isQuiet: true });
      return { webnn, exact: device === "cpu" ? webnn : await openEngine() };
    } catch (error) {
      webnn.close();
      throw error;
    }
  }

  async #kernels() {
    const { coresFor, hasRelaxedSimd, openEngine, openMemory } = await import("./engines/wasm.js");
    const memory = openMemory();
    const cores = coresFor(memory);
    const build = `${hasRelaxedSimd() ? "relaxed" : "plain"}${cores ? "-threads" : ""}`;
    const wasm = openEngine([await this.fetch(this.manifest.kernels[build])], memory);
    if (!wasm) throw new Error("this browser has no WebAssembly SIMD");
    return { wasm, threads: this.#threads(cores) };
  }

  /** @param {number} cores Those that can share a memory. */
  #threads(cores) {
    return cores ? (this.options.threads ?? Math.min(cores, MOST_THREADS)) : 1;
  }

  /**
   * @param {() => Promise<typeof import("./client.js")>} client
   * @param {string[]} backends
   * @returns {Promise<Way>}
   */
  async python(client, backends) {
    const { entries, python: model } = this.manifest;
    const [{ PythonWorker }, file] = await Promise.all([client(), this.fetch(Number(model?.file))]);
    this.signal.throwIfAborted();
    const worker = new PythonWorker("data:,from litewebnn.export.in_worker import *");
    const close = () => worker.close();
    this.signal.addEventListener("abort", close);
    const { device, threads } = this.options;
    const listed = backends.map((name) => (name === "wasm" ? "numpy" : name));
    const backend = backends.includes("webnn") && !backends.includes("webgpu") ? "auto" : listed;
    const settings = { backend, device, threads };
    const count = await worker
      .call("start", JSON.stringify({ entries, ...model, settings }), file)
      .catch((error) => {
        close();
        throw error;
      });
    /** @type {Way["run"]} */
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
      close,
      reset: () => worker.call("reset"),
      run,
    };
  }
}

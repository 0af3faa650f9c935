// Opens an export's executors, each of which fetches only the files that it needs.

import { converted } from "../arrays.js";
import { download } from "../downloads.js";
import { coresFor, hasRelaxedSimd, openEngine, openMemory } from "../engines/wasm.js";
import { OnTrial } from "./on_trial.js";
import { startPython } from "./python.js";
import { LoadedRoute } from "./route.js";
import { share } from "./sharing.js";

/**
 * @import { Options, Tensor } from "../exported.js"
 * @import { Attempt, Executor, File, Given, Manifest } from "./formats.js"
 */

const MOST_THREADS = 8;
/** The cache's copy of a large file takes a while, so it waits for about as long as a first result may take. */
const MS_TO_FIRST_RESULT = 1000;

export class Executors {
  /** @type {Map<number, Promise<Uint8Array>>} */
  #downloads = new Map();
  #progress = { loaded: 0, total: 0 };
  #files;
  #options;
  #client;
  #host;

  /**
   * @param {Manifest} manifest
   * @param {File[]} files
   * @param {Options} options
   * @param {AbortSignal} signal
   * @param {() => Promise<typeof import("../client.js")>} [client] If the export has Python.
   * @param {import("./host.js").Host} [host] If the model calls one.
   */
  constructor(manifest, files, options, signal, client, host) {
    this.manifest = manifest;
    this.#files = files;
    this.#options = options;
    this.signal = signal;
    this.#client = client;
    this.#host = host;
  }

  /** Python stands in for the kernels, so it is used only where they may be. */
  get mayUsePython() {
    const { backend = "auto" } = this.#options;
    return Boolean(this.#client) && (backend === "auto" || [backend].flat().includes("wasm"));
  }

  async python() {
    const file = this.#fetch(Number(this.manifest.python?.file));
    const [client, model] = await Promise.all([this.#client?.(), file]);
    return startPython(/** @type {any} */ (client), this.manifest, model, this.#options, this.signal);
  }

  /**
   * The executor of a route that can run `entry`. It is null if the attempt is meant for another kind of browser.
   *
   * @param {Attempt} attempt
   * @param {number} entry
   * @returns {Promise<Executor | null>}
   */
  async attempt({ route, reason, layout, trial }, entry) {
    const objection = reason ?? this.manifest.routes[route].lacks?.[entry];
    if (objection) throw new Error(objection);
    if (!trial || !globalThis.navigator?.gpu) return this.#route(route, layout);
    const first = await this.#route(route, layout);
    // The page was told that the loading has ended, so it hears nothing of the rival's files.
    const quiet = new Executors(this.manifest, this.#files, {}, this.signal);
    const openRival = () =>
      /** @type {Promise<Executor>} */ (quiet.#route(trial.route).finally(() => quiet.dropFiles()));
    return first && new OnTrial(first, openRival, trial.name);
  }

  dropFiles() {
    this.#downloads.clear();
  }

  /** @param {number} number */
  #fetch(number) {
    if (!this.#downloads.has(number)) this.#downloads.set(number, this.#download(number, this.signal));
    return /** @type {Promise<Uint8Array>} */ (this.#downloads.get(number));
  }

  /** @type {(number: number, signal: AbortSignal) => Promise<Uint8Array>} */
  #download(number, signal) {
    const [{ url, ...known }, progress] = [this.#files[number], this.#progress];
    progress.total += known.size;
    const onBytes = (/** @type {number} */ count) => {
      progress.loaded += count;
      if (!this.signal.aborted) this.#options.onProgress?.({ ...progress });
    };
    return download(url, { ...known, signal, onBytes, keepAfterMs: MS_TO_FIRST_RESULT }).catch((error) =>
      Promise.reject(signal.aborted ? error : Object.assign(error, { isFinal: true })),
    );
  }

  /**
   * @param {string} name
   * @param {string} [layout] The one that WebNN must prefer.
   * @returns {Promise<Executor | null>}
   */
  async #route(name, layout) {
    const { reason, backend, lacks, engines: used, plan, files } = this.manifest.routes[name];
    if (reason) throw new Error(reason);
    /** @type {Record<string, any>} */
    const engines = { host: this.#host };
    /** @type {LoadedRoute | undefined} */
    let route;
    /** @type {{ opening: Promise<{ engine: unknown, cores: number }>, release(): void } | undefined} */
    let kernels;
    const close = () => {
      route?.close();
      kernels?.release();
      for (const context of new Set([engines.webnn, engines.exact, engines.webgpu])) context?.close();
    };
    try {
      if (used.includes("webnn")) await this.#openWebnn(engines);
      if (layout && JSON.parse(engines.webnn.limits()).preferredInputLayout !== layout) {
        close();
        return null;
      }
      if (used.includes("webgpu")) engines.webgpu = await (await import("../engines/webgpu.js")).openEngine();
      if (used.includes("wasm")) {
        const name = `kernels ${this.manifest.kernels.version}`;
        kernels = share(name, (unused) => this.#openKernels(unused), this.signal);
      }
      const [opened, json, ...contents] = await Promise.all([
        kernels?.opening,
        ...[plan, ...files].map((file) => this.#fetch(file)),
      ]);
      const threads = opened?.cores ? (this.#options.threads ?? Math.min(opened.cores, MOST_THREADS)) : 1;
      engines.wasm = opened?.engine;
      route = new LoadedRoute(JSON.parse(new TextDecoder().decode(json)), engines, this.signal);
      await route.load(Object.fromEntries(files.map((file, i) => [file, contents[i]])), threads);
      return {
        backend,
        threads,
        lacks,
        close,
        run: runEntry.bind(null, this.manifest, route),
        asCallee: route.asCallee.bind(route),
        reset: route.writeState.bind(route, new Map()),
        readState: route.readState.bind(route),
        writeState: route.writeState.bind(route),
      };
    } catch (error) {
      close();
      throw error;
    }
  }

  /** @param {Record<string, any>} engines It gets the contexts. */
  async #openWebnn(engines) {
    if (!globalThis.navigator?.ml) throw new Error("this browser has no WebNN (navigator.ml is missing)");
    const [webnn, { device }] = [await import("../engines/webnn.js"), this.#options];
    engines.webnn = await webnn.openEngine(device);
    engines.exact = (device ?? "cpu") === "cpu" ? engines.webnn : await webnn.openEngine();
  }

  /**
   * The one engine of the kernels that a page's exports share, with its memory and its pool of threads.
   *
   * @param {AbortSignal} unused
   */
  async #openKernels(unused) {
    const memory = openMemory();
    const cores = coresFor(memory);
    const build = `${hasRelaxedSimd() ? "relaxed" : "plain"}${cores ? "-threads" : ""}`;
    const engine = openEngine([await this.#download(this.manifest.kernels.builds[build], unused)], memory);
    if (!engine) throw new Error("this browser has no WebAssembly SIMD");
    return { engine, cores };
  }
}

/** @type {(manifest: Manifest, route: LoadedRoute, entry: number, inputs: Given[]) => Promise<Tensor[]>} */
async function runEntry(manifest, route, entry, given) {
  const { inputs, outputs } = manifest.entries[entry];
  const arrays = [];
  for (const [i, { data, isPixels }] of given.entries()) {
    arrays.push(isPixels ? (await route.run(Number(inputs[i].picture?.entry), [data]))[0] : data);
  }
  const results = await route.run(entry, arrays);
  return outputs.map(({ dataType, shape }, i) => ({
    data: converted(results[i], dataType),
    shape: [...shape],
  }));
}

// The page's side of a Python script that runs in a worker. `client.d.ts` describes it.

/** @import { Options } from "./client.js" */

export class PythonWorker extends EventTarget {
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  /** @type {Map<number, { resolve(value: any): void, reject(error: Error): void }>} */
  #pending = new Map();
  #nextId = 0;
  /** @type {Error | undefined} */
  #ended;

  /**
   * @param {string | URL} script
   * @param {Options} [options]
   */
  static async start(script, options) {
    const worker = new PythonWorker(script, options);
    await worker.ready;
    return worker;
  }

  /**
   * @param {string | URL} script
   * @param {Options} options
   */
  constructor(script, { files = [] } = {}) {
    super();
    this.#worker.onerror = (event) => {
      event.preventDefault(); // the callers are told
      this.#end(event.message ? `Python crashed: ${event.message}` : "the Python worker couldn't start");
    };
    this.#worker.onmessage = ({ data: { id, event, value, error, fatal } }) => {
      if (event !== undefined) this.dispatchEvent(new CustomEvent(event, { detail: value }));
      if (fatal) this.#end(error);
      const caller = this.#pending.get(id);
      this.#pending.delete(id);
      if (error === undefined) caller?.resolve(value);
      else caller?.reject(new Error(error));
    };
    const absolute = (/** @type {string | URL} */ url) => new URL(url, location.href).href;
    /** @type {Promise<void>} */
    this.ready = this.#ask({ script: absolute(script), files: files.map(absolute) });
    this.ready.catch((error) => this.#end(error.message));
  }

  /**
   * @param {string} name
   * @param {...unknown} args
   */
  async call(name, ...args) {
    const sent = args.map(snapshot);
    const frames = /** @type {VideoFrame[]} */ (sent.filter((arg, i) => !Object.is(arg, args[i])));
    try {
      return await this.#ask({ name, args: sent }, frames);
    } finally {
      for (const frame of frames) frame.close();
    }
  }

  close() {
    this.#end("the Python worker is closed");
  }

  /**
   * @param {object} request
   * @param {Transferable[]} [transfer]
   * @returns {Promise<any>}
   */
  #ask(request, transfer = []) {
    return new Promise((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      const id = this.#nextId++;
      this.#worker.postMessage({ id, ...request }, transfer);
      this.#pending.set(id, { resolve, reject });
    });
  }

  /** @param {string} why */
  #end(why) {
    this.#worker.terminate();
    this.#ended ??= new Error(why);
    for (const caller of this.#pending.values()) caller.reject(this.#ended);
    this.#pending.clear();
  }
}

/**
 * An element can't go to a worker, but a frame of what it shows can.
 *
 * @param {any} arg
 */
function snapshot(arg) {
  const kind = arg?.constructor?.name;
  if (!/^(HTML(Video|Canvas|Image)Element|OffscreenCanvas)$/.test(kind)) return arg;
  const timestamp = Math.round((arg.currentTime ?? 0) * 1e6);
  return new VideoFrame(kind === "HTMLImageElement" ? drawn(arg) : arg, { timestamp });
}

/**
 * In WebKit, a frame that is made straight from an image loses its rotation or crashes the tab.
 *
 * @param {HTMLImageElement} image
 */
function drawn(image) {
  const { naturalWidth: width, naturalHeight: height } = image;
  if (!image.complete || !width || !height) throw new Error("the image hasn't loaded: await its decode()");
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d")?.drawImage(image, 0, 0, width, height);
  return canvas;
}

const tag = /** @type {HTMLElement | null} */ (globalThis.document?.querySelector("script[data-python]"));
if (tag) {
  const files = tag.dataset.files?.split(/\s+/).filter(Boolean);
  Object.assign(globalThis, { python: new PythonWorker(String(tag.dataset.python), { files }) });
}

// The page's side of a Python script that runs in a worker. `client.d.ts` describes it.

import { runtimeFiles } from "./runtime_files.js";
import { decodeSound } from "./sounds.js";

/** @import { Options, Source } from "./client.js" */

/**
 * A worker's script must be of the page's origin, but may import one that isn't.
 * This hides the browser's class because bundlers know a worker by the words that start it.
 */
class Worker extends (globalThis.Worker ?? Object) {
  /**
   * @param {URL} url
   * @param {WorkerOptions} options
   */
  constructor(url, options) {
    const script = new Blob([`import ${JSON.stringify(url)};`], { type: "text/javascript" });
    super(url.origin === origin ? url : URL.createObjectURL(script), options);
  }
}

/** @type {(source: Source) => Source} */
const absolute = (source) =>
  typeof source === "object" && "url" in source
    ? { ...source, url: String(absolute(source.url)) }
    : new URL(source, location.href).href;

export class PythonWorker extends EventTarget {
  #worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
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
    this.#worker.onmessage = ({ data: { id, event, value, error, fatal, sound }, ports }) => {
      if (sound) return decodeForWorker(sound, ports[0]);
      if (event !== undefined) this.dispatchEvent(new CustomEvent(event, { detail: value }));
      if (fatal) this.#end(error);
      const caller = this.#pending.get(id);
      this.#pending.delete(id);
      if (error === undefined) caller?.resolve(value);
      else caller?.reject(new Error(error));
    };
    const sources = Array.isArray(files)
      ? files.map(absolute)
      : Object.fromEntries(Object.entries(files).map(([name, file]) => [name, absolute(file)]));
    const start = { script: absolute(script), files: sources, runtime: runtimeFiles(), home: location.href };
    /** @type {Promise<void>} */
    this.ready = this.#ask({ start });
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
 * Decode a sound file for the worker, which has no audio context. The reply is its channels, or an error's message.
 *
 * @param {{ file: ArrayBuffer, rate: number }} request
 * @param {MessagePort} reply
 */
async function decodeForWorker({ file, rate }, reply) {
  try {
    const channels = (await decodeSound(file, rate)).map((channel) => channel.slice()); // copies can be transferred
    reply.postMessage({ channels }, { transfer: channels.map(({ buffer }) => buffer) });
  } catch (error) {
    reply.postMessage({ error: error instanceof Error ? error.message : String(error) });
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

// The page's side of an export that runs in a worker: objects that stand for those which `serving.js` has there.

import { download } from "../downloads.js";
import { isPicture, newCanvas, sizeOf } from "../pictures.js";
import { decodeSound } from "../sounds.js";
import { Channel, mapped, sendable } from "./channel.js";
import { WORKER_NAME } from "./serving.js";
import { share } from "./sharing.js";

/**
 * @import { Options } from "../exported.js"
 * @import { File, Loader, Package } from "./formats.js"
 * @import { Outline } from "./serving.js"
 */

/** The methods that give an object at once, so that its own methods must be known before the worker answers. */
const MAKERS = new Map([
  ["tracker", ["run"]],
  ["stream", ["next", "return", "cancel"]],
]);

/** Chromium never ends a worker, nor frees its memory, if it is terminated while a worker of its own is ending. */
const MS_FOR_THREADS_TO_END = 1000;

/**
 * Start a worker on the script in `file`. It takes a blob, which neither a bundler nor another origin can get wrong.
 *
 * @type {(file: File, unused: AbortSignal) => Promise<{ worker: Worker, channel: Channel }>}
 */
async function startWorker({ url, ...known }, unused) {
  const script = await download(url, { ...known, signal: unused });
  unused.throwIfAborted();
  const blob = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  const worker = new Worker(blob, { type: "module", name: WORKER_NAME });
  const channel = new Channel(worker, { decodeSound });
  worker.addEventListener("error", (event) => channel.end(failureOf(event)));
  unused.addEventListener("abort", () => setTimeout(() => worker.terminate(), MS_FOR_THREADS_TO_END));
  await channel.call("start").finally(() => URL.revokeObjectURL(blob));
  return { worker, channel };
}

/** @param {ErrorEvent} event */
function failureOf(event) {
  event.preventDefault(); // the callers are told
  const policy = "couldn't start: a content security policy must allow it by `worker-src blob:`";
  return new Error(`the model's worker ${event.message ? `crashed: ${event.message}` : policy}`);
}

/**
 * An element can't go to a worker, but a frame or a bitmap of what it shows can.
 *
 * @type {(picture: any, transfer: Transferable[]) => unknown}
 */
function snapshot(picture, transfer) {
  const [width, height] = sizeOf(picture);
  if (!width || !height)
    throw new RangeError("the picture has no pixels: it is closed, or hasn't loaded yet");
  if (!/Element$|Canvas$/.test(picture[Symbol.toStringTag])) return picture;
  if ("videoWidth" in picture && globalThis.VideoFrame)
    transfer.push(new VideoFrame(picture, { timestamp: 0 }));
  else {
    const context = newCanvas(width, height);
    context.drawImage(picture, 0, 0, width, height);
    transfer.push(context.canvas.transferToImageBitmap());
  }
  return transfer.at(-1);
}

class Remote {
  #channel;
  #release;
  /** @type {Record<string, any>} What the page gets. */
  #root = {};
  /** @type {WeakMap<AbortSignal, number>} */
  #signals = new WeakMap();
  #lastNumber = 0;
  /** @type {Map<number, Function[]>} The functions among the arguments of each call that is under way. */
  callbacks = new Map();
  #dropped = new FinalizationRegistry((number) => this.#channel.tell("drop", number));

  /**
   * @param {Channel} channel
   * @param {() => void} release Called once, as it ends.
   */
  constructor(channel, release) {
    this.#channel = channel;
    this.#release = release;
  }

  /** @param {unknown} request What `serving.js` needs to open the export. */
  async open(request, /** @type {Options} */ options) {
    const outline = await this.#channel.call("open", [request, this.#packed(options, [])]);
    const abort = () => this.end(new Error("the model is closed"));
    /** @type {Promise<void> | undefined} */
    let closing;
    const close = () => (closing ??= this.#call(0, this.#root, ["close"], []).then(abort, abort));
    return Object.assign(this.#root, this.#standIn(outline, []), { close, abort });
  }

  /** @param {Error} error */
  end(error) {
    this.#channel.tell("abort");
    this.#channel.end(error);
    this.#release();
    this.#release = () => {};
  }

  /** @type {(outline: Outline, path: string[]) => any} */
  #standIn({ values, methods, parts }, path) {
    /** @type {Record<string, unknown>} */
    const object = { ...values };
    for (const [name, part] of Object.entries(parts)) object[name] = this.#standIn(part, [...path, name]);
    for (const name of methods) {
      object[name] = (/** @type {unknown[]} */ ...args) =>
        MAKERS.has(name) ? this.#make(name, args) : this.#call(0, object, [...path, name], args);
    }
    return object;
  }

  /** @type {(maker: string, args: unknown[]) => object} */
  #make(maker, args) {
    /** @type {Record<string | symbol, unknown>} */
    const made = {};
    const number = ++this.#lastNumber;
    this.#channel.call("make", [number, maker, this.#packed(args, [])]).then(
      (values) => Object.assign(made, values),
      () => {}, // its methods reject with this error
    );
    for (const name of MAKERS.get(maker) ?? [])
      made[name] = (/** @type {unknown[]} */ ...given) => this.#call(number, made, [name], given);
    if (made.next) made[Symbol.asyncIterator] = () => made;
    this.#dropped.register(made, number);
    return made;
  }

  /** @type {(number: number, object: object, path: string[], args: unknown[]) => Promise<any>} */
  async #call(number, object, path, args) {
    /** @type {any[]} */
    const frames = [];
    const [id, callbacks] = [++this.#lastNumber, /** @type {Function[]} */ ([])];
    this.callbacks.set(id, callbacks);
    try {
      const reply = await this.#channel.call(
        "call",
        [number, path, this.#packed(args, frames, callbacks), id],
        frames,
      );
      Object.assign(this.#root, this.#standIn(reply.facts, []));
      Object.assign(object, reply.values);
      return reply.result;
    } finally {
      this.callbacks.delete(id);
      for (const frame of frames) frame.close(); // in case it wasn't sent
    }
  }

  /** @type {(value: unknown, transfer: Transferable[], callbacks?: Function[]) => unknown} */
  #packed(value, transfer, callbacks = []) {
    return mapped(value, (item) => {
      if (item instanceof AbortSignal) return { $signal: this.#numberOf(item) };
      if (isPicture(item)) return snapshot(item, transfer);
      if (typeof item === "function") return { $function: callbacks.push(item) - 1 };
      if (!item?.getChannelData) return item;
      const channels = Array.from({ length: item.numberOfChannels }, (_, i) => item.getChannelData(i));
      return { $channels: channels, sampleRate: item.sampleRate };
    });
  }

  /** @param {AbortSignal} signal */
  #numberOf(signal) {
    if (!this.#signals.has(signal)) {
      const number = ++this.#lastNumber;
      const cancel = () => this.#channel.tell("cancel", number, sendable(signal.reason));
      this.#signals.set(signal, number);
      this.#dropped.register(signal, number);
      if (signal.aborted) cancel();
      signal.addEventListener("abort", cancel);
    }
    return this.#signals.get(signal);
  }
}

/**
 * Open an export in a worker. Exports that have the same script share one.
 *
 * @type {(exported: Package, loader: Loader, manifest: object, options: Options) => Promise<any>}
 */
export async function openInWorker({ files, client, workerFile }, loader, manifest, options) {
  if (!globalThis.Worker) throw new TypeError("worker: true takes Web Workers, which only a browser has");
  const [script, { onProgress, ...settings }] = [files[workerFile], options];
  const shared = share(`worker ${script.sha256}`, (unused) => startWorker(script, unused), options.signal);
  const { worker, channel } = await shared.opening.catch((error) => {
    shared.release();
    throw error;
  });

  /** @type {import("../client.js").PythonWorker | undefined} */
  let python;
  const { port1, port2 } = new MessageChannel();
  const functions = {
    onProgress: (/** @type {any} */ progress) => void onProgress?.(progress),
    /** @type {(id: number, place: number, args: unknown[]) => void} */
    callBack: (id, place, args) => void remote.callbacks.get(id)?.[place](...args),
    embedded: (/** @type {number} */ number) => Object(files[number]).url(),
    async callPython(/** @type {string} */ source, /** @type {[string]} */ call) {
      const { PythonWorker } = await Object(client)();
      python ??= new PythonWorker(source);
      return python?.call(...call);
    },
    closePython() {
      python?.close();
      python = undefined;
    },
  };
  const onError = (/** @type {ErrorEvent} */ event) => remote.end(failureOf(event));
  const remote = new Remote(new Channel(port1, functions), () => {
    worker.removeEventListener("error", onError);
    functions.closePython();
    shared.release();
  });
  worker.addEventListener("error", onError);
  channel.call("connect", [port2], [port2]).catch(() => {});
  const listed = files.map(({ url, ...known }) => ({ ...known, url: url instanceof URL ? url.href : null }));
  try {
    const opened = await remote.open(
      { loader, manifest, files: listed, hasPython: Boolean(client) },
      settings,
    );
    if (options.signal?.aborted) opened.abort(); // the worker had finished before it heard of that
    options.signal?.throwIfAborted();
    return opened;
  } catch (error) {
    remote.end(new Error("the model is closed"));
    options.signal?.throwIfAborted();
    throw error;
  }
}

// The worker's side of an export that `remote.js` has opened there.

import { Channel, isPlain, mapped } from "./channel.js";

/**
 * @import { Loader, Opener } from "./formats.js"
 * @typedef {{ values: Record<string, unknown>, methods: string[], parts: Record<string, Outline> }} Outline
 *   An object's fields, the names of its methods, and the objects in it that have methods of their own.
 */

export const WORKER_NAME = "litewebnn export";

/** The descriptors of an object's properties, with those of its class. */
const propertiesOf = (/** @type {object} */ object) =>
  Object.entries({
    ...(isPlain(object) ? {} : Object.getOwnPropertyDescriptors(Object.getPrototypeOf(object))),
    ...Object.getOwnPropertyDescriptors(object),
  }).filter(([name]) => name !== "constructor");

/** @type {(value: any) => boolean} */
function hasMethods(value) {
  if (!value || typeof value !== "object") return typeof value === "function";
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return false;
  return propertiesOf(value).some(([name]) => hasMethods(value[name]));
}

/**
 * @param {any} object
 * @param {boolean} onlyGetters For an object in which nothing else changes.
 */
function outlineOf(object, onlyGetters = false) {
  /** @type {Outline} */
  const outline = { values: {}, methods: [], parts: {} };
  for (const [name] of propertiesOf(object).filter(([, { get }]) => get || !onlyGetters)) {
    const value = object[name];
    if (typeof value === "function") outline.methods.push(name);
    else if (hasMethods(value)) outline.parts[name] = outlineOf(value);
    else outline.values[name] = value;
  }
  return outline;
}

/**
 * Serve one model or task.
 *
 * @param {MessagePort} port
 * @param {Record<Loader, Opener>} openers
 */
function serveOne(port, openers) {
  /** @type {any} */
  let root;
  /** @type {Map<number, any>} What stands for the page's signals, and what its calls have made or thrown. */
  const held = new Map();
  /** @type {(number: number) => AbortController} */
  const controller = (number) => held.get(number) ?? held.set(number, new AbortController()).get(number);

  /** @type {(value: unknown, frames?: { close(): void }[], id?: number) => any} `id` is that of the page's call. */
  const unpacked = (value, frames, id) =>
    mapped(value, (item) => {
      if (/^(VideoFrame|ImageBitmap)$/.test(item?.[Symbol.toStringTag])) frames?.push(item);
      if (item?.$signal) return controller(item.$signal).signal;
      if (item?.$function !== undefined)
        return (/** @type {unknown[]} */ ...args) => page.tell("callBack", id, item.$function, args);
      if (!item?.$channels) return item;
      const { $channels: channels, sampleRate } = item;
      return { sampleRate, numberOfChannels: channels.length, getChannelData: channels.at.bind(channels) };
    });

  /** Only the page knows where Python's files are, so it starts Python for us. */
  class PythonWorker {
    constructor(/** @type {string} */ source) {
      this.call = (/** @type {unknown[]} */ ...call) => page.call("callPython", [source, call]);
      this.close = () => page.tell("closePython");
    }
  }

  const page = new Channel(port, {
    async open({ loader, manifest, files, hasPython }, options) {
      for (const [i, file] of files.entries()) file.url ??= () => page.call("embedded", [i]);
      const onProgress = (/** @type {unknown} */ progress) => page.tell("onProgress", progress);
      const client = hasPython ? async () => ({ PythonWorker }) : undefined;
      const open = openers[/** @type {Loader} */ (loader)];
      root = await open(manifest, files, { ...unpacked(options), onProgress }, client);
      return outlineOf(root);
    },
    make(number, maker, args) {
      try {
        held.set(number, { made: root[maker](...unpacked(args)) });
        return outlineOf(held.get(number).made).values;
      } catch (error) {
        held.set(number, { error });
      }
    },
    async call(number, path, args, id) {
      /** @type {{ close(): void }[]} They hold memory that no garbage collector hurries to free. */
      const frames = [];
      try {
        const [given, { made = root, error }] = [unpacked(args, frames, id), held.get(number) ?? {}];
        if (error) throw error;
        const object = path
          .slice(0, -1)
          .reduce((/** @type {any} */ outer, /** @type {string} */ name) => outer[name], made);
        const result = await object[path.at(-1)](...given);
        return { result, facts: outlineOf(root, true), values: number && outlineOf(made).values };
      } finally {
        for (const frame of frames) frame.close();
      }
    },
    cancel: (number, reason) => controller(number).abort(reason),
    drop: (number) => held.delete(number),
    abort() {
      root?.abort();
      port.close();
    },
  });
}

/** @param {Record<Loader, Opener>} openers */
export function serve(openers) {
  const page = new Channel(/** @type {any} */ (globalThis), {
    start() {},
    connect: (port) => serveOne(port, openers),
  });
  Object.assign(globalThis, {
    decodeSoundOnPage: (/** @type {[]} */ ...args) => page.call("decodeSound", args),
  });
}

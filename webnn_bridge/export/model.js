// An exported model as its page sees it. Its runs take turns, on whichever executor `Failover` has reached.

import { Executors } from "./executors.js";
import { Failover } from "./failover.js";
import { inOrder } from "./inputs.js";

/**
 * @import { Data, Exported, Options, Signature } from "../exported.js"
 * @import { File, Manifest } from "./formats.js"
 */

/**
 * What to try for these options, in order.
 *
 * @param {Manifest["orders"]} orders
 * @param {Options} options
 */
function attemptsFor({ auto, named }, { backend = "auto", device, threads = 1 }) {
  if (!Number.isInteger(threads) || threads < 1 || threads > 32)
    throw new RangeError(`threads must be from 1 to 32, not ${threads}`);
  if (device !== undefined && !Object.hasOwn(auto, device))
    throw new TypeError(`device must be "cpu", "gpu" or "npu", not ${JSON.stringify(device)}`);
  if (backend === "auto") return auto[device ?? "any"];
  const names = [backend].flat();
  if (!names.length || names.some((name) => !Object.hasOwn(named, name))) {
    throw new TypeError(
      `backend must be "auto", "webnn", "webgpu", "wasm" or a list of those three, not ${JSON.stringify(backend)}`,
    );
  }
  return names.flatMap((name) => named[name]);
}

/** The method of an entry that a task calls: it neither checks nor copies its arrays, and gives its tensors in order. */
export const RUN_AS_GIVEN = Symbol("run as given");
/** The method of a model that gives the one plan which is a whole run of it, if there is one. */
export const AS_CALLEE = Symbol("as a callee");

/** Runs jobs one at a time, in the order that they come. */
export class Queue {
  isOpen = true;
  /** @type {Promise<unknown>} It settles once the jobs so far have ended. */
  idle = Promise.resolve();

  /** @param {AbortSignal} signal It fails the jobs that haven't begun. */
  constructor(signal) {
    this.signal = signal;
  }

  /** @type {<T>(job: () => Promise<T>) => Promise<T>} */
  async add(job) {
    if (!this.isOpen) throw new Error("the model is closed");
    const result = this.idle.then(() => this.signal.throwIfAborted()).then(job);
    this.idle = Promise.allSettled([result]).then(() => {});
    return result;
  }
}

/**
 * @param {Manifest} manifest
 * @param {File[]} files
 * @param {Options} options
 * @param {() => Promise<typeof import("../client.js")>} [client] If the export has Python.
 * @param {import("./host.js").Host} [host] If the model calls one.
 * @returns {Promise<Exported & Signature>}
 */
export async function open(manifest, files, options = {}, client = undefined, host = undefined) {
  const stop = new AbortController();
  const executors = new Executors(manifest, files, options, stop.signal, client, host);
  const [failover, queue] = [
    new Failover(executors, attemptsFor(manifest.orders, options)),
    new Queue(stop.signal),
  ];

  const cancel = () => stop.abort(options.signal?.reason);
  options.signal?.throwIfAborted();
  options.signal?.addEventListener("abort", cancel);
  await failover.start().finally(() => options.signal?.removeEventListener("abort", cancel));

  const signatures = manifest.entries.map(({ inputs, outputs }, entry) => ({
    inputs,
    outputs,
    async run(/** @type {unknown} */ given = []) {
      const copies = inOrder(inputs, given);
      const results = await queue.add(() => failover.run(entry, copies));
      return Object.fromEntries(outputs.map(({ name }, i) => [name, results[i]]));
    },
    [RUN_AS_GIVEN](/** @type {Data[]} */ arrays) {
      const given = arrays.map((data, i) => ({ data, shape: inputs[i].shape }));
      return queue.add(() => failover.run(entry, given));
    },
  }));
  const reason = () => [...failover.reasons].join("; ") || null;
  const abort = () => {
    queue.isOpen = false;
    stop.abort(new Error("the model is closed"));
    failover.close();
  };
  return {
    ...signatures[0],
    ...{ [AS_CALLEE]: () => failover.asCallee() },
    signatures: Object.fromEntries(
      manifest.entries.flatMap(({ name }, i) => (name === null ? [] : [[name, signatures[i]]])),
    ),
    get backend() {
      return failover.facts.backend;
    },
    get threads() {
      return failover.facts.threads;
    },
    get reason() {
      return reason();
    },
    get pythonReason() {
      return failover.facts.backend === "python" ? reason() : null;
    },
    reset: () => queue.add(() => failover.reset()),
    close() {
      queue.isOpen = false;
      return queue.idle.then(abort);
    },
    abort,
  };
}

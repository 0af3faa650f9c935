// The thread pool: workers that share the kernels' steps. `kernels/threads.h` is all that they do.

/**
 * @import { openHeap } from "./heap.js"
 */

const STACK_BYTES = 1 << 16;
const MS_TO_START = 2000;

/** A worker's whole script. */
function work() {
  self.onmessage = ({ data: { module, memory, stack, thread, generation } }) => {
    const imports = /** @type {any} */ ({ Math, env: { memory } });
    const exports = /** @type {any} */ (new WebAssembly.Instance(module, imports).exports);
    exports.__stack_pointer.value = stack;
    self.postMessage("serving");
    try {
      exports.serve(thread, generation);
    } catch {
      exports.fail();
    }
    self.close();
  };
}

class ThreadPool {
  #kernels;
  #generation = 0;
  /** @type {(Worker | undefined)[]} */
  #workers = [];
  /** @type {number[]} */
  #stacks = [];
  /** @type {Map<Promise<unknown>, (value?: unknown) => void>} The starts that are awaited, and what ends each wait. */
  #starts = new Map();

  /** @param {Kernels} kernels */
  constructor(kernels) {
    this.#kernels = kernels;
  }

  /** @param {number} threads How many there should be, counting the calling thread. */
  spawn(threads) {
    while (this.#workers.length < threads - 1) this.#workers.push(this.#start(this.#workers.length));
  }

  stop() {
    if (!this.#workers.length) return;
    this.#generation = this.#kernels.exports.stop();
    for (const worker of this.#workers.splice(0)) worker?.terminate();
    for (const stopWaiting of this.#starts.values()) stopWaiting();
  }

  /** A promise, if some workers have yet to start. */
  starting() {
    return this.#starts.size ? Promise.all(this.#starts.keys()) : undefined;
  }

  /**
   * A page's policy may forbid workers. Nothing waits for one, so the others just do its parts.
   *
   * @param {number} index
   */
  #start(index) {
    const { module, memory, heap } = this.#kernels;
    this.#stacks[index] ??= heap.allocate(STACK_BYTES).start + STACK_BYTES;
    const url = URL.createObjectURL(new Blob([`(${work})()`], { type: "text/javascript" }));
    /** @type {(value?: unknown) => void} */
    let stopWaiting = () => {};
    const start = new Promise((resolve) => (stopWaiting = resolve));
    // Until the wait ends, its timer keeps the whole memory alive.
    setTimeout(stopWaiting, MS_TO_START);
    this.#starts.set(start, stopWaiting);
    start.then(() => {
      this.#starts.delete(start);
      URL.revokeObjectURL(url);
    });
    try {
      const worker = new Worker(url, { name: "litewebnn kernels" });
      worker.onmessage = worker.onerror = stopWaiting;
      const stack = this.#stacks[index];
      worker.postMessage({ module, memory, stack, thread: index + 1, generation: this.#generation });
      return worker;
    } catch {
      stopWaiting();
      return undefined;
    }
  }
}

/**
 * @typedef {object} Kernels
 * @property {WebAssembly.Module} module
 * @property {WebAssembly.Memory} memory
 * @property {any} exports
 * @property {ReturnType<typeof openHeap>} heap
 */

/** @param {Kernels} kernels */
export function openThreadPool(kernels) {
  return new ThreadPool(kernels);
}

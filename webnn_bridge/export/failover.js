// Runs an export on the first executor that works, in the order that Python wrote, and moves on when that one fails.

import { OutOfRange } from "./replay.js";

/**
 * @import { Tensor } from "../exported.js"
 * @import { Executors } from "./executors.js"
 * @import { Attempt, Executor, Given } from "./formats.js"
 */

export class Failover {
  /** @type {Executor | undefined} */
  #executor;
  #executors;
  /** The attempts that are left. Python comes after them. */
  #attempts;
  #signal;
  /** @type {Set<string>} Why it has passed over the earlier attempts. */
  reasons = new Set();
  /** @type {Pick<Executor, "backend" | "threads">} The facts of the latest executor, which outlast it. */
  facts = { backend: "wasm", threads: 1 };

  /**
   * @param {Executors} executors
   * @param {Attempt[]} attempts
   */
  constructor(executors, attempts) {
    this.#executors = executors;
    this.#attempts = attempts;
    this.#signal = executors.signal;
  }

  start() {
    return this.#moveOn("", 0);
  }

  /** @type {(entry: number, inputs: Given[]) => Promise<Tensor[]>} */
  async run(entry, inputs) {
    const ports = this.#executors.manifest.entries[entry].inputs;
    const hasOtherShapes = inputs.some(
      ({ shape, isPixels }, i) => !isPixels && `${shape}` !== `${ports[i].shape}`,
    );
    if (hasOtherShapes && this.facts.backend !== "python") {
      await this.#moveOn("an input's shape is not the one that the plan was made for", entry, []);
    }
    for (;;) {
      const executor = /** @type {Executor} */ (this.#executor);
      const lack = executor.lacks[entry];
      try {
        if (lack) throw new Error(lack);
        return await executor.run(entry, inputs);
      } catch (error) {
        this.#signal.throwIfAborted();
        const isLastResort = executor.backend === "wasm" || executor.backend === "python";
        if (error instanceof OutOfRange || (isLastResort && !lack)) throw error;
        await this.#moveOn(/** @type {Error} */ (error).message, entry);
      } finally {
        if (this.#executor) this.#adopt(this.#executor); // a trial may have changed its backend
      }
    }
  }

  asCallee() {
    return this.#executor?.asCallee?.();
  }

  async reset() {
    await this.#executor?.reset();
  }

  /** The kernels' memory goes only with the last reference to it, and the page may keep a closed model for ever. */
  close() {
    this.#executor?.close();
    this.#executor = undefined;
  }

  /** @param {Executor} executor */
  #adopt(executor) {
    this.#executor = executor;
    this.facts = { backend: executor.backend, threads: executor.threads };
  }

  /**
   * Go on to the next executor that works, with the state so far. The present one is kept until then, since that may fail.
   *
   * @param {string} why
   * @param {number} entry The one that has to run.
   * @param {Attempt[]} attempts
   */
  async #moveOn(why, entry, attempts = [...this.#attempts]) {
    const state = await this.#executor
      ?.readState?.()
      .catch(() => Promise.reject(new Error(`${why}, and its state is lost: reset the model`)));
    const causes = new Set(why ? [why] : []);
    let next;
    try {
      next =
        (await this.#firstRoute(attempts, entry, causes)) ??
        (await this.#python(causes, Boolean(state?.size)));
    } finally {
      this.#executors.dropFiles();
    }
    if (this.#signal.aborted) next.close();
    this.#signal.throwIfAborted();
    if (state) next.writeState?.(state);
    for (const cause of causes) this.reasons.add(cause);
    this.#executor?.close();
    this.#attempts = attempts;
    this.#adopt(next);
  }

  /**
   * @param {Attempt[]} attempts It loses those that are tried.
   * @param {number} entry
   * @param {Set<string>} causes It gets the reason why each of those failed.
   */
  async #firstRoute(attempts, entry, causes) {
    for (let attempt = attempts.shift(); attempt; attempt = attempts.shift()) {
      try {
        const executor = await this.#executors.attempt(attempt, entry);
        if (executor) return executor;
      } catch (error) {
        this.#signal.throwIfAborted();
        if (Object(error).isFinal) throw error;
        causes.add(/** @type {Error} */ (error).message);
      }
    }
  }

  /**
   * @param {Set<string>} causes
   * @param {boolean} hasState
   */
  #python(causes, hasState) {
    const cause = [...causes].join("; ");
    if (!this.#executors.mayUsePython) throw new Error(`the model can't run here: ${cause}`);
    if (hasState)
      throw new Error(`the model needs Python (${cause}), which can't take its state over: reset it first`);
    return this.#executors.python().catch((error) => {
      this.#signal.throwIfAborted();
      throw new Error(`the model needs Python (${cause}), which failed: ${error.message}`, { cause: error });
    });
  }
}

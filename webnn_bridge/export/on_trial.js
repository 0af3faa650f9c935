// The executor of an export that starts on the kernels, and moves to the GPU if that proves faster.
// `engines/trial.js` decides each step.

import { startTrial } from "../engines/trial.js";
import { nextTask, OutOfRange } from "./replay.js";

/** @import { Executor } from "./formats.js" */

const timeout = (/** @type {number} */ ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @implements {Executor} */
export class OnTrial {
  /** The executor that gives the answers. */
  #executor;
  /** @type {Executor | undefined} The GPU's executor, from when it is loaded until the verdict. */
  #rival;
  #openGpu;
  #trial;
  #isClosed = false;

  /**
   * @param {Executor} kernels
   * @param {() => Promise<Executor>} openGpu
   * @param {string} model A name for its graph.
   */
  constructor(kernels, openGpu, model) {
    this.#executor = kernels;
    this.#openGpu = openGpu;
    this.#trial = startTrial(model, kernels.threads);
    this.lacks = kernels.lacks;
  }

  get backend() {
    return this.#executor.backend;
  }

  get threads() {
    return this.#executor.threads;
  }

  async readState() {
    return (await this.#executor.readState?.()) ?? new Map();
  }

  /** @type {NonNullable<Executor["writeState"]>} */
  writeState(state) {
    this.#executor.writeState?.(state);
  }

  /** A model on trial has to be run from here, so that its runs are timed. */
  asCallee() {
    return this.#trial.isOver ? this.#executor.asCallee?.() : undefined;
  }

  reset() {
    return this.#executor.reset();
  }

  close() {
    this.#isClosed = true;
    this.#dropRival();
    this.#executor.close();
  }

  /** @type {Executor["run"]} */
  async run(entry, inputs) {
    await this.#advance(entry, inputs);
    const started = performance.now();
    try {
      const outputs = await this.#executor.run(entry, inputs);
      this.#trial.kernelsTook(performance.now() - started);
      return outputs;
    } catch (error) {
      if (this.backend === "webgpu") await this.#blameGpu(error);
      throw error;
    }
  }

  /** @type {(...call: Parameters<Executor["run"]>) => Promise<void>} */
  async #advance(...call) {
    const [step, rival] = [this.#trial.nextStep(), /** @type {Executor} */ (this.#rival)];
    if (step === "yield") await nextTask();
    else if (step === "load") this.#load();
    else if (step === "race") await Promise.race([this.#round(rival, call), timeout(this.#trial.deadlineMs)]);
    else if (step === "move") await this.#moveTo(rival);
    else if (step === "stay") this.#dropRival();
    if (this.#isClosed) throw new Error("the model is closed");
  }

  async #load() {
    try {
      if (await this.#trial.open()) this.#rival = await this.#openGpu();
    } catch (error) {
      // A download that fails, or a model that is closed, says nothing about the GPU.
      if (!this.#isClosed && !Object(error).isFinal) await this.#trial.gpuRefused();
    }
    if (this.#isClosed) this.#dropRival();
    this.#trial.stepEnded(Boolean(this.#rival));
  }

  /**
   * Time a run on the GPU, whose outputs nobody gets.
   *
   * @param {Executor} rival
   * @param {Parameters<Executor["run"]>} call
   */
  async #round(rival, call) {
    const started = performance.now();
    await rival.run(...call).then(
      () => this.#trial.gpuTook(performance.now() - started),
      (error) => this.#blameGpu(error),
    );
    this.#trial.stepEnded(true);
  }

  /** @param {unknown} error Of a run on the GPU. */
  async #blameGpu(error) {
    if (!this.#isClosed && !(error instanceof OutOfRange)) await this.#trial.gpuFailed();
  }

  /** @param {Executor} rival */
  async #moveTo(rival) {
    const state = await this.readState();
    if (this.#isClosed) return;
    rival.writeState?.(state);
    [this.#executor, this.#rival] = [rival, this.#executor];
    this.#dropRival();
  }

  /** Free the executor that has lost. */
  #dropRival() {
    this.#rival?.close();
    this.#rival = undefined;
  }
}

// The executor of an export that starts on the kernels, and moves to the GPU if that proves faster.
// `engines/trial.js` is the judge, and `runtime/trial.py` does the same for Python.

import { startTrial } from "../engines/trial.js";
import { OutOfRange } from "./replay.js";

/** @import { Executor } from "./formats.js" */

/** One turn of the event loop. A timer would take up to a second in a hidden tab. */
function nextTask() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
  });
}

/** @implements {Executor} */
export class OnTrial {
  /** The executor that gives the answers. */
  #executor;
  /** @type {Executor | undefined} The GPU's executor, from when it is loaded until the verdict. */
  #rival;
  #openGpu;
  #trial;
  /** Whether the GPU is loading the model, or running a round. */
  #isBusy = false;
  #isOver = false;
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

  reset() {
    return this.#executor.reset();
  }

  close() {
    this.#isClosed = true;
    this.#end();
    this.#executor.close();
  }

  /** @type {Executor["run"]} */
  async run(entry, inputs) {
    if (!this.#isOver && this.#trial.isDue) await this.#advance(entry, inputs);
    const started = performance.now();
    try {
      const outputs = await this.#executor.run(entry, inputs);
      if (!this.#isOver) this.#trial.kernelsTook(performance.now() - started);
      return outputs;
    } catch (error) {
      if (this.backend === "webgpu") await this.#blameGpu(error);
      throw error;
    }
  }

  /** @type {(...call: Parameters<Executor["run"]>) => Promise<void>} */
  async #advance(...call) {
    const [{ verdict, deadlineMs }, rival] = [this.#trial, this.#rival];
    if (this.#isBusy)
      await nextTask(); // the kernels never pause, so a loop of runs would starve the GPU's work
    else if (verdict === false) this.#end();
    else if (!rival) this.#load();
    else if (verdict) await this.#moveTo(rival);
    else await Promise.race([this.#round(rival, call), new Promise((done) => setTimeout(done, deadlineMs))]);
    if (this.#isClosed) throw new Error("the model is closed");
  }

  async #load() {
    this.#isBusy = true;
    try {
      if (await this.#trial.open()) this.#rival = await this.#openGpu();
    } catch (error) {
      // A download that fails, or a model that is closed, says nothing about the GPU.
      if (!this.#isClosed && !Object(error).isFinal) await this.#trial.gpuRefused();
      this.#end();
    }
    if (this.#isClosed) this.#end();
    this.#isBusy = false;
  }

  /**
   * Time a run on the GPU, whose outputs nobody gets.
   *
   * @param {Executor} rival
   * @param {Parameters<Executor["run"]>} call
   */
  async #round(rival, call) {
    this.#isBusy = true;
    const started = performance.now();
    await rival.run(...call).then(
      () => this.#trial.gpuTook(performance.now() - started),
      (error) => this.#blameGpu(error),
    );
    this.#isBusy = false;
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
    this.#end();
  }

  /** Free the executor that has lost. */
  #end() {
    this.#isOver = true;
    this.#rival?.close();
    this.#rival = undefined;
  }
}

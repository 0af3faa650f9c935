// The way of an export that starts on the kernels, and moves to the GPU if that proves faster.
// `engines/trial.js` is the judge, and `runtime/trial.py` does the same for Python.

import { startTrial } from "./engines/trial.js";
import { OutOfRange } from "./route.js";

/** @import { Way } from "./ways.js" */

/** One turn of the event loop. A timer would take up to a second in a hidden tab. */
function nextTask() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
  });
}

/** @implements {Way} */
export class OnTrial {
  /** The way that gives the answers. */
  #way;
  /** @type {Way | undefined} The GPU's way, from when it is loaded until the verdict. */
  #rival;
  #openGpu;
  #trial;
  /** Whether the GPU is loading the model, or running a round. */
  #isBusy = false;
  #isOver = false;
  #isClosed = false;

  /**
   * @param {Way} kernels
   * @param {() => Promise<Way>} openGpu
   * @param {string} model A name for its graph.
   */
  constructor(kernels, openGpu, model) {
    this.#way = kernels;
    this.#openGpu = openGpu;
    this.#trial = startTrial(model, kernels.threads);
    this.lacks = kernels.lacks;
  }

  get backend() {
    return this.#way.backend;
  }

  get threads() {
    return this.#way.threads;
  }

  get runner() {
    return this.#way.runner;
  }

  reset() {
    return this.#way.reset();
  }

  close() {
    this.#isClosed = true;
    this.#end();
    this.#way.close();
  }

  /** @type {Way["run"]} */
  async run(entry, inputs) {
    if (!this.#isOver && this.#trial.isDue) await this.#advance(entry, inputs);
    const started = performance.now();
    try {
      const outputs = await this.#way.run(entry, inputs);
      if (!this.#isOver) this.#trial.kernelsTook(performance.now() - started);
      return outputs;
    } catch (error) {
      if (this.backend === "webgpu") await this.#blameGpu(error);
      throw error;
    }
  }

  /** @type {(...call: Parameters<Way["run"]>) => Promise<void>} */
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
   * @param {Way} rival
   * @param {Parameters<Way["run"]>} call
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

  /** @param {Way} rival */
  async #moveTo(rival) {
    const state = await this.runner?.state();
    if (this.#isClosed) return;
    rival.reset();
    if (rival.runner && state) rival.runner.written = state;
    [this.#way, this.#rival] = [rival, this.#way];
    this.#end();
  }

  /** Free the way that has lost. */
  #end() {
    this.#isOver = true;
    this.#rival?.close();
    this.#rival = undefined;
  }
}

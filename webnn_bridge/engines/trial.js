// Decides each step of a trial of whether the visitor's GPU runs a model faster than the kernels do, and remembers the
// verdict.
// `runtime/trial.py` in Python, and `../export/on_trial.js` in an export, take the steps, and report to it.

import { findAdapter } from "./adapter.js";

/** A page that runs its model no more often than this never touches the GPU. */
const RUNS_BEFORE = 3;
/** The GPU wins a round in this share of the kernels' best time. A closer race isn't worth the move. */
const MARGIN = 0.75;
/** The GPU may lose one round more than it must win, since its first run is slow. */
const [WINS, LOSSES] = [3, 4];
/** In the place of a model's name, for a verdict that holds for all of them. */
const ANY_MODEL = "*";

let hasFailed = false;

const verdicts = () => caches.open("litewebnn-gpu");

class Trial {
  #model;
  #device = "";
  #runs = 0;
  #kernelsMs = Number.POSITIVE_INFINITY;
  #wins = 0;
  #losses = 0;
  /** @type {boolean | undefined} */
  #verdict;
  /** @type {"new" | "busy" | "loaded" | "over"} The GPU is busy while it loads the model, or runs a round. */
  #phase = "new";

  /** @param {string} model */
  constructor(model) {
    this.#model = model;
  }

  /** Whether the model should move to the GPU. It is undefined until that is known. */
  get #known() {
    return hasFailed ? false : this.#verdict;
  }

  /**
   * What to do before a run.
   *
   * - "load" the model on the GPU meanwhile, or "race" the GPU on this run's inputs. Call `stepEnded` after either.
   * - "yield" to the event loop. The kernels never pause, so a loop of runs would starve the GPU's work.
   * - "move" to the GPU, or "stay" on the kernels. That ends the trial.
   */
  nextStep() {
    const [phase, verdict] = [this.#phase, this.#known];
    if (phase === "over" || this.#runs < RUNS_BEFORE) return "nothing";
    if (phase === "busy") return "yield";
    const isDecided = verdict === false || (verdict && phase === "loaded");
    this.#phase = isDecided ? "over" : "busy";
    if (isDecided) return verdict ? "move" : "stay";
    return phase === "new" ? "load" : "race";
  }

  /** @param {boolean} isLoaded Whether the GPU has the model. */
  stepEnded(isLoaded) {
    this.#phase = isLoaded ? "loaded" : "over";
  }

  get isOver() {
    return this.#phase === "over";
  }

  /** The time in which the GPU wins a round. No run need wait longer for it. */
  get deadlineMs() {
    return MARGIN * this.#kernelsMs;
  }

  /** Find the adapter and any earlier verdict, and say whether the model is worth loading there. */
  async open() {
    const found = await findAdapter().catch(() => null);
    if (found?.isSoftware === false) {
      this.#device = `${found.name} ${navigator.userAgent}`; // a new browser gets a new trial
      this.#verdict = (await this.#recall(ANY_MODEL)) ?? (await this.#recall(this.#model));
    } else this.#verdict = false;
    return this.#known !== false;
  }

  /** @param {number} ms */
  kernelsTook(ms) {
    this.#runs++;
    this.#kernelsMs = Math.min(this.#kernelsMs, ms);
  }

  /** @param {number} ms */
  async gpuTook(ms) {
    if (ms <= this.deadlineMs) this.#wins++;
    else this.#losses++;
    if (this.#wins === WINS || this.#losses === LOSSES) await this.#decide(this.#wins === WINS, this.#model);
  }

  /** The GPU can't load this model. */
  gpuRefused() {
    return this.#decide(false, this.#model);
  }

  /** A run failed there, so no model tries it again: after two losses Chromium denies a site its GPU. */
  gpuFailed() {
    hasFailed = true;
    return this.#decide(false, ANY_MODEL);
  }

  /**
   * Where the browser denies storage, each visit has its own trial.
   *
   * @param {boolean} verdict
   * @param {string} model
   */
  #decide(verdict, model) {
    this.#verdict = verdict;
    const storing = async () => (await verdicts()).put(this.#key(model), Response.json(verdict));
    return storing().catch(() => {});
  }

  /**
   * @param {string} model
   * @returns {Promise<boolean | undefined>}
   */
  #recall(model) {
    const reading = async () => (await (await verdicts()).match(this.#key(model)))?.json();
    return reading().catch(() => undefined);
  }

  /**
   * A cache's keys must be URLs. Nothing fetches this one.
   *
   * @param {string} model
   */
  #key(model) {
    return `https://verdict.invalid/?${new URLSearchParams({ model, device: this.#device })}`;
  }
}

/**
 * @param {string} model A name for its graph.
 * @param {number} threads How many the kernels work on.
 */
export function startTrial(model, threads) {
  return new Trial(`${model} ${threads}`);
}

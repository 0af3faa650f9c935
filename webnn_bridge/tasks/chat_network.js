// Runs a language model's programs around one cache. It makes the same runs as `tasks/generation/network.py`.

import { nextTask } from "../export/replay.js";

/**
 * @import { Data, Exported } from "../exported.js"
 * @import { Rules, Sampling } from "../export/chat_formats.js"
 */

/** The kernels never wait, so the page is given this regular chance to draw, and to ask for a stop. */
const MS_BETWEEN_YIELDS = 30;

export class Network {
  #model;
  #rules;
  /** @type {number[]} The tokens in the cache. */
  #held = [];
  /** @type {{ count: number, slot: number }[]} The recurrent state after so many tokens, from the earliest on. */
  #snapshots = [];
  #yieldedAt = 0;

  /**
   * @param {Exported} model
   * @param {Rules} rules
   */
  constructor(model, rules) {
    this.#model = model;
    this.#rules = rules;
  }

  /**
   * The token after `ids`, of which `step` are the reply's own, if it is still wanted after each run.
   *
   * @type {(ids: number[], sampling: Sampling, step: number, isWanted: () => boolean) => Promise<number | null>}
   */
  async nextId(ids, { temperature, topK, topP, repetitionPenalty, seed }, step, isWanted) {
    const [held, beforeLast] = [this.#held, ids.slice(0, -1)];
    await this.#rewind(beforeLast);
    const isNewPrompt = held.length < beforeLast.length;
    while (held.length < beforeLast.length) {
      const [length, count] = this.#nextRun(beforeLast);
      if (length > 1) await this.#save();
      await this.#read(ids.slice(0, held.length + count), length);
      if (!isWanted()) return null;
    }
    if (isNewPrompt) await this.#save();
    let { id } = await this.#read(ids, 1);
    if (id.data[0] < 0)
      throw new RangeError("the model's logits aren't finite; its device may compute in too few bits");
    if (temperature || repetitionPenalty !== 1) {
      const draw = [Float32Array.of(temperature, topK, topP), Uint32Array.of(seed, step)];
      const seen = new Int32Array(this.#rules.context).map((_, i) => ids[i % ids.length]);
      ({ id } = await this.#run("sample", ...draw, Float32Array.of(repetitionPenalty), seen));
    }
    return isWanted() ? Number(id.data[0]) : null;
  }

  /** Leave the cache with a start of `ids`, as long a one as it can keep. */
  async #rewind(/** @type {number[]} */ ids) {
    const shared = this.#held.findIndex((id, i) => id !== ids[i]);
    if (shared < 0) return;
    this.#snapshots = this.#snapshots.filter(({ count }) => count <= shared);
    const latest = this.#snapshots.at(-1);
    this.#held.length = this.#rules.snapshots ? (latest?.count ?? 0) : shared;
    if (latest) await this.#run(`restore ${latest.slot}`);
    else if (this.#rules.snapshots) await this.#model.reset();
  }

  /** The slots are used in turn, so a new snapshot takes the place of the earliest. */
  async #save() {
    const [count, latest] = [this.#held.length, this.#snapshots.at(-1)];
    if (!this.#rules.snapshots || latest?.count === count) return;
    const slot = latest ? (latest.slot + 1) % this.#rules.snapshots : 0;
    this.#snapshots = [...this.#snapshots.filter((each) => each.slot !== slot), { count, slot }];
    await this.#run(`save ${slot}`);
  }

  /** The length of the program that goes on reading `ids` soonest, and how many of them it is to read. */
  #nextRun(/** @type {number[]} */ ids) {
    const [rules, start] = [this.#rules, this.#held.length];
    const coming = ids.slice(start, start + rules.lengths.length);
    const padding = coming.findIndex((id) => rules.padding.includes(id));
    const count = padding < 0 ? coming.length : padding;
    if (!count) return [1, 1];
    const goesPastTheEnd = rules.snapshots && start + rules.lengths[count - 1] > rules.context;
    const length = (goesPastTheEnd ? rules.unpadded_lengths : rules.lengths)[count - 1];
    return [length, Math.min(length, count)];
  }

  /** Run those of `ids` that the cache lacks, padded to `length`. */
  async #read(/** @type {number[]} */ ids, /** @type {number} */ length) {
    if (performance.now() > this.#yieldedAt + MS_BETWEEN_YIELDS) {
      await nextTask();
      this.#yieldedAt = performance.now();
    }
    const start = Math.min(this.#held.length, this.#rules.context - length);
    const tokens = new Int32Array(length).fill(this.#rules.padding[0] ?? 0);
    tokens.set(ids.slice(start));
    const positions = tokens.map((_, i) => start + i);
    const outputs = await this.#run(`read ${length}`, tokens, positions, Int32Array.of(ids.length));
    this.#held.push(...ids.slice(this.#held.length));
    return outputs;
  }

  /** After a failure the cache may be half written, or lost with its device. */
  async #run(/** @type {string} */ name, /** @type {Data[]} */ ...inputs) {
    try {
      return await this.#model.signatures[name].run(inputs);
    } catch (error) {
      this.#held.length = this.#snapshots.length = 0;
      await this.#model.reset();
      throw error;
    }
  }
}

// A route of an export on its engines: its weights, its plans, and the model's variables.

import { arrayType, bytesOf, converted, zeros } from "../arrays.js";
import { execute, nextNumber, Replay, read, sweep } from "./replay.js";

/**
 * @import { Data } from "../exported.js"
 * @import { Callee, Planned, Route, Stored } from "./formats.js"
 * @import { Loaded, Value } from "./replay.js"
 */

/** @type {(plan: Planned) => MLOperandDescriptor[]} */
const portsOf = ({ inputs, outputs, body }) =>
  [...inputs, ...outputs].map((port, i) => body.ports?.[i] ?? port);

/** Whether a plan's engine takes weights as tensors. WebNN takes their bytes. */
const holdsWeights = (/** @type {Planned} */ { engine }) => engine !== "webnn";

export class LoadedRoute {
  #route;
  #engines;
  #signal;
  /** @type {[any, number][]} The plans and the weights to free, each with its engine. */
  #held = [];
  /** @type {Loaded[]} */
  #loaded = [];
  /** @type {{ weights: (Uint8Array | number | null)[], threads: number }[]} What each other plan is to be loaded with. */
  #unloaded = [];
  /** @type {Data[][]} Those of each schedule. */
  #constants = [];
  /** @type {Replay[]} One for each schedule whose plans are loaded. */
  #replays = [];
  /** @type {(Value | null)[]} */
  #firstValues = [];
  /** @type {Map<number, Value>} The variables that runs have written. */
  #written = new Map();

  /**
   * @param {Route} route
   * @param {Record<string, any>} engines `exact` is a WebNN context on the CPU, since another may compute in float16.
   *   `host` answers the kernels' calls.
   * @param {AbortSignal} signal
   */
  constructor(route, engines, signal) {
    this.#route = route;
    this.#engines = engines;
    this.#signal = signal;
  }

  /**
   * @param {Record<number, Uint8Array>} files
   * @param {number} threads
   */
  async load(files, threads) {
    const { schedules, plans, preparations, sources, variables, inlined } = this.#route;
    files[-1] = Uint8Array.from(atob(inlined), (character) => character.charCodeAt(0));
    /** @type {(stored: Stored) => Uint8Array} */
    const bytes = ({ source = -1 }) => files[sources[source][0]].subarray(...sources[source].slice(1));
    /** @type {(stored: Stored) => Data} */
    const data = (stored) => {
      const [{ buffer, byteOffset, length }, type] = [bytes(stored), arrayType(stored.dataType)];
      return new type(buffer, byteOffset, length / type.BYTES_PER_ELEMENT);
    };
    // A browser with no Float16Array has no WebNN either, and the kernels just take the bytes.
    const bytesAs = (/** @type {Stored} */ x, as = x.dataType) =>
      as === x.dataType ? bytes(x) : bytesOf(converted(data(x), as));

    /** @type {(Uint8Array | number | null)[]} Each weight's bytes, or its number among its engine's tensors. */
    const weights = this.#route.weights.map((weight) => weight && bytesAs(weight, weight.as));
    for (const plan of preparations) {
      const inputs = plan.takes.map((x, i) => bytesAs(x, portsOf(plan)[i].dataType));
      const results = await this.#prepare(plan, plan.constants.map(bytes), inputs);
      for (const [i, number] of plan.gives.entries()) weights[number] = results[i];
    }
    for (const plan of plans.filter(holdsWeights))
      for (const i of plan.weights) weights[i] = this.#tensor(this.#engines[plan.engine], weights[i]);
    this.#unloaded = plans.map((plan) => ({ weights: plan.weights.map((i) => weights[i]), threads }));
    // A view would hold the whole file.
    this.#constants = schedules.map(({ constants }) => constants.map((x) => data(x).slice()));
    for (const number of this.#route.is_lazy ? [0] : schedules.keys()) await this.#addReplay(number);
    this.#firstValues = variables.map((x) => x && ("source" in x ? data(x).slice() : { port: x }));
  }

  /**
   * A run that fails leaves the variables as they were.
   *
   * @param {number} index Of the entry.
   * @param {Data[]} given
   */
  async run(index, given) {
    const entry = /** @type {NonNullable<Route["entries"][0]>} */ (this.#route.entries[index]);
    if (!this.#replays[entry.schedule]) await this.#addReplay(entry.schedule);
    const [{ schedule }, written] = [this.#route.schedules[entry.schedule], this.#written];
    /** @type {any[]} */
    const inputs = [];
    for (const [i, place] of entry.inputs.entries()) inputs[place] = given[i];
    for (const [place, variable] of entry.reads)
      inputs[place] = written.get(variable) ?? this.#firstValues[variable];
    const before = [...written.values()];
    const owned = new Set(before);
    const isSpare = (/** @type {Value} */ value) => before.indexOf(value) === before.lastIndexOf(value);
    try {
      const outputs = await this.#replays[entry.schedule].run(schedule, inputs, owned, isSpare);
      this.#signal.throwIfAborted(); // or a closed model would keep tensors in an engine that outlasts it
      for (const [place, variable] of entry.writes) written.set(variable, outputs[place]);
      return /** @type {Data[]} */ (entry.outputs.map((place) => outputs[place]));
    } finally {
      sweep(owned, this.#written.values());
    }
  }

  /**
   * The plan that is all of the first entry, if that has no state. The first entry's ends are in its schedule's order.
   *
   * @returns {Callee | undefined}
   */
  asCallee() {
    const [entry] = this.#route.entries;
    if (!entry || entry.reads.length || entry.writes.length) return;
    const { schedule, plans } = this.#route.schedules[entry.schedule];
    return schedule.is_one_plan ? { ...this.#loaded[plans[0]], inputs: schedule.steps[0].inputs } : undefined;
  }

  /** The variables that runs have written, as arrays, for another route to go on from. */
  async readState() {
    const pairs = [...this.#written].map(async ([i, value]) => /** @type {const} */ ([i, await read(value)]));
    return new Map(await Promise.all(pairs));
  }

  /** @param {Map<number, Data>} state */
  writeState(state) {
    sweep(new Set(this.#written.values()), []);
    this.#written = new Map(state);
  }

  close() {
    this.writeState(new Map());
    this.#unloaded = [];
    for (const [engine, number] of this.#held.splice(0)) engine.free(number);
  }

  /** @param {number} schedule */
  async #addReplay(schedule) {
    const { plans } = this.#route.schedules[schedule];
    for (const i of plans) {
      if (this.#loaded[i]) continue;
      const [plan, { weights, threads }] = [this.#route.plans[i], this.#unloaded[i]];
      const engine = this.#engines[plan.engine];
      const number = await this.#load(engine, plan, weights, threads);
      this.#loaded[i] = { engine, number, ports: portsOf(plan), plan };
      delete this.#unloaded[i];
    }
    const own = plans.map((i) => this.#loaded[i]);
    this.#replays[schedule] = new Replay(own, this.#constants[schedule], this.#signal, this.#engines.host);
  }

  /**
   * Run a plan that widens or packs weights. Each result is bytes, or the number of a tensor in the plan's engine.
   *
   * @param {Route["preparations"][0]} plan
   * @param {Uint8Array[]} constants
   * @param {Uint8Array[]} inputs
   */
  async #prepare(plan, constants, inputs) {
    const engine = this.#engines[holdsWeights(plan) ? plan.engine : "exact"];
    const before = this.#held.length;
    const number = await this.#load(engine, plan, constants, 1);
    const temporary = this.#held.splice(before);
    const results = portsOf(plan)
      .slice(inputs.length)
      .map((port) => (holdsWeights(plan) ? this.#own(engine) : zeros(port)));
    try {
      const outputs = results.map((y) => (typeof y === "number" ? y : bytesOf(y)));
      await execute(engine, number, [...inputs, ...outputs], this.#signal);
    } finally {
      for (const [, each] of temporary) engine.free(each);
    }
    return results.map((y, i) =>
      typeof y === "number" ? y : bytesOf(converted(y, plan.outputs[i].dataType)),
    );
  }

  /** @param {any} engine */
  #own(engine) {
    const number = nextNumber();
    this.#held.push([engine, number]);
    return number;
  }

  /** @type {(engine: any, weight: Uint8Array | number | null) => number} */
  #tensor(engine, weight) {
    if (typeof weight === "number") return weight;
    const number = this.#own(engine);
    engine.write(number, [weight]);
    return number;
  }

  /** @type {(engine: any, plan: Planned, weights: (Uint8Array | number | null)[], threads: number) => Promise<number>} */
  async #load(engine, plan, weights, threads) {
    const given = holdsWeights(plan) ? weights.map((weight) => this.#tensor(engine, weight)) : weights;
    const number = this.#own(engine);
    await engine.load(number, plan, given, threads);
    this.#signal.throwIfAborted();
    return number;
  }
}

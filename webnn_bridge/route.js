// Replays a route of an export: the plans that run it on WebNN or WebGPU, on the kernels, or on both.
// `export/routes.py` writes it.

/**
 * @import { Data } from "./exported.js"
 * @import { Plan } from "./engines/engine.js"
 */

/**
 * An entry's steps pass values through numbered slots. `reads` and `writes` are pairs of a slot and a variable.
 * A step's `kept` outputs stay in their engine, and those that are `inPlace` may overwrite their input.
 *
 * @typedef {MLOperandDescriptor & { source?: number, as?: string }} Stored With no source, it is zeros.
 * @typedef {Plan<any> & { engine: "webnn" | "webgpu" | "wasm" }} Planned
 * @typedef {{ plan: number, inputs: number[], outputs: number[], kept: number[], inPlace: number[] }} Step
 *
 * @typedef {object} Entry
 * @property {number[]} inputs
 * @property {number[]} outputs
 * @property {[number, number][]} reads
 * @property {[number, number][]} writes
 * @property {[number, Stored][]} constants
 * @property {Step[]} steps
 *
 * @typedef {object} Route
 * @property {(Entry | null)[]} entries
 * @property {(Planned & { weights: number[] })[]} plans
 * @property {Stored[]} state Each variable's first value.
 * @property {(Stored | null)[]} weights Those that need no preparation.
 * @property {(Planned & { constants: Stored[], takes: Stored[], gives: number[] })[]} preparations
 * @property {Record<number, [number, number, number]>} sources The file, the start and the end of each.
 *
 * @typedef {{ engine: any, number: number, port: MLOperandDescriptor }} Resident
 * @typedef {Data | Resident | undefined} Value The last is zeros.
 */

/** A value that the model itself can't take, so that no other engine would do better. */
export class OutOfRange extends RangeError {}

/** @type {(dataType: string) => any} */
export function arrayType(dataType) {
  const name = dataType === "bool" ? "uint8" : dataType;
  return Reflect.get(
    globalThis,
    `${/int64/.test(name) ? "Big" : ""}${name[0].toUpperCase()}${name.slice(1)}Array`,
  );
}

/** @type {(data: Data, dataType: string) => Data} */
export const converted = (data, dataType) =>
  data instanceof arrayType(dataType) ? data : new (arrayType(dataType))(data);

/** @type {(data: Data) => Uint8Array} */
export const bytesOf = (data) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);

/** @type {(port: MLOperandDescriptor) => Data} */
const blank = ({ dataType, shape }) => new (arrayType(dataType))(shape.reduce((a, b) => a * b, 1));

/**
 * @param {Value} value
 * @returns {value is Resident}
 */
const isResident = (value) => Boolean(value) && !ArrayBuffer.isView(value);

/** @type {(plan: Planned) => MLOperandDescriptor[]} */
const portsOf = ({ inputs, outputs, body }) =>
  [...inputs, ...outputs].map((port, i) => body.ports?.[i] ?? port);

/** Whether its engine takes weights as tensors. WebNN takes their bytes. */
const holdsWeights = (/** @type {Planned} */ { engine }) => engine !== "webnn";

export class Runner {
  #route;
  #engines;
  #signal;
  #count = 0;
  /** @type {[any, number][]} What it has to free. */
  #held = [];
  /** @type {{ engine: any, number: number, ports: MLOperandDescriptor[], inputs: number }[]} */
  #loaded = [];
  /** @type {Map<Stored, Value>} */
  #constants = new Map();
  /** @type {Map<number, Value>} The variables that runs have written. */
  written = new Map();

  /**
   * @param {Route} route
   * @param {Record<string, any>} engines `exact` is a WebNN context on the CPU, since another may compute in float16.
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
    const { entries, plans, preparations, sources, state } = this.#route;
    /** @type {(stored: Stored) => Uint8Array} */
    const bytes = ({ source = -1 }) => files[sources[source][0]].subarray(...sources[source].slice(1));
    /** @type {(stored: Stored) => Data} */
    const data = (stored) => {
      const [{ buffer, byteOffset, length }, type] = [bytes(stored), arrayType(stored.dataType)];
      return new type(buffer, byteOffset, length / type.BYTES_PER_ELEMENT);
    };
    // A browser with no Float16Array has no WebNN either, and the kernels just take the bytes.
    const crossing = (/** @type {Stored} */ x, as = x.dataType) =>
      as === x.dataType ? bytes(x) : bytesOf(converted(data(x), as));

    /** @type {(Uint8Array | number | null)[]} Each weight's bytes, or its number among its engine's tensors. */
    const weights = this.#route.weights.map((weight) => weight && crossing(weight, weight.as));
    for (const plan of preparations) {
      const engine = this.#engines[holdsWeights(plan) ? plan.engine : "exact"];
      const [ports, before] = [portsOf(plan), this.#held.length];
      const number = await this.#load(engine, plan, plan.constants.map(bytes), 1);
      const temporary = this.#held.splice(before);
      const results = ports
        .slice(plan.takes.length)
        .map((port) => (holdsWeights(plan) ? this.#own(engine) : blank(port)));
      try {
        const given = plan.takes.map((x, i) => crossing(x, ports[i].dataType));
        await this.#call(engine, number, [
          ...given,
          ...results.map((y) => (typeof y === "number" ? y : bytesOf(y))),
        ]);
      } finally {
        for (const [, each] of temporary) engine.free(each);
      }
      for (const [i, y] of results.entries()) {
        weights[plan.gives[i]] = typeof y === "number" ? y : bytesOf(converted(y, plan.outputs[i].dataType));
      }
    }
    for (const plan of plans) {
      const engine = this.#engines[plan.engine];
      if (holdsWeights(plan)) for (const i of plan.weights) weights[i] = this.#written(engine, weights[i]);
      const number = await this.#load(
        engine,
        plan,
        plan.weights.map((i) => weights[i]),
        threads,
      );
      this.#loaded.push({ engine, number, ports: portsOf(plan), inputs: plan.inputs.length });
    }
    for (const x of [...state, ...entries.flatMap((entry) => entry?.constants.map(([, x]) => x) ?? [])]) {
      if ("source" in x) this.#constants.set(x, data(x).slice());
    }
  }

  /**
   * A run that fails leaves the state as it was.
   *
   * @param {number} index Of the entry.
   * @param {Data[]} inputs
   */
  async run(index, inputs) {
    const entry = /** @type {Entry} */ (this.#route.entries[index]);
    const { state } = this.#route;
    /** @type {Value[]} */
    const slots = [];
    for (const [i, slot] of entry.inputs.entries()) slots[slot] = inputs[i];
    for (const [slot, x] of entry.constants) slots[slot] = this.#constants.get(x);
    for (const [slot, i] of entry.reads) slots[slot] = this.written.get(i) ?? this.#constants.get(state[i]);
    try {
      for (const step of entry.steps) await this.#step(step, slots);
      const shapes = new Map(entry.reads.map(([slot, i]) => [slot, state[i]]));
      /** @type {(slot: number) => Promise<Data>} */
      const read = async (slot) =>
        slots[slot] ? this.#read(slots[slot]) : blank(/** @type {Stored} */ (shapes.get(slot)));
      const made = new Set(entry.steps.flatMap((step) => step.outputs));
      for (const [slot] of entry.writes) made.delete(slot);
      const outputs = [];
      for (const slot of entry.outputs)
        outputs.push(made.delete(slot) ? await read(slot) : (await read(slot)).slice());
      for (const [slot, i] of entry.writes) this.written.set(i, slots[slot]);
      return outputs;
    } finally {
      this.#freeAllButTheState(slots);
    }
  }

  reset() {
    const values = [...this.written.values()];
    this.written.clear();
    this.#freeAllButTheState(values);
  }

  /** The variables that runs have written, as arrays, for another route to go on from. */
  async state() {
    const pairs = [...this.written].map(
      async ([i, value]) => /** @type {const} */ ([i, value && (await this.#read(value))]),
    );
    return new Map(await Promise.all(pairs));
  }

  close() {
    this.reset();
    for (const [engine, number] of this.#held.splice(0)) engine.free(number);
  }

  /** @param {Value[]} values */
  #freeAllButTheState(values) {
    const state = new Set(this.written.values());
    for (const value of values) if (isResident(value) && !state.has(value)) value.engine.free(value.number);
  }

  /** @param {any} engine */
  #own(engine) {
    this.#held.push([engine, this.#count]);
    return this.#count++;
  }

  /** @type {(engine: any, weight: Uint8Array | number | null) => number} */
  #written(engine, weight) {
    if (typeof weight === "number") return weight;
    const number = this.#own(engine);
    engine.write(number, [weight]);
    return number;
  }

  /** @type {(engine: any, plan: Planned, weights: (Uint8Array | number | null)[], threads: number) => Promise<number>} */
  async #load(engine, plan, weights, threads) {
    const given = holdsWeights(plan) ? weights.map((weight) => this.#written(engine, weight)) : weights;
    const number = this.#own(engine);
    await engine.load(number, plan, given, threads);
    this.#signal.throwIfAborted();
    return number;
  }

  /** @type {(engine: any, number: number, values: (Uint8Array | number | undefined)[]) => Promise<void>} */
  async #call(engine, number, values) {
    let outcome = await engine.run(number, values);
    for (; outcome === true; outcome = engine.run(number, values)) {
      await new Promise((resolve) => setTimeout(resolve)); // a long loop pauses
      this.#signal.throwIfAborted();
    }
    if (outcome === false) throw new Error("one of the kernels' threads died in this run");
    if (outcome) throw new OutOfRange(outcome);
  }

  /** @param {Data | Resident} value */
  async #read(value) {
    if (!isResident(value)) return value;
    const data = blank(value.port);
    await value.engine.read([value.number], [bytesOf(data)]);
    return data;
  }

  /**
   * @param {Step} step
   * @param {Value[]} slots
   */
  async #step(step, slots) {
    const { engine, number, ports, inputs } = this.#loaded[step.plan];
    const given = step.inputs.map((slot) => slots[slot]);
    for (const [i, value] of given.entries()) {
      if (isResident(value) && (value.engine !== engine || given.indexOf(value) < i))
        given[i] = await this.#read(value);
    }
    const results = ports.slice(inputs).map((port, i) => {
      if (!step.kept.includes(i)) return blank(port);
      const old = step.inPlace.includes(i) ? given[this.#route.plans[step.plan].body.inPlace[i]] : undefined;
      const isSpare =
        isResident(old) && [...this.written.values()].filter((value) => value === old).length === 1;
      return isSpare ? old : { engine, number: this.#count++, port };
    });
    for (const [i, slot] of step.outputs.entries()) slots[slot] = results[i];
    const crossing = [...given, ...results].map((value, i) =>
      isResident(value) ? value.number : value && bytesOf(converted(value, ports[i].dataType)),
    );
    await this.#call(engine, number, crossing);
  }
}

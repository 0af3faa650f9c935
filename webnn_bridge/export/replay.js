// Runs a loaded schedule. It decides nothing: `runtime/replay.py` does the same in Python.

import { bytesOf, converted, zeros } from "../arrays.js";

/**
 * @import { Data } from "../exported.js"
 * @import { Host } from "./host.js"
 * @import { LoopStep, Planned, PlanStep, Schedule } from "./formats.js"
 *
 * @typedef {{ engine?: any, number?: number, port: MLOperandDescriptor }} Resident With no engine, it is zeros.
 * @typedef {Data | Resident} Value
 * @typedef {{ engine: any, number: number, ports: MLOperandDescriptor[], plan: Planned }} Loaded
 */

/** A value that the model itself can't take, so that no other engine would do better. */
export class OutOfRange extends RangeError {}

const MS_BETWEEN_PAUSES = 20;
const LAST_NUMBER = Symbol.for("litewebnn.lastNumber");

/** The number of a new plan or tensor. A page's exports share an engine, so they all count in one series. */
export function nextNumber() {
  const number = Number(Reflect.get(globalThis, LAST_NUMBER) ?? 0) + 1;
  Reflect.set(globalThis, LAST_NUMBER, number);
  return number;
}

/**
 * @param {Value} value
 * @returns {value is Resident}
 */
const isResident = (value) => !ArrayBuffer.isView(value);

/** @param {Value} value */
export async function read(value) {
  if (!isResident(value)) return value;
  const data = zeros(value.port);
  await value.engine?.read([value.number], [bytesOf(data)]);
  return data;
}

/**
 * Free the resident tensors among `owned`, and forget them, but for those that are still `needed`.
 *
 * @param {Set<Value>} owned
 * @param {Iterable<Value>} needed
 */
export function sweep(owned, needed) {
  const kept = new Set(needed);
  for (const value of owned) {
    if (!kept.has(value) && owned.delete(value) && isResident(value)) value.engine?.free(value.number);
  }
}

/** One turn of the event loop. A timer would take 4 ms in a loop, and up to a second in a hidden tab. */
export function nextTask() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
  });
}

/** Let the page work, and end the run if the model was closed meanwhile. */
async function pause(/** @type {AbortSignal} */ signal) {
  await nextTask();
  signal.throwIfAborted();
}

/**
 * @param {any} engine
 * @param {number} plan
 * @param {(Uint8Array | number | undefined)[]} values
 * @param {AbortSignal} signal
 * @param {(step: number) => Promise<void>} [callHost] It serves the kernels, when they stop for a call.
 * @param {object} [immediate] The host's functions that they may call themselves.
 */
export async function execute(engine, plan, values, signal, callHost, immediate) {
  const run = () => engine.run(plan, values, false, immediate);
  let outcome = await run();
  try {
    for (; outcome === true || typeof outcome === "number"; outcome = run())
      await (outcome === true ? pause(signal) : callHost?.(outcome));
  } catch (error) {
    engine.abandon(plan);
    throw error;
  }
  if (outcome === false) throw new Error("one of the kernels' threads died in this run");
  if (outcome) throw new OutOfRange(outcome);
}

export class Replay {
  #plans;
  #constants;
  #signal;
  #host;

  /**
   * @param {Loaded[]} plans
   * @param {Data[]} constants
   * @param {AbortSignal} signal
   * @param {Host} [host] If the schedule calls one.
   */
  constructor(plans, constants, signal, host) {
    this.#plans = plans;
    this.#constants = constants;
    this.#signal = signal;
    this.#host = host;
  }

  /**
   * @param {Schedule} schedule
   * @param {Value[]} inputs
   * @param {Set<Value>} owned Gets each resident tensor that the run makes, for the caller to free.
   * @param {(value: Value) => boolean} isSpare Whether nothing else holds an input.
   * @returns {Promise<Value[]>}
   */
  async run(schedule, inputs, owned, isSpare = () => false) {
    const slots = [...inputs];
    for (const [slot, number] of schedule.constants) slots[slot] = this.#constants[number];
    for (const step of schedule.steps) {
      const given = step.inputs.map((slot) => slots[slot]);
      const results = await ("body" in step
        ? this.#loop(step, given, owned)
        : this.#plan(step, given, owned, isSpare));
      for (const [place, slot] of step.outputs.entries()) slots[slot] = results[place];
    }
    const outputs = schedule.outputs.map((slot) => slots[slot]);
    if (!schedule.copies.length) return outputs;
    for (const [place, value] of outputs.entries()) {
      if (!isResident(value)) outputs[place] = schedule.copies.includes(place) ? value.slice() : value;
      else if (!schedule.kept.includes(place)) outputs[place] = await read(value);
    }
    return outputs;
  }

  /** @type {(step: PlanStep, inputs: Value[], owned: Set<Value>, isSpare: (value: Value) => boolean) => Promise<Value[]>} */
  async #plan(step, inputs, owned, isSpare) {
    const { engine, number, ports, plan } = this.#plans[step.plan];
    for (const [place, value] of inputs.entries()) {
      // An engine takes no tensor of another's, and WebNN takes none twice.
      const isUnfit =
        isResident(value) && value.engine && (value.engine !== engine || inputs.indexOf(value) < place);
      if (isUnfit) inputs[place] = await read(value);
    }
    const outputs = ports.slice(inputs.length).map((port, place) => {
      if (!step.kept.includes(place)) return zeros(port);
      const source = plan.body.inPlace?.[place];
      const old = step.donated.includes(source) && inputs[source];
      const output =
        old && isResident(old) && old.engine && isSpare(old) ? old : { engine, number: nextNumber(), port };
      owned.add(output);
      return output;
    });
    const values = [...inputs, ...outputs].map((value, place) =>
      isResident(value) ? value.number : bytesOf(converted(value, ports[place].dataType)),
    );
    const callHost = (/** @type {number} */ at) => this.#callHost(this.#plans[step.plan], at);
    await execute(engine, number, values, this.#signal, callHost, this.#host?.medium.immediate);
    return outputs;
  }

  /** @type {(loaded: Loaded, step: number) => Promise<void>} */
  async #callHost({ engine, number, plan }, step) {
    const [host, call] = [/** @type {Host} */ (this.#host), plan.body.calls[step]];
    const inputs = call.inputs.map(zeros);
    engine.takeArguments(number, inputs.map(bytesOf));
    const outputs = await host.answer(call, inputs);
    this.#signal.throwIfAborted();
    const callee = host.callee(call);
    if (callee && callee.engine === engine) engine.bind(number, callee.number, callee.inputs);
    engine.giveResults(number, outputs.map(bytesOf));
  }

  /** @type {(step: LoopStep, inputs: Value[], owned: Set<Value>) => Promise<Value[]>} */
  async #loop(step, inputs, owned) {
    for (const [place, plan, port] of step.holds)
      inputs[place] = await this.#hold(inputs[place], plan, port, owned);
    const fixed = inputs.slice(step.outputs.length);
    let [state, pausedAt] = [inputs.slice(0, step.outputs.length), performance.now()];
    /** @type {Set<Value>} */
    const ofIterations = new Set();
    try {
      while ((await read(state[0]))[0]) {
        if (performance.now() > pausedAt + MS_BETWEEN_PAUSES) {
          await pause(this.#signal);
          pausedAt = performance.now();
        }
        state = await this.run(step.body, [...state, ...fixed], ofIterations);
        sweep(ofIterations, state);
      }
      return state;
    } finally {
      for (const value of ofIterations) owned.add(value);
    }
  }

  /** @type {(value: Value, plan: number, place: number, owned: Set<Value>) => Promise<Value>} */
  async #hold(value, plan, place, owned) {
    if (isResident(value)) return value;
    const { engine, ports } = this.#plans[plan];
    const resident = { engine, number: nextNumber(), port: ports[place] };
    owned.add(resident);
    await engine.write(
      resident.number,
      [bytesOf(converted(value, ports[place].dataType))],
      JSON.stringify(ports[place]),
    );
    return resident;
  }
}

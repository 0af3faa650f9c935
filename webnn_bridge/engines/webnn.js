// Replays plans on WebNN and runs them.

import { borrow, item, kinds, lend } from "./lists.js";

/**
 * @import { Arrays, Engine, List, Plan, Values } from "./engine.js"
 */

/**
 * Each call is a method of `MLGraphBuilder` and its arguments, and the operands that the calls return are numbered
 * in order. Within arguments and results, `{$operand: n}` is such an operand, `{$weights: n}` is one of the plan's
 * weights, and `{$number}` and `{$bigint}` are what JSON lacks.
 *
 * @typedef {object} Body
 * @property {[string, ...unknown[]][]} calls
 * @property {(MLOperandDescriptor | null)[]} ports The tensor of each input and then each output, which the calls
 *   name `port0` and so on. An input that nothing reads has none.
 * @property {unknown[]} results The operand for each output.
 * @property {{ port: MLOperandDescriptor, weights: number }[]} held Weights that are inputs, written once.
 * @property {Check[]} checks
 */

/**
 * Integers that must be from `least` to `most`, whose values repeat. Any other is said between the `words`.
 *
 * @typedef {{ port: MLOperandDescriptor, result: unknown, least: number, most: number[], words: string[] }} Check
 */

/**
 * @param {MLGraphBuilder} builder
 * @param {Plan<Body>} plan
 * @param {Arrays} weights
 * @returns {Record<string, MLOperand>} The outputs by name.
 */
function replay(builder, { inputs, body }, weights) {
  /** @type {MLOperand[]} */
  const operands = [];

  /** @type {(value: any) => any} */
  const decode = (value) => {
    if (Array.isArray(value)) return value.map(decode);
    if (typeof value !== "object") return value;
    if ("$operand" in value) return operands[value.$operand];
    if ("$number" in value) return Number(value.$number);
    if ("$bigint" in value) return BigInt(value.$bigint);
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, decode(item)]));
  };

  for (const [method, ...encoded] of body.calls) {
    const args = decode(encoded);
    const made =
      method === "constant"
        ? borrow(weights, args[1].$weights, (bytes) => builder.constant(args[0], bytes))
        : Reflect.get(builder, method).apply(builder, args);
    operands.push(...[made].flat());
  }
  const results = [...body.results, ...body.checks.map(({ result }) => result)];
  return Object.fromEntries(results.map((result, i) => [`port${inputs.length + i}`, decode(result)]));
}

/** @type {(check: Check, buffer: ArrayBuffer) => string | undefined} */
function fault({ port, least, most, words }, buffer) {
  const values = port.dataType === "int64" ? new BigInt64Array(buffer) : new Int32Array(buffer);
  const place = values.findIndex((value, i) => value < least || value > most[i % most.length]);
  return place < 0 ? undefined : words.join(String(values[place]));
}

/** The tensors of one input or output of a graph. Runs use them again, so none is made after the first few. */
class Port {
  /** @type {MLTensor | undefined} */
  #spare;
  #isOpen = true;

  /**
   * @param {MLContext} context
   * @param {MLOperandDescriptor} descriptor
   */
  constructor(context, descriptor) {
    this.create = () => context.createTensor({ ...descriptor, readable: true, writable: true });
  }

  take() {
    const tensor = this.#spare;
    this.#spare = undefined;
    return tensor;
  }

  /** @param {MLTensor} tensor */
  giveBack(tensor) {
    if (this.#isOpen && !this.#spare) this.#spare = tensor;
    else tensor.destroy();
  }

  close() {
    this.#isOpen = false;
    this.take()?.destroy();
  }
}

/** @implements {Engine} */
class Context {
  #context;
  /** @type {Map<number, { tensor: MLTensor, port?: Port }>} */
  #tensors = new Map();
  /**
   * @type {Map<number, { graph: MLGraph, inputs: number, ports: (Port | null)[], held: Record<string, MLTensor>,
   *   checks: Check[] }>}
   */
  #graphs = new Map();
  isLost = false;

  /** @param {MLContext} context */
  constructor(context) {
    this.#context = context;
    context.lost?.then(() => Object.assign(this, { isLost: true }));
  }

  /** `opSupportLimits()`, as JSON. */
  limits() {
    return JSON.stringify(this.#context.opSupportLimits());
  }

  /**
   * It replays the calls before it returns, so an error in making a weight reaches Python as it is.
   *
   * @param {number} number
   * @param {Plan<Body> | string} given A plan, or its JSON.
   * @param {Arrays} weights
   */
  load(number, given, weights) {
    /** @type {Plan<Body>} */
    const plan = typeof given === "string" ? JSON.parse(given) : given;
    const { checks } = plan.body;
    const builder = new MLGraphBuilder(this.#context);
    return builder.build(replay(builder, plan, weights)).then(async (graph) => {
      const descriptors = [...plan.body.ports, ...checks.map(({ port }) => port)];
      const ports = descriptors.map((port) => port && new Port(this.#context, port));
      /** @type {Record<string, MLTensor>} */
      const held = {};
      this.#graphs.set(number, { graph, inputs: plan.inputs.length, ports, held, checks });
      for (const { port, weights: index } of plan.body.held) {
        held[`weights${index}`] = await this.#written(port, weights, index);
      }
    });
  }

  /**
   * @param {number} number
   * @param {Values} values
   */
  async run(number, values) {
    const loaded = this.#graphs.get(number);
    if (!loaded) throw new Error("the graph is closed");
    const { graph, inputs: count, ports, held, checks } = loaded;
    const given = kinds(values);
    const [inputs, outputs] = [{ ...held }, /** @type {Record<string, MLTensor>} */ ({})];
    /** @type {[Port, MLTensor][]} */
    const taken = [];
    try {
      for (const [i, port] of ports.entries()) {
        if (!port) continue;
        const [kind, isInput] = [given[i], i < count];
        if (isInput && typeof kind === "number") {
          inputs[`port${i}`] = this.#tensor(kind);
          continue;
        }
        const isZeros = isInput && !kind; // as a new tensor is
        const tensor = (!isZeros && port.take()) || (await port.create());
        (isInput ? inputs : outputs)[`port${i}`] = tensor;
        if (typeof kind === "number") this.#tensors.set(kind, { tensor, port });
        else taken.push([port, tensor]);
        if (isInput && kind) borrow(values, i, (bytes) => this.#context.writeTensor(tensor, bytes));
      }
      this.#context.dispatch(graph, inputs, outputs);
      const reads = given.map(
        (kind, i) => i >= count && kind === true && this.#read(outputs[`port${i}`], values, i),
      );
      const faults = checks.map(async (check, i) =>
        fault(check, await this.#context.readTensor(outputs[`port${given.length + i}`])),
      );
      return (await Promise.all([...faults, ...reads])).find(Boolean);
    } finally {
      for (const [port, tensor] of taken) port.giveBack(tensor);
    }
  }

  /**
   * @param {number} number
   * @param {Arrays} arrays Just one.
   * @param {string} descriptor As JSON.
   */
  async write(number, arrays, descriptor) {
    this.#tensors.set(number, { tensor: await this.#written(JSON.parse(descriptor), arrays, 0) });
  }

  /**
   * @param {List<number>} numbers
   * @param {Arrays} arrays
   */
  async read(numbers, arrays) {
    const { length } = numbers;
    await Promise.all(
      Array.from({ length }, (_, i) => this.#read(this.#tensor(item(numbers, i)), arrays, i)),
    );
  }

  /** @param {number} number */
  free(number) {
    const [kept, loaded] = [this.#tensors.get(number), this.#graphs.get(number)];
    this.#tensors.delete(number);
    this.#graphs.delete(number);
    if (kept?.port) kept.port.giveBack(kept.tensor);
    else kept?.tensor.destroy();
    if (!loaded) return;
    for (const port of loaded.ports) port?.close();
    for (const part of [loaded.graph, ...Object.values(loaded.held)]) part.destroy();
  }

  /** Free the context and everything on it. */
  close() {
    this.#context.destroy();
  }

  /** @param {number} number */
  #tensor(number) {
    return /** @type {{ tensor: MLTensor }} */ (this.#tensors.get(number)).tensor;
  }

  /**
   * @param {MLOperandDescriptor} descriptor
   * @param {Arrays} arrays
   * @param {number} index
   */
  async #written(descriptor, arrays, index) {
    const tensor = await new Port(this.#context, descriptor).create();
    borrow(arrays, index, (bytes) => this.#context.writeTensor(tensor, bytes));
    return tensor;
  }

  /**
   * @param {MLTensor} tensor
   * @param {Arrays | Values} values
   * @param {number} index
   */
  async #read(tensor, values, index) {
    const { bytes, release } = lend(values, index);
    try {
      await this.#context.readTensor(tensor, /** @type {Uint8Array} */ (bytes));
    } catch (error) {
      if (bytes?.length) throw error; // an empty view means that the heap grew meanwhile
      const buffer = await this.#context.readTensor(tensor);
      borrow(values, index, (fresh) => fresh.set(new Uint8Array(buffer)));
    } finally {
      release?.();
    }
  }
}

/** @param {string} [device] "cpu", "gpu" or "npu". Without one, Chromium takes the CPU. */
export async function openEngine(device) {
  if (!globalThis.navigator?.ml) {
    throw new Error("this browser has no WebNN (navigator.ml is missing)");
  }
  // Chromium reads `deviceType`. The specification has the other two, by which a browser chooses for itself.
  const powerPreference = { gpu: "high-performance", npu: "low-power" }[device ?? ""] ?? "default";
  const options = device ? { deviceType: device, accelerated: device !== "cpu", powerPreference } : {};
  try {
    return new Context(await navigator.ml.createContext(options));
  } catch (error) {
    throw new Error(`this browser refused a WebNN context (${error})`);
  }
}

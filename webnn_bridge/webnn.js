// Replays plans on WebNN and runs them. Python decides everything; this file knows no operator.

/**
 * A graph as data. Each call is a method of `MLGraphBuilder` and its arguments, and the operands
 * that the calls return are numbered in order. Within arguments and `results`, `{$operand: n}` is
 * such an operand, `{$weights: n}` is a buffer, and `{$number}` and `{$bigint}` are what JSON lacks.
 *
 * @typedef {object} Plan
 * @property {[string, ...unknown[]][]} calls
 * @property {Port[]} inputs
 * @property {Port[]} outputs
 * @property {unknown[]} results The operand for each output.
 * @property {[string, string][]} [carried] Inputs, each with the output that takes its place for the next run.
 */

/**
 * An input or an output. Ports of one name share a tensor. A `host` port is written or read in each
 * run, and one with `weights` is written once, from that buffer.
 *
 * @typedef {{ name: string, descriptor: MLOperandDescriptor, host: boolean, weights?: number }} Port
 */

/**
 * Flat byte arrays: JavaScript's own, or a Python list of NumPy's, which is lent for the length of one call.
 *
 * @typedef {Uint8Array[] | { get(index: number): import("pyodide/ffi").PyBuffer }} Arrays
 */

/**
 * A view of an array's memory, to release after use. It goes stale if the WASM heap grows.
 *
 * @param {Arrays} arrays
 * @param {number} index
 */
function view(arrays, index) {
  if (!("get" in arrays)) return { bytes: arrays[index], release() {} };
  const array = arrays.get(index);
  const buffer = array.getBuffer("u8");
  array.destroy();
  return { bytes: /** @type {Uint8Array} */ (buffer.data), release: () => buffer.release() };
}

/**
 * @template T
 * @param {Arrays} arrays
 * @param {number} index
 * @param {(bytes: Uint8Array) => T} use
 */
function borrow(arrays, index, use) {
  const { bytes, release } = view(arrays, index);
  try {
    return use(bytes);
  } finally {
    release();
  }
}

/**
 * @param {MLGraphBuilder} builder
 * @param {Plan} plan
 * @param {Arrays} weights
 * @returns {Record<string, MLOperand>} The outputs by name.
 */
function replay(builder, plan, weights) {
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

  for (const [method, ...encoded] of plan.calls) {
    const args = decode(encoded);
    const made =
      method === "constant"
        ? borrow(weights, args[1].$weights, (bytes) => builder.constant(args[0], bytes))
        : Reflect.get(builder, method).apply(builder, args);
    operands.push(...[made].flat());
  }
  return Object.fromEntries(plan.outputs.map(({ name }, i) => [name, decode(plan.results[i])]));
}

/** A context, with graphs and with tensors that every run uses again. Runs must not overlap. */
class Device {
  #context;
  /** @type {Map<string, MLTensor>} */
  #tensors = new Map();
  /** @type {{ graph: MLGraph, inputs: Bound, outputs: Bound, carried: [string, string][] }[]} */
  #graphs = [];

  /** @param {MLContext} context */
  constructor(context) {
    this.#context = context;
  }

  /** `opSupportLimits()`, as JSON. */
  limits() {
    return JSON.stringify(this.#context.opSupportLimits());
  }

  /**
   * @param {Plan | string} given A plan, or its JSON.
   * @param {Arrays} weights
   * @returns {Promise<number>} The number to run the graph by.
   */
  async build(given, weights) {
    /** @type {Plan} */
    const plan = typeof given === "string" ? JSON.parse(given) : given;
    const builder = new MLGraphBuilder(this.#context);
    const graph = await builder.build(replay(builder, plan, weights));
    const { carried = [] } = plan;
    const twoWay = new Set(carried.flat());
    const inputs = await this.#bind(plan.inputs, "writable", twoWay);
    const outputs = await this.#bind(plan.outputs, "readable", twoWay);
    for (const { name, weights: index } of plan.inputs) {
      if (index === undefined) continue;
      borrow(weights, index, (bytes) => this.#context.writeTensor(inputs.named[name], bytes));
    }
    return this.#graphs.push({ graph, inputs, outputs, carried }) - 1;
  }

  /**
   * @typedef {{ named: Record<string, MLTensor>, host: MLTensor[] }} Bound
   *
   * @param {Port[]} ports
   * @param {"readable" | "writable"} access
   * @param {Set<string>} twoWay The ports whose tensors are both read and written.
   * @returns {Promise<Bound>}
   */
  async #bind(ports, access, twoWay) {
    /** @type {Bound} */
    const bound = { named: {}, host: [] };
    for (const { name, descriptor, host, weights } of ports) {
      const usage = twoWay.has(name)
        ? { readable: true, writable: true }
        : { [access]: host || weights !== undefined };
      const tensor =
        this.#tensors.get(name) ?? (await this.#context.createTensor({ ...descriptor, ...usage }));
      this.#tensors.set(name, tensor);
      bound.named[name] = tensor;
      if (host) bound.host.push(tensor);
    }
    return bound;
  }

  /**
   * @param {number} number
   * @param {Arrays} arrays Those of the host's inputs, and then those to fill with the host's outputs.
   */
  async run(number, arrays) {
    const context = this.#context;
    const { graph, inputs, outputs } = this.#graphs[number];
    for (const [i, tensor] of inputs.host.entries()) {
      borrow(arrays, i, (bytes) => context.writeTensor(tensor, bytes));
    }
    context.dispatch(graph, inputs.named, outputs.named);
    await Promise.all(outputs.host.map((tensor, i) => this.#read(tensor, arrays, inputs.host.length + i)));
  }

  /**
   * @param {number} number
   * @param {Arrays} arrays One for each carried input.
   */
  writeCarried(number, arrays) {
    const { inputs, carried } = this.#graphs[number];
    for (const [i, [name]] of carried.entries()) {
      borrow(arrays, i, (bytes) => this.#context.writeTensor(inputs.named[name], bytes));
    }
  }

  /**
   * @param {number} number
   * @param {Arrays} arrays One to fill for each carried input.
   */
  async readCarried(number, arrays) {
    const { inputs, carried } = this.#graphs[number];
    await Promise.all(carried.map(([name], i) => this.#read(inputs.named[name], arrays, i)));
  }

  /**
   * Swap the tensors of the carried inputs and outputs, which copies nothing.
   *
   * @param {number} number
   */
  advance(number) {
    const { inputs, outputs, carried } = this.#graphs[number];
    for (const [from, to] of carried) {
      [inputs.named[from], outputs.named[to]] = [outputs.named[to], inputs.named[from]];
    }
  }

  /**
   * @param {MLTensor} tensor
   * @param {Arrays} arrays
   * @param {number} index
   */
  async #read(tensor, arrays, index) {
    const { bytes, release } = view(arrays, index);
    try {
      await this.#context.readTensor(tensor, bytes);
    } catch (error) {
      if (bytes.length) throw error; // an empty view means that the heap grew meanwhile
      const buffer = await this.#context.readTensor(tensor);
      borrow(arrays, index, (fresh) => fresh.set(new Uint8Array(buffer)));
    } finally {
      release();
    }
  }

  /** Free the context and everything on it. */
  close() {
    this.#context.destroy();
  }
}

/** @param {string} [deviceType] "cpu", "gpu" or "npu". By default the browser chooses. */
export async function openDevice(deviceType) {
  if (!globalThis.navigator?.ml) {
    throw new Error("this browser has no WebNN (navigator.ml is missing)");
  }
  try {
    // Chromium reads the first of these, and the specification has the second.
    const options = deviceType ? { deviceType, accelerated: deviceType !== "cpu" } : {};
    return new Device(await navigator.ml.createContext(options));
  } catch (error) {
    throw new Error(`this browser refused a WebNN context (${error})`);
  }
}

// The engine that calls the host's functions, as `backends/host.py` does in Python. That file describes a plan's body.

import { arrayType, bytesOf, converted, zeros } from "../export/arrays.js";

/**
 * @import { Data } from "../exported.js"
 * @import { Plan } from "./engine.js"
 *
 * @typedef {{ name: string, settings: object, inputs: number[], results: MLOperandDescriptor[] }} Call
 * @typedef {Plan<{ calls: Call[], outputs: number[], weights: MLOperandDescriptor[] }>} HostPlan
 */

/** @type {(bytes: Uint8Array, type: MLOperandDescriptor) => Data} */
function viewed({ buffer, byteOffset, length }, { dataType }) {
  const type = arrayType(dataType);
  return new type(buffer, byteOffset, length / type.BYTES_PER_ELEMENT);
}

export class HostEngine {
  /** @type {any} The object whose methods the present run calls. Each takes arrays and settings, and gives arrays. */
  functions;
  /** @type {Map<number, Uint8Array>} */
  #tensors = new Map();
  /** @type {Map<number, HostPlan & { weights: number[] }>} */
  #plans = new Map();

  /** @type {(number: number, plan: HostPlan, weights: number[]) => void} */
  load(number, plan, weights) {
    this.#plans.set(number, { ...plan, weights });
  }

  /** @type {(number: number, bytes: Uint8Array[]) => void} */
  write(number, [bytes]) {
    this.#tensors.set(number, bytes.slice());
  }

  /** @type {(numbers: number[], arrays: Uint8Array[]) => void} */
  read(numbers, arrays) {
    for (const [i, number] of numbers.entries()) arrays[i].set(this.#bytes(number));
  }

  /** @param {number} number */
  free(number) {
    this.#tensors.delete(number);
    this.#plans.delete(number);
  }

  /** @type {(number: number, values: (Uint8Array | number | undefined)[]) => Promise<void>} */
  async run(number, values) {
    const { inputs, weights, body } = /** @type {HostPlan & { weights: number[] }} */ (
      this.#plans.get(number)
    );
    const types = [...inputs, ...body.weights];
    const known = [...values.slice(0, inputs.length), ...weights].map((value, i) =>
      value === undefined ? zeros(types[i]) : viewed(this.#bytes(value), types[i]),
    );
    for (const { name, settings, inputs, results } of body.calls) {
      const given = await this.functions[name](
        inputs.map((i) => known[i]),
        settings,
      );
      known.push(...results.map(({ dataType }, i) => converted(given[i], dataType)));
    }
    for (const [i, place] of body.outputs.entries()) {
      const [output, bytes] = [
        /** @type {Uint8Array | number} */ (values[inputs.length + i]),
        bytesOf(known[place]),
      ];
      if (typeof output === "number") this.#tensors.set(output, bytes);
      else output.set(bytes);
    }
  }

  /** @param {Uint8Array | number} value */
  #bytes(value) {
    return typeof value === "number" ? /** @type {Uint8Array} */ (this.#tensors.get(value)) : value;
  }
}

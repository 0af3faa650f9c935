// Calls the functions of `ops.host`, as `backends/host.py` does in Python.

import { converted } from "./arrays.js";

/**
 * @import { Data } from "../exported.js"
 *
 * @typedef {{ name: string, settings: object, inputs: number[], results: MLOperandDescriptor[] }} Call
 * @typedef {{ inputs: MLOperandDescriptor[], calls: Call[], outputs: number[] }} Calls `ops/hosts.py` explains them.
 */

export class Host {
  /** @type {any} The object whose methods the present run calls. Each takes arrays and settings, and gives arrays. */
  functions;

  /** @type {(calls: Calls, inputs: Data[]) => Promise<Data[]>} */
  async answer({ calls, outputs }, inputs) {
    const values = [...inputs];
    for (const { name, settings, inputs, results } of calls) {
      const given = await this.functions[name](
        inputs.map((i) => values[i]),
        settings,
      );
      for (const [i, { dataType, shape }] of results.entries()) {
        if (given[i].length !== shape.reduce((a, b) => a * b, 1))
          throw new RangeError(`${name} gave ${given[i].length} values for the shape [${shape}]`);
        values.push(converted(given[i], dataType));
      }
    }
    return outputs.map((i) => values[i]);
  }
}

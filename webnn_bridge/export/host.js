// Calls the functions of `ops.host`, as `backends/host.py` does in Python.

import { converted } from "../arrays.js";

/**
 * @import { Call } from "../engines/wasm.js"
 * @import { Data } from "../exported.js"
 * @import { Callee } from "./formats.js"
 */

/** A function takes arrays and settings, and gives arrays. */
export class Host {
  /** @type {Record<string, any>} The functions that run models. */
  runs = {};
  /** @type {(call: Call) => Callee | undefined} The plan that does all the work of a call, if there is one. */
  callee = () => undefined;
  /** @type {any} It has the present run's other functions, and in `immediate` any that the kernels may call. */
  medium;

  /** @type {(call: Call, inputs: Data[]) => Promise<Data[]>} */
  async answer({ name, settings, results }, inputs) {
    const given = await (name in this.runs ? this.runs : this.medium)[name](inputs, settings);
    return results.map(({ dataType, shape }, i) => {
      if (given[i].length !== shape.reduce((a, b) => a * b, 1))
        throw new RangeError(`${name} gave ${given[i].length} values for the shape [${shape}]`);
      return converted(given[i], dataType);
    });
  }
}

// Reads a task's answer from a graph's outputs, by the form that `tasks/forms.py` has written.

import { zeros } from "../arrays.js";

/**
 * @import { Data, Tensor, TensorInfo } from "../exported.js"
 * @import { Form } from "../export/formats.js"
 */

/**
 * A number, or nested lists of them.
 *
 * @type {(data: Data, shape: number[], axis: number, row: number) => any}
 */
function nested(data, shape, axis, row) {
  if (axis === shape.length) return data[row];
  const items = [];
  for (let i = 0; i < shape[axis]; i++) items.push(nested(data, shape, axis + 1, row * shape[axis] + i));
  return items;
}

/**
 * @param {Form} form
 * @param {Tensor[]} outputs
 * @param {any} medium
 * @param {number} depth How many lists the form stands in.
 * @param {number} row Its row, with the axes of those lists counted as one.
 * @returns {any}
 */
export function filled([tag, first, second], outputs, medium, depth = 0, row = 0) {
  const value = () => nested(outputs[first].data, outputs[first].shape, depth, row);
  switch (tag) {
    case "value":
      return value();
    case "tensor":
      return outputs[first];
    case "rows": {
      const length = outputs[first].shape[depth];
      const items = [];
      for (let i = row * length; i < (row + 1) * length; i++)
        if (outputs[first].data[i]) items.push(filled(second, outputs, medium, depth + 1, i));
      return items;
    }
    case "chosen": {
      const used = value();
      return structuredClone(second.filter((/** @type {unknown} */ _, /** @type {number} */ i) => used[i]));
    }
    case "name":
      return second[value()] ?? String(value());
    case "named":
      return Object.fromEntries(
        value().map((/** @type {number} */ x, /** @type {number} */ i) => [second[i], x]),
      );
    case "made":
      return depth ? medium[first][row] : medium[first];
    case "fields":
      return Object.fromEntries(
        Object.keys(first)
          .map((key) => [key, filled(first[key], outputs, medium, depth, row)])
          .filter(([, value]) => value !== undefined), // what the medium wasn't asked to make
      );
    default:
      return structuredClone(first);
  }
}

/**
 * One answer for a list of them. Its tensors have the rows of all.
 *
 * @param {Form} form It has fields, which are tensors and constants.
 * @param {any[]} answers
 * @param {TensorInfo[]} outputs Those of the graph.
 */
export function stacked([, fields], answers, outputs) {
  const field = (/** @type {string} */ key) => {
    const [tag, first] = fields[key];
    if (tag !== "tensor") return first;
    const [{ dataType }, [rows, ...rest]] = [outputs[first], outputs[first].shape];
    const shape = [rows * answers.length, ...rest];
    const data = /** @type {Float32Array} */ (zeros({ dataType: /** @type {any} */ (dataType), shape }));
    for (const [i, answer] of answers.entries()) data.set(answer[key].data, i * answer[key].data.length);
    return { data, shape };
  };
  return Object.fromEntries(Object.keys(fields).map((key) => [key, field(key)]));
}

// Reads a task's answer from a graph's outputs, by the form that `tasks/forms.py` has written.

/**
 * @import { Data, Tensor } from "../exported.js"
 * @import { Form } from "../export/formats.js"
 */

/**
 * A number, or nested lists of them.
 *
 * @type {(data: Data, shape: number[], row: number) => any}
 */
function nested(data, [length, ...rest], row) {
  if (length === undefined) return data[row];
  if (!rest.length)
    return Array.from(/** @type {Float32Array} */ (data.subarray(row * length, (row + 1) * length)));
  return Array.from({ length }, (_, i) => nested(data, rest, row * length + i));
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
  const value = () => nested(outputs[first].data, outputs[first].shape.slice(depth), row);
  switch (tag) {
    case "value":
      return value();
    case "rows": {
      const length = outputs[first].shape[depth];
      const items = [];
      for (let i = row * length; i < (row + 1) * length; i++)
        if (outputs[first].data[i]) items.push(filled(second, outputs, medium, depth + 1, i));
      return items;
    }
    case "name":
      return second[value()] ?? String(value());
    case "named":
      return Object.fromEntries(
        value().map((/** @type {number} */ x, /** @type {number} */ i) => [second[i], x]),
      );
    case "made":
      return medium[first];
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

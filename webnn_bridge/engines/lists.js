// Reads lists that may be Python's, with no copy of the arrays in them.

/**
 * @import { List, Values } from "./engine.js"
 */

/**
 * @template Item, PythonItem
 * @param {List<Item, PythonItem>} list
 * @param {number} index
 */
export function item(list, index) {
  return "get" in list ? list.get(index) : list[index];
}

/**
 * An item of `values`. Its `bytes` go stale if Python's heap grows, and must be released after use.
 *
 * @param {Values} values
 * @param {number} index
 * @returns {{ tensor?: number, bytes?: Uint8Array, release?(): void }}
 */
export function lend(values, index) {
  const value = item(values, index);
  if (typeof value !== "object") return { tensor: value };
  if (value instanceof Uint8Array) return { bytes: value };
  const buffer = value.getBuffer("u8");
  value.destroy();
  return { bytes: /** @type {Uint8Array} */ (buffer.data), release: () => buffer.release() };
}

/**
 * @template T
 * @param {Values} values
 * @param {number} index Of an item that is bytes.
 * @param {(bytes: Uint8Array) => T} use
 */
export function borrow(values, index, use) {
  const { bytes, release } = lend(values, index);
  try {
    return use(/** @type {Uint8Array} */ (bytes));
  } finally {
    release?.();
  }
}

/**
 * What each of `values` is: the number of a tensor, true for bytes, or undefined for zeros.
 *
 * @param {Values} values
 */
export function kinds(values) {
  return Array.from({ length: values.length }, (_, index) => {
    const value = item(values, index);
    if (typeof value !== "object") return value;
    if ("destroy" in value) value.destroy();
    return true;
  });
}

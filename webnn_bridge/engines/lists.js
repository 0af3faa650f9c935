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

/**
 * Values that lie for good in one of Python's arrays, so that a run needn't borrow each.
 *
 * @param {import("pyodide/ffi").PyBuffer} lent
 * @param {string} spans The start and the end of each, as JSON.
 */
export function pin(lent, spans) {
  const array = /** @type {typeof lent} */ (lent.copy());
  /** @type {[number, number][]} */
  const places = JSON.parse(spans);
  const look = () => {
    const buffer = array.getBuffer("u8");
    const bytes = /** @type {Uint8Array} */ (buffer.data);
    buffer.release(); // the array itself keeps its memory
    return places.map((place) => bytes.subarray(...place));
  };
  let views = look();
  return {
    length: places.length,
    get(/** @type {number} */ index) {
      if (!views[index].length) views = look(); // Python's heap has grown
      return views[index];
    },
    release: () => array.destroy(),
  };
}

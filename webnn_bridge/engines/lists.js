// Reads lists that may be Python's, with no copy of the arrays in them.

/**
 * @import { Arrays, List, Values } from "./engine.js"
 */

/** @type {import("pyodide/ffi").PyBuffer} An array that Python has lent for good, by which its heap is found. */
let anchor;
/** @type {ArrayBufferLike} */
let heap = new ArrayBuffer(0);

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
 * @param {Arrays | Values} values
 * @param {number} index
 * @returns {{ tensor?: number, bytes?: Uint8Array, release?(): void }}
 */
export function lend(values, index) {
  const value = "get" in values ? values.get(index) : values[index];
  if (typeof value !== "object") return { tensor: value };
  if (value instanceof Uint8Array) return { bytes: value };
  const buffer = value.getBuffer("u8");
  value.destroy();
  return { bytes: /** @type {Uint8Array} */ (buffer.data), release: () => buffer.release() };
}

/**
 * @template T
 * @param {Arrays | Values} values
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
  const found = [];
  for (let index = 0; index < values.length; index++) {
    const value = item(values, index);
    found.push(typeof value === "object" || value);
  }
  return found;
}

/**
 * An engine's method, for values that are spelled as by `addresses` in `backends/engine.py`.
 *
 * @param {any} engine
 * @param {string} name Of a method that takes a plan's number and then values.
 * @param {import("pyodide/ffi").PyBuffer} lent Any array.
 */
export function byAddresses(engine, name, lent) {
  const method = engine[name];
  anchor ??= /** @type {typeof lent} */ (lent.copy());
  return (/** @type {number} */ plan, /** @type {string} */ json, /** @type {unknown[]} */ ...rest) => {
    /** @type {(number | [number, number] | null)[]} */
    const items = JSON.parse(json);
    const get = (/** @type {number} */ index) => {
      const value = items[index];
      return Array.isArray(value) ? new Uint8Array(pythonsHeap(), value[0], value[1]) : (value ?? undefined);
    };
    return method(plan, { length: items.length, get }, ...rest);
  };
}

/** The buffer is detached, and so empty, once the heap has grown. */
function pythonsHeap() {
  if (!heap.byteLength) {
    const view = anchor.getBuffer("u8");
    heap = view.data.buffer;
    view.release();
  }
  return heap;
}

// Calls between a page and a worker, in both directions.

/** @typedef {Pick<MessagePort, "postMessage"> & { onmessage: any }} Port */

/** Whether a value is an array, or an object of no class. */
export const isPlain = (/** @type {any} */ value) => Array.isArray(value) || value?.constructor === Object;

/**
 * A value with `change` applied to everything in its arrays and plain objects.
 *
 * @type {(value: any, change: (item: any) => any) => any}
 */
export function mapped(value, change) {
  const changed = change(value);
  if (changed !== value || !isPlain(value)) return changed;
  if (Array.isArray(value)) return value.map((item) => mapped(item, change));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapped(item, change)]));
}

/** What was thrown, if a message can hold it, or else its words. An error keeps its standard type in a message. */
export function sendable(/** @type {unknown} */ thrown) {
  try {
    return structuredClone(thrown);
  } catch {
    return new Error(String(thrown));
  }
}

export class Channel {
  #port;
  /** @type {Map<number, { resolve(value: any): void, reject(error: unknown): void }>} */
  #pending = new Map();
  #lastId = 0;
  /** @type {Error | undefined} */
  #ended;

  /**
   * @param {Port} port
   * @param {Record<string, (...args: any[]) => unknown>} functions What the other side may call. Calls begin in order.
   */
  constructor(port, functions) {
    this.#port = port;
    port.onmessage = async (/** @type {MessageEvent} */ { data: { id, name, args, ...reply } }) => {
      if (!name) return this.#settle(id, reply);
      try {
        port.postMessage({ id, value: await functions[name](...args) });
      } catch (error) {
        port.postMessage({ id, error: sendable(error) });
      }
    };
  }

  /** @type {(name: string, args?: unknown[], transfer?: Transferable[]) => Promise<any>} */
  call(name, args = [], transfer = []) {
    return new Promise((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      this.#port.postMessage({ id: ++this.#lastId, name, args }, transfer);
      this.#pending.set(this.#lastId, { resolve, reject });
    });
  }

  /** A call whose outcome doesn't matter. */
  tell(/** @type {string} */ name, /** @type {unknown[]} */ ...args) {
    this.call(name, args).catch(() => {});
  }

  /** Fail the calls that are under way, and all later ones. */
  end(/** @type {Error} */ error) {
    this.#ended ??= error;
    this.#port.onmessage = null;
    for (const id of this.#pending.keys()) this.#settle(id, { error });
  }

  /** @type {(id: number, reply: { value?: unknown, error?: unknown }) => void} */
  #settle(id, reply) {
    const caller = this.#pending.get(id);
    this.#pending.delete(id);
    if ("error" in reply) caller?.reject(reply.error);
    else caller?.resolve(reply.value);
  }
}

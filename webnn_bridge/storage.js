// Bytes by name, in IndexedDB. A transaction is all or nothing, so an interrupted write leaves the old ones.

/**
 * @typedef {object} Shelf
 * @property {(name: string) => Promise<Uint8Array | undefined>} get
 * @property {(name: string, bytes: Uint8Array<ArrayBuffer>) => Promise<unknown>} put
 */

const STORE = "files";

/**
 * @template T
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => IDBRequest<T>} ask
 * @returns {Promise<T>}
 */
function transact(mode, ask) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("litewebnn", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      try {
        const transaction = opening.result.transaction(STORE, mode, { durability: "strict" });
        const request = ask(transaction.objectStore(STORE));
        transaction.oncomplete = () => resolve(request.result);
        transaction.onabort = () => reject(transaction.error ?? new Error("the transaction was aborted"));
      } catch (error) {
        reject(error);
      } finally {
        opening.result.close(); // once the transaction has ended
      }
    };
  });
}

/** @type {Shelf} */
const database = {
  get: (name) => transact("readonly", (store) => store.get(name)),
  put: write,
};

/**
 * Kept downloads can be had again, so they give way.
 *
 * @type {Shelf["put"]}
 */
function write(name, bytes) {
  return transact("readwrite", (store) => store.put(bytes, name)).catch(async (error) => {
    if (error?.name !== "QuotaExceededError") throw error;
    if (await forget().catch(() => false)) return write(name, bytes);
    throw new DOMException("the browser's storage for this site is full", error.name);
  });
}

/** Empty the cache of `downloads.js`, and say whether it held anything. */
async function forget() {
  const files = await caches.open("litewebnn-files");
  const keys = await files.keys();
  return (await Promise.all(keys.map((key) => files.delete(key)))).includes(true);
}

/** @returns {Shelf} Under `litewebnn exec` the browser ends with the command, which lends a shelf on disk. */
const shelf = () => Reflect.get(globalThis, "litewebnnShelf") ?? database;

/** @param {string} name */
export function get(name) {
  return shelf().get(name);
}

/**
 * @param {string} name
 * @param {import("pyodide/ffi").PyBuffer} data
 */
export async function put(name, data) {
  const view = data.getBuffer("u8");
  const [bytes, heap] = [/** @type {Uint8Array} */ (view.data).slice(), view.data.buffer.byteLength];
  view.release();
  // `python.js` says why. Only a Pyodide that something else has started can grow so far.
  if (heap > 2 ** 31)
    throw new RangeError("Python's heap is over 2 GiB, where Pyodide garbles what it copies");
  await shelf().put(name, bytes);
}

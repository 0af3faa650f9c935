// Bytes by name, in IndexedDB. A transaction is all or nothing, so an interrupted write leaves the old ones.

/**
 * @typedef {object} Store
 * @property {(name: string) => Promise<Uint8Array | undefined>} get
 * @property {(name: string, bytes: Uint8Array<ArrayBuffer>) => Promise<unknown>} put
 */

const OBJECT_STORE = "files";

/**
 * @template T
 * @param {IDBTransactionMode} mode
 * @param {(objects: IDBObjectStore) => IDBRequest<T>} ask
 * @returns {Promise<T>}
 */
function transact(mode, ask) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("litewebnn", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore(OBJECT_STORE);
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      try {
        const transaction = opening.result.transaction(OBJECT_STORE, mode, { durability: "strict" });
        const request = ask(transaction.objectStore(OBJECT_STORE));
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

/** @type {Store} */
const database = {
  get: (name) => transact("readonly", (objects) => objects.get(name)),
  put: write,
};

/**
 * Kept downloads can be had again, so they give way.
 *
 * @type {Store["put"]}
 */
function write(name, bytes) {
  return transact("readwrite", (objects) => objects.put(bytes, name)).catch(async (error) => {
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

/** @returns {Store} Under `litewebnn exec` the browser ends with the command, which lends a store on disk. */
const store = () => Reflect.get(globalThis, "litewebnnStore") ?? database;

/** @param {string} name */
export function get(name) {
  return store().get(name);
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
  await store().put(name, bytes);
}

// Bytes by name, in IndexedDB. A transaction is all or nothing, so an interrupted write leaves the old ones.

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

/** @param {string} name */
export const get = (name) => transact("readonly", (store) => store.get(name));

/**
 * @param {string} name
 * @param {import("pyodide/ffi").PyBuffer} data
 */
export async function put(name, data) {
  const view = data.getBuffer("u8");
  const [bytes, heap] = [view.data.slice(), view.data.buffer.byteLength];
  view.release();
  // `python.js` says why. Only a Pyodide that something else has started can grow so far.
  if (heap > 2 ** 31)
    throw new RangeError("Python's heap is over 2 GiB, where Pyodide garbles what it copies");
  await transact("readwrite", (store) => store.put(bytes, name));
}

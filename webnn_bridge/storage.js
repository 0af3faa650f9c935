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
 * @param {Uint8Array} bytes
 */
export const put = (name, bytes) => transact("readwrite", (store) => store.put(bytes, name));

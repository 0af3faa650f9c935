// The visitor's classes and pictures, kept in IndexedDB and the same in all of the page's tabs.
// Each is a record of its own, so no tab can write over what another has added.

/**
 * @typedef {{ id: string, number: number, name: string }} Class
 * @typedef {{ id: string, classId: string, added: number, jpeg: ArrayBuffer }} Picture WebKit's private mode keeps no Blob.
 * @typedef {Class | Picture} Item
 * @typedef {{ put?: Item[], remove?: string[] }} Change
 */

const NAME = `litewebnn-teach ${new URL(".", import.meta.url).pathname}`;
const STORE = "items";
/** @type {Class[]} A lesson has at least two classes. These make up the number, and are stored once they are used. */
const BLANKS = [1, 2].map((number) => ({ id: String(number), number, name: "" }));

export const newId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

/**
 * @template T
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => T} ask
 * @returns {Promise<T>}
 */
function transact(mode, ask) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open(NAME, 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE, { keyPath: "id" });
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      try {
        const transaction = opening.result.transaction(STORE, mode);
        const result = ask(transaction.objectStore(STORE));
        transaction.oncomplete = () => resolve(result);
        transaction.onabort = () => reject(transaction.error ?? new Error("the transaction was aborted"));
      } catch (error) {
        reject(error);
      } finally {
        opening.result.close(); // once the transaction has ended
      }
    };
  });
}

/** It fires "change" when its items have changed, here or in another tab, and when `storage` has. */
export class Lesson extends EventTarget {
  /** @type {"reading" | "writing" | "kept" | "full" | "refused"} With the last two, it goes on in memory. */
  storage = "reading";
  /** @type {Map<string, Item>} */
  #items = new Map();
  /** @type {Set<string>} The ids of the items that this tab has changed and the database hasn't yet. */
  #unsaved = new Set();
  #tabs = new BroadcastChannel(NAME);
  #writing = Promise.resolve();

  constructor() {
    super();
    this.#writing = transact("readonly", (store) => store.getAll()).then(
      ({ result }) => this.#apply({ put: result.filter(({ id }) => !this.#items.has(id)) }, "kept"),
      () => this.#apply({}, "refused"),
    );
    const read = this.#writing;
    this.#tabs.onmessage = ({ data }) => read.then(() => this.#apply(data));
  }

  /** What the visitor has made. */
  get items() {
    return [...this.#items.values()];
  }

  get classes() {
    const own = this.items.filter((item) => "number" in item);
    const blanks = BLANKS.filter(({ id }) => !this.#items.has(id)).slice(0, Math.max(0, 2 - own.length));
    return [...own, ...blanks].sort((a, b) => a.number - b.number);
  }

  /** @param {string} classId */
  picturesOf(classId) {
    const pictures = this.items.filter((item) => "jpeg" in item);
    return pictures.filter((picture) => picture.classId === classId).sort((a, b) => b.added - a.added);
  }

  /** Whether a picture would be lost if the page closed now. */
  get hasUnsavedPictures() {
    return this.items.some((item) => "jpeg" in item && this.#unsaved.has(item.id));
  }

  /** @param {Change} change */
  change(change) {
    for (const id of [...(change.remove ?? []), ...(change.put ?? []).map(({ id }) => id)])
      this.#unsaved.add(id);
    this.#apply(change, this.storage === "kept" ? "writing" : this.storage);
    this.#writing = this.#writing.then(() => this.#write());
    this.#tabs.postMessage(change);
  }

  /** @param {Change} change */
  #apply({ put = [], remove = [] }, storage = this.storage) {
    for (const id of remove) this.#items.delete(id);
    for (const item of put) this.#items.set(item.id, item);
    this.storage = storage;
    this.dispatchEvent(new Event("change"));
  }

  /** Write all that is unsaved, and so try again what failed before. Removals go first, since they make room. */
  async #write() {
    const written = [...this.#unsaved].map((id) => ({ id, item: this.#items.get(id) }));
    if (!written.length) return;
    try {
      await transact("readwrite", (store) => written.map(({ id, item }) => item || store.delete(id)));
      await transact("readwrite", (store) => written.map(({ item }) => item && store.put(item)));
      for (const { id, item } of written) if (item === this.#items.get(id)) this.#unsaved.delete(id);
      this.#apply({}, this.#unsaved.size ? "writing" : "kept");
    } catch (error) {
      this.#apply({}, /** @type {Error} */ (error).name === "QuotaExceededError" ? "full" : "refused");
    }
    // Another tab may have changed one of them meanwhile.
    if (this.storage === "writing") await this.#write();
  }
}

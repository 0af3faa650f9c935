// The page's side of a Python script that runs in a worker.

export class PythonWorker {
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  /** @type {Map<number, { resolve(value: any): void, reject(error: Error): void }>} */
  #pending = new Map();
  #nextId = 0;
  /** @type {Error | undefined} */
  #ended;

  /**
   * Start Python in a worker, and run a script there.
   *
   * @param {string | URL} script Its URL. It may `await` at the top level, and `lw.fetch` takes
   *   relative URLs from the folder that it is in.
   * @param {{ files?: (string | URL)[] }} options As for `startPython`.
   */
  static async start(script, { files = [] } = {}) {
    const absolute = (/** @type {string | URL} */ url) => new URL(url, location.href).href;
    const worker = new PythonWorker();
    try {
      await worker.#ask({ script: absolute(script), files: files.map(absolute) });
    } catch (error) {
      worker.close();
      throw error;
    }
    return worker;
  }

  constructor() {
    this.#worker.onerror = (event) => this.#end(event.message ?? "the Python worker couldn't start");
    this.#worker.onmessage = ({ data: { id, value, error } }) => {
      const caller = this.#pending.get(id);
      this.#pending.delete(id);
      if (error === undefined) caller?.resolve(value);
      else caller?.reject(new Error(error));
    };
  }

  /**
   * Call one of the script's functions, which may be `async`. Objects become dicts, and typed arrays
   * become memoryviews; dicts, lists and NumPy's vectors come back as objects, arrays and typed arrays.
   *
   * @param {string} name
   * @param {...unknown} args
   */
  call(name, ...args) {
    return this.#ask({ name, args });
  }

  /** Stop the worker. Calls that are under way fail. */
  close() {
    this.#end("the Python worker is closed");
  }

  /**
   * @param {object} request
   * @returns {Promise<any>}
   */
  #ask(request) {
    return new Promise((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      const id = this.#nextId++;
      this.#worker.postMessage({ id, ...request });
      this.#pending.set(id, { resolve, reject });
    });
  }

  /** @param {string} why */
  #end(why) {
    this.#worker.terminate();
    this.#ended = new Error(why);
    for (const caller of this.#pending.values()) caller.reject(this.#ended);
    this.#pending.clear();
  }
}

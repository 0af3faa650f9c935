// Starts Python, with NumPy and litewebnn, on this thread.

const RUNTIME = new URL("../pyodide/", import.meta.url);

/** @param {string | URL} url */
export async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`can't fetch ${url}: the server answered ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

/**
 * Start Python from the files that `litewebnn site` wrote.
 *
 * @param {{ files?: (string | URL)[] }} options `files`, such as models, are fetched meanwhile, and put in
 *   Python's working folder under the last parts of their URLs.
 * @returns {Promise<import("pyodide").PyodideAPI>}
 */
export async function startPython({ files = [] } = {}) {
  const [python, ...contents] = await Promise.all([loadRuntime(), ...files.map(download)]);
  for (const [i, url] of files.entries()) {
    const { pathname } = new URL(url, RUNTIME);
    python.FS.writeFile(decodeURIComponent(pathname.slice(pathname.lastIndexOf("/") + 1)), contents[i]);
  }
  return python;
}

/**
 * Past 2 GiB of heap, Pyodide silently copies zeros in the place of strings and buffers. A `MemoryError` is better.
 *
 * @param {WebAssembly.Memory} memory
 */
function cap(memory) {
  const grow = memory.grow.bind(memory);
  memory.grow = (/** @type {any} */ pages) => {
    if (memory.buffer.byteLength + pages * 65536 > 2 ** 31) throw new RangeError("the heap is full");
    return grow(pages);
  };
}

async function loadRuntime() {
  /** @type {typeof import("pyodide")} */
  const { loadPyodide } = await import(new URL("pyodide.mjs", RUNTIME).href);
  const python = await loadPyodide({ indexURL: RUNTIME.href, packages: ["litewebnn"] });
  cap(/** @type {any} */ (python)._module.memory);
  const missing = ["numpy", "flatbuffers", "litewebnn"].filter((name) => !python.loadedPackages[name]);
  if (missing.length) throw new Error(`couldn't load ${missing.join(" and ")} from ${RUNTIME}`);
  return python;
}

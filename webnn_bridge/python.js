// Starts Python, with NumPy and litewebnn, on this thread.

const RUNTIME = new URL("../pyodide/", import.meta.url);
const HEAP_BYTES = 2 ** 31;

/** @type {(message: string) => never} */
function fail(message) {
  throw new Error(message);
}

/** @param {any} reason A promise may reject with anything. */
const textOf = (reason) => String(reason?.message || reason?.name || reason);

/** @param {string | URL} url */
export async function download(url) {
  const response = await fetch(url).catch((error) => fail(`can't fetch ${url}: ${textOf(error)}`));
  if (!response.ok) fail(`can't fetch ${url}: the server answered ${response.status}`);
  if (Number(response.headers.get("Content-Length")) >= HEAP_BYTES) {
    response.body?.cancel();
    fail(`there isn't enough memory to hold ${url}; in a browser, Python has 2 GiB in all`);
  }
  const cut = () => fail(`the download of ${url} was cut short, or is too large to hold`);
  return new Uint8Array(await response.arrayBuffer().catch(cut));
}

/** @param {string | URL} url */
export async function downloadText(url) {
  const bytes = await download(url);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    fail(`${url} is not UTF-8 text`);
  }
}

/** @param {string | URL} url */
function nameOf(url) {
  const name = String(new URL(url, RUNTIME).pathname.split("/").pop());
  try {
    return decodeURIComponent(name);
  } catch {
    return name; // its % is no escape
  }
}

/**
 * Start Python from the files that `litewebnn site` wrote.
 *
 * @param {{ files?: (string | URL)[] }} options `files`, such as models, are fetched meanwhile, and put in
 *   Python's working folder under the last parts of their URLs.
 * @returns {Promise<import("pyodide").PyodideAPI>}
 */
export async function startPython({ files = [] } = {}) {
  const names = files.map(nameOf);
  for (const [i, name] of names.entries()) {
    const first = names.indexOf(name);
    if (!/^[^/]+$/.test(name)) fail(`${files[i]} doesn't end in a file's name`);
    if (first < i) fail(`${files[first]} and ${files[i]} would both be ${name} in Python's folder`);
  }
  const [python, ...contents] = await Promise.all([loadRuntime(), ...files.map(download)]);
  for (const [i, name] of names.entries()) python.FS.writeFile(name, contents[i]);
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
    if (memory.buffer.byteLength + pages * 65536 > HEAP_BYTES) throw new RangeError("the heap is full");
    return grow(pages);
  };
}

/** @type {(name: string) => (error: unknown) => never} */
const blame = (name) => (error) => fail(`can't load ${RUNTIME}${name}: ${textOf(error)}`);

/**
 * A browser streams only what has WebAssembly's type, which older servers don't know.
 *
 * @param {Response | PromiseLike<Response>} source
 */
async function typed(source) {
  const [response, type] = [await source, "application/wasm"];
  if (!response.ok || response.headers.get("Content-Type") === type) return response;
  return new Response(response.body, { headers: { "Content-Type": type } });
}

/**
 * If its WebAssembly doesn't compile, Pyodide logs that and waits for ever. Only the call itself can tell.
 *
 * @template T
 * @param {Promise<T>} loading
 * @returns {Promise<T>}
 */
function watched(loading) {
  const { instantiateStreaming } = WebAssembly;
  return new Promise((resolve, reject) => {
    WebAssembly.instantiateStreaming = (source, imports) => {
      if (!imports?.env?.JsvError_Check) return instantiateStreaming(source, imports);
      const result = instantiateStreaming(typed(source), imports);
      result.catch(blame("pyodide.asm.wasm")).catch(reject);
      return result;
    };
    loading.then(resolve, reject);
  }).finally(() => Object.assign(WebAssembly, { instantiateStreaming }));
}

async function loadRuntime() {
  /** @type {[typeof import("pyodide"), any]} */
  const [{ loadPyodide }, lockFileContents] = await Promise.all([
    import(`${RUNTIME}pyodide.module.js`).catch(blame("pyodide.module.js")),
    downloadText(`${RUNTIME}pyodide-lock.json`).then((text) =>
      new Response(text).json().catch(blame("pyodide-lock.json")),
    ),
  ]);
  const [indexURL, packageBaseUrl] = [RUNTIME.href, RUNTIME.href];
  const loading = loadPyodide({ indexURL, packageBaseUrl, lockFileContents, packages: ["litewebnn"] });
  const python = await watched(loading).catch((error) => {
    if (error?.name !== "ExitStatus") throw error instanceof Error ? error : new Error(textOf(error));
    fail(`Python exited as it started: ${RUNTIME}python_stdlib.zip is missing or damaged`);
  });
  cap(/** @type {any} */ (python)._module.memory);
  const missing = ["numpy", "flatbuffers", "litewebnn"].filter((name) => !python.loadedPackages[name]);
  if (missing.length) fail(`can't load the wheel of ${missing.join(" or ")} from ${RUNTIME}`);
  return python;
}

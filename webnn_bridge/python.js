// Starts Python, with NumPy and litewebnn, on this thread.

import { download as downloadByHash } from "./downloads.js";
import { revisit } from "./revisits.js";
import { runtimeFiles } from "./runtime_files.js";

/**
 * @import { Files, Source } from "./client.js"
 * @import { RuntimeFiles } from "./runtime_files.js"
 */

const WASM = "pyodide.asm.wasm";
const CORE = [WASM, "python_stdlib.zip", "pyodide-lock.json", "pyodide.module.js.bin", "pyodide.asm.js.bin"];
const HEAP_BYTES = 2 ** 31;

/** @type {(message: string) => never} */
function fail(message) {
  throw new Error(message);
}

/** @param {any} reason A promise may reject with anything. */
const textOf = (reason) => String(reason?.message || reason?.name || reason);

/** @param {string | URL} url */
export async function download(url) {
  const response = await revisit(url).catch((error) => fail(`can't fetch ${url}: ${textOf(error)}`));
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
  if (String(url).startsWith("data:"))
    fail("a data: URL has no file's name, so give `files` as { name: url }");
  const name = String(new URL(url, "file:///").pathname.split("/").pop());
  try {
    return decodeURIComponent(name);
  } catch {
    return name; // its % is no escape
  }
}

/** @param {Source} source */
const described = (source) => (typeof source === "object" && "url" in source ? source : { url: source });

/**
 * Start Python from the files that `litewebnn site` wrote.
 *
 * @param {{ files?: Files }} options
 */
export function startPython({ files = [] } = {}) {
  return startFrom(runtimeFiles(), files);
}

/**
 * @param {RuntimeFiles} runtime
 * @param {Files} files They are fetched meanwhile, and put in Python's working folder.
 */
export async function startFrom(runtime, files) {
  const sources = Object.values(files).map(described);
  const names = Array.isArray(files) ? sources.map(({ url }) => nameOf(url)) : Object.keys(files);
  for (const [i, name] of names.entries()) {
    const [first, { url }] = [names.indexOf(name), sources[i]];
    if (!/^[^/]+$/.test(name)) fail(`${Array.isArray(files) ? url : name} doesn't end in a file's name`);
    if (first < i) fail(`${sources[first].url} and ${url} would both be ${name} in Python's folder`);
  }
  const downloads = sources.map((file) =>
    "sha256" in file ? downloadByHash(file.url, file) : download(file.url),
  );
  const [python, ...contents] = await Promise.all([loadRuntime(runtime), ...downloads]);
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

/**
 * If its WebAssembly doesn't compile, Pyodide logs that and waits for ever. Only the call itself can tell.
 *
 * @template T
 * @param {Promise<T>} loading
 * @param {string} url
 * @returns {Promise<T>}
 */
function watched(loading, url) {
  const { instantiateStreaming } = WebAssembly;
  return new Promise((resolve, reject) => {
    WebAssembly.instantiateStreaming = (source, imports) => {
      if (!imports?.env?.JsvError_Check) return instantiateStreaming(source, imports);
      const result = instantiateStreaming(source, imports);
      result.catch((error) => reject(new Error(`can't load ${url}: ${textOf(error)}`)));
      return result;
    };
    loading.then(resolve, reject);
  }).finally(() => Object.assign(WebAssembly, { instantiateStreaming }));
}

/**
 * One of Pyodide's two scripts, as `hosting/listing.py` packs them.
 *
 * @param {BufferSource} packed
 * @param {(url: URL, init?: RequestInit) => Promise<Response>} fetch What it is to fetch with.
 */
async function unpack(packed, fetch) {
  const text = new Response(packed).body?.pipeThrough(new DecompressionStream("gzip"));
  const script = new Blob([await new Response(text).arrayBuffer()], { type: "text/javascript" });
  const url = URL.createObjectURL(script);
  try {
    const module = await import(/* @vite-ignore */ url);
    module.useFetch(fetch);
    return module;
  } catch (error) {
    fail(`can't run Pyodide's script; does the page's policy allow blob: in script-src? ${textOf(error)}`);
  } finally {
    URL.revokeObjectURL(url);
  }
}

/**
 * @param {RuntimeFiles} runtime
 * @returns {Promise<import("pyodide").PyodideAPI>}
 */
async function loadRuntime(runtime) {
  const folder = new URL(".", runtime[WASM].url).href;
  const get = (/** @type {string} */ name) => downloadByHash(runtime[name].url, runtime[name]);
  const early = new Map(CORE.map((name) => [name, get(name)]));
  /** @type {unknown} Pyodide only logs why a wheel didn't come. */
  let failure;

  /** @param {string} name */
  function take(name) {
    const bytes = early.get(name) ?? get(name);
    early.delete(name);
    bytes.catch((error) => (failure ??= error));
    return bytes;
  }

  /** @type {Parameters<typeof unpack>[1]} */
  async function answer(url, init) {
    const name = String(url).slice(folder.length);
    if (!String(url).startsWith(folder) || !Object.hasOwn(runtime, name)) return fetch(url, init);
    return new Response(await take(name), {
      headers: name === WASM ? { "Content-Type": "application/wasm" } : {},
    });
  }

  const [{ loadPyodide }, { default: createPyodideModule }, lockFileContents] = await Promise.all([
    take("pyodide.module.js.bin").then((bytes) => unpack(bytes, answer)),
    take("pyodide.asm.js.bin").then((bytes) => unpack(bytes, answer)),
    take("pyodide-lock.json").then((bytes) => new Response(bytes).json()),
    ...early.values(),
  ]);
  const places = { indexURL: folder, packageBaseUrl: folder };
  const loading = loadPyodide({ ...places, createPyodideModule, lockFileContents, packages: ["litewebnn"] });
  const python = await watched(loading, runtime[WASM].url).catch((error) => {
    throw error instanceof Error ? error : new Error(`Python didn't start: ${textOf(error)}`);
  });
  if (failure) throw failure;
  cap(python._module.memory);
  const missing = ["numpy", "flatbuffers", "litewebnn"].filter((name) => !python.loadedPackages[name]);
  if (missing.length) fail(`can't load the wheel of ${missing.join(" or ")} from ${folder}`);
  return python;
}

// Starts Python, with NumPy and litewebnn, on this thread.

import { download as downloadByHash } from "./downloads.js";
import { revisit } from "./revisits.js";
import { runtimeFiles } from "./runtime_files.js";

/**
 * @import { Files, Source } from "./client.js"
 * @import { RuntimeFiles } from "./runtime_files.js"
 */

const WASM = "pyodide.asm.wasm";
/** The packages that every page loads. `hosting/listing.py` packs each for the browser to unpack. */
const PACKAGES = ["numpy", "flatbuffers", "litewebnn"];
const STANDARD_LIBRARY = "/lib/python-stdlib";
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

/** @param {BufferSource} packed */
function gunzip(packed) {
  return new Response(new Response(packed).body?.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

/**
 * Write a package's files. Pyodide's own installer would unzip them in Python, and then link every library.
 * This way Python links a library when it is first imported.
 *
 * @param {any} FS Emscripten's file system.
 * @param {string} folder
 * @param {ArrayBuffer} archive A line of JSON that gives each file's path and size, and then their contents.
 */
function install(FS, folder, archive) {
  const bytes = new Uint8Array(archive);
  let offset = bytes.indexOf("\n".charCodeAt(0)) + 1;
  const sizes = JSON.parse(new TextDecoder().decode(bytes.subarray(0, offset)));
  const parents = Object.keys(sizes).map((path) => path.slice(0, path.lastIndexOf("/") + 1));
  for (const parent of new Set(parents)) FS.mkdirTree(`${folder}/${parent}`);
  for (const [path, size] of Object.entries(sizes)) {
    FS.writeFile(`${folder}/${path}`, bytes.subarray(offset, offset + size), { canOwn: true });
    offset += size;
  }
}

/**
 * One of Pyodide's two scripts, as `hosting/listing.py` packs them.
 *
 * @param {BufferSource} packed
 * @param {(url: URL, init?: RequestInit) => Promise<Response>} fetch What it is to fetch with.
 */
async function unpack(packed, fetch) {
  const script = new Blob([await gunzip(packed)], { type: "text/javascript" });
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
  const wasm = get(WASM);
  /** @type {unknown} Pyodide only logs why a wheel didn't come. */
  let failure;

  /** @type {Parameters<typeof unpack>[1]} */
  async function answer(url, init) {
    const name = String(url).slice(folder.length);
    if (!String(url).startsWith(folder)) return fetch(url, init);
    if (name === WASM) return new Response(await wasm, { headers: { "Content-Type": "application/wasm" } });
    // `fsInit` writes the standard library as files, since Python reads each module of a ZIP file twice.
    if (name === "python_stdlib.zip") return new Response("");
    if (!Object.hasOwn(runtime, name)) return fetch(url, init);
    const bytes = get(name);
    bytes.catch((error) => (failure ??= error));
    return new Response(await bytes);
  }

  const core = Promise.all([
    get("pyodide.module.js.bin").then((bytes) => unpack(bytes, answer)),
    get("pyodide.asm.js.bin").then((bytes) => unpack(bytes, answer)),
    get("pyodide-lock.json").then((bytes) => new Response(bytes).json()),
    get("python_stdlib.bin").then(gunzip),
    wasm,
  ]);
  const packages = Promise.all(PACKAGES.map((name) => get(`${name}.bin`).then(gunzip)));
  packages.catch(() => {}); // Python boots while they come, and then they are awaited
  const [{ loadPyodide }, { default: createPyodideModule }, lockFileContents, standardLibrary] = await core;
  /** @type {string[]} Ours, and the wheels of `--with`. */
  const needed = lockFileContents.packages.litewebnn.depends;
  let sitePackages = "";
  const loading = loadPyodide({
    indexURL: folder,
    packageBaseUrl: folder,
    createPyodideModule,
    lockFileContents,
    env: { PYTHONPATH: STANDARD_LIBRARY },
    packages: needed.filter((name) => !PACKAGES.includes(name)),
    /** @type {(FS: unknown, paths: { sitePackages: string }) => void} */
    fsInit(FS, paths) {
      sitePackages = paths.sitePackages;
      install(FS, STANDARD_LIBRARY, standardLibrary);
    },
  });
  const python = await watched(loading, runtime[WASM].url).catch((error) => {
    throw error instanceof Error ? error : new Error(`Python didn't start: ${textOf(error)}`);
  });
  if (failure) throw failure;
  cap(python._module.memory);
  for (const archive of await packages) install(python.FS, sitePackages, archive);
  python.runPython("__import__('importlib').invalidate_caches()");
  for (const name of PACKAGES) python.loadedPackages[name] = "default channel"; // or `loadPackage` would fetch it
  return python;
}

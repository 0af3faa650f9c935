// Starts Python, with NumPy and litewebnn, on this thread.

import { bodyOf, download as downloadByHash } from "./downloads.js";
import { gunzip, Inflater } from "./inflating.js";
import { revisit } from "./revisits.js";
import { runtimeFiles } from "./runtime_files.js";

/**
 * @import { Files, Source } from "./client.js"
 * @import { RuntimeFiles } from "./runtime_files.js"
 */

const WASM = "pyodide.asm.wasm.bin";
/** The packages that every page loads. `hosting/listing.py` packs each for the browser to unpack. */
const PACKAGES = ["numpy", "flatbuffers", "litewebnn"];
const STANDARD_LIBRARY = "/lib/python-stdlib";
const HEAP_BYTES = 2 ** 31;
/** The runtime's files go into the cache after so long. To store them during a start slows it by a twentieth. */
const MS_TO_START = 2000;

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
  return bodyOf(response, undefined, () => {}).catch(cut);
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
  for (const [i, name] of names.entries()) python.FS.writeFile(name, contents[i], { canOwn: true });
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
 * The files of an archive that `hosting/listing.py` has packed, by their paths.
 *
 * @param {Uint8Array<ArrayBuffer>} bytes A line of JSON with each path and size, and then the contents.
 */
function extract(bytes) {
  let offset = bytes.indexOf("\n".charCodeAt(0)) + 1;
  /** @type {Record<string, number>} */
  const sizes = JSON.parse(new TextDecoder().decode(bytes.subarray(0, offset)));
  /** @type {Map<string, Uint8Array<ArrayBuffer>>} */
  const files = new Map();
  for (const [path, size] of Object.entries(sizes)) {
    files.set(path, bytes.subarray(offset, offset + size));
    offset += size;
  }
  return files;
}

/**
 * Write a package's files. Pyodide's own installer would unzip them in Python, and then link every library.
 * This way Python links a library when it is first imported.
 *
 * @param {any} FS Emscripten's file system.
 * @param {string} folder
 * @param {Map<string, Uint8Array>} files
 */
function install(FS, folder, files) {
  const parents = [...files.keys()].map((path) => path.slice(0, path.lastIndexOf("/") + 1));
  for (const parent of new Set(parents)) FS.mkdirTree(`${folder}/${parent}`);
  for (const [path, bytes] of files) FS.writeFile(`${folder}/${path}`, bytes, { canOwn: true });
}

/**
 * Import one of Pyodide's two scripts, as `hosting/listing.py` packs them.
 *
 * @param {Uint8Array<ArrayBuffer>} packed
 */
async function importScript(packed) {
  const url = URL.createObjectURL(new Blob([await gunzip(packed)], { type: "text/javascript" }));
  try {
    return await import(/* @vite-ignore */ url);
  } catch (error) {
    fail(`can't run Pyodide's script; does the page's policy allow blob: in script-src? ${textOf(error)}`);
  } finally {
    URL.revokeObjectURL(url);
  }
}

/**
 * Boot Pyodide alone, with the standard library and the wheels of `--with`.
 *
 * @param {RuntimeFiles} runtime
 * @param {(name: string) => Promise<Uint8Array<ArrayBuffer>>} get Downloads a file of the runtime.
 * @param {Inflater} aside
 * @returns {Promise<import("pyodide").PyodideAPI>}
 */
async function boot(runtime, get, aside) {
  const folder = new URL(".", runtime[WASM].url).href;
  /** @type {(error: unknown) => never} */
  const cantLoad = (error) => fail(`can't load ${runtime[WASM].url}: ${textOf(error)}`);
  const [module, standardLibrary, loader, emscripten, lockFileContents] = await Promise.all([
    get(WASM).then((packed) => gunzip(packed).then(WebAssembly.compile).catch(cantLoad)),
    get("python_stdlib.bin").then(aside.gunzip).then(extract),
    get("pyodide.module.js.bin").then(importScript),
    get("pyodide.asm.js.bin").then(importScript),
    get("pyodide-lock.json").then((bytes) => new Response(bytes).json()),
  ]);
  // If its WebAssembly or a wheel doesn't load, Pyodide only logs that. So the stand-ins below reject for it.
  return new Promise((resolve, reject) => {
    /** @type {<T>(step: Promise<T>) => Promise<T>} */
    const watched = (step) => {
      step.catch(reject);
      return step;
    };
    /** @type {(url: URL, init?: RequestInit) => Promise<Response>} */
    const fetchByHash = async (url, init) => {
      const name = String(url).startsWith(folder) ? String(url).slice(folder.length) : "";
      // The first is compiled already. The second is written as files, since Python reads a ZIP file's modules twice.
      if (name === "pyodide.asm.wasm" || name === "python_stdlib.zip") return new Response("");
      return Object.hasOwn(runtime, name) ? new Response(await watched(get(name))) : fetch(url, init);
    };
    /** @type {(response: unknown, imports: WebAssembly.Imports) => Promise<object>} */
    const instantiate = async (_, imports) => {
      const instance = await watched(WebAssembly.instantiate(module, imports).catch(cantLoad));
      cap(/** @type {WebAssembly.Memory} */ (instance.exports.memory));
      return { module, instance };
    };
    loader.useGlobals(fetchByHash, { __proto__: WebAssembly, instantiateStreaming: instantiate });
    emscripten.useGlobals(fetchByHash, WebAssembly);
    loader
      .loadPyodide({
        indexURL: folder,
        packageBaseUrl: folder,
        createPyodideModule: emscripten.default,
        lockFileContents,
        env: { PYTHONPATH: STANDARD_LIBRARY },
        packages: lockFileContents.packages.litewebnn.depends.filter(
          (/** @type {string} */ name) => !PACKAGES.includes(name),
        ),
        fsInit: (/** @type {unknown} */ FS) => install(FS, STANDARD_LIBRARY, standardLibrary),
      })
      .then(resolve, (/** @type {unknown} */ error) =>
        reject(error instanceof Error ? error : new Error(`Python didn't start: ${textOf(error)}`)),
      );
  });
}

/** @param {RuntimeFiles} runtime */
async function loadRuntime(runtime) {
  const get = (/** @type {string} */ name) =>
    downloadByHash(runtime[name].url, { ...runtime[name], keepAfterMs: MS_TO_START });
  const aside = new Inflater();
  const booting = boot(runtime, get, aside); // its files are asked for first, since it needs them first
  const extracting = PACKAGES.map((name) => get(`${name}.bin`).then(aside.gunzip).then(extract));
  const [python, ...packages] = await Promise.all([booting, ...extracting]).finally(() => aside.close());
  const startup = python.pyimport("sitecustomize");
  for (const files of packages) install(python.FS, startup.SITE_PACKAGES, files);
  for (const name of PACKAGES) python.loadedPackages[name] = "default channel"; // or `loadPackage` would fetch it
  startup.finish();
  startup.destroy();
  return python;
}

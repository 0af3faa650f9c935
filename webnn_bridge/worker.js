// The worker's side of `PythonWorker`: runs a script, and then calls its functions.

import { downloadText, startFrom } from "./python.js";

/** @type {import("pyodide").PyodideAPI} */
let python;
/** @type {any} The module `litewebnn.page`. */
let page;
/** @type {Promise<void>} */
let started;

const CAN_SUSPEND = "Suspending" in WebAssembly;
const progress = { loaded: 0, total: 0 };
const { fetch } = self;

// Python may fetch too, so this is the one place that sees every download.
self.fetch = async (...args) => {
  const response = await fetch(...args);
  if (response.body && args[1]?.method !== "HEAD") count(response.clone()).catch(() => {});
  return response;
};

/** @param {Response} response */
async function count({ body, headers }) {
  let left = Number(headers.get("Content-Length"));
  progress.total += left;
  for (const reader = body?.getReader(); ; ) {
    const chunk = (await reader?.read().catch(() => {}))?.value;
    if (!chunk) break;
    progress.loaded += chunk.length;
    progress.total += Math.max(0, chunk.length - left); // a compressed file is longer than its header says
    left = Math.max(0, left - chunk.length);
    self.postMessage({ event: "progress", value: progress });
  }
  progress.total -= left; // what was left of a download that was stopped will never come
  if (left) self.postMessage({ event: "progress", value: progress });
}

/** @type {(file: ArrayBuffer, rate: number) => Promise<Float32Array[]>} For `sounds.js`. */
function decodeSoundOnPage(file, rate) {
  const { port1, port2 } = new MessageChannel();
  self.postMessage({ sound: { file, rate } }, { transfer: [file, port2] });
  return new Promise((resolve, reject) => {
    port1.onmessage = ({ data: { channels, error } }) => {
      port1.close();
      if (channels) resolve(channels);
      else reject(new Error(error));
    };
  });
}
Object.assign(self, { decodeSoundOnPage });

/**
 * The frames and bitmaps in a value. They hold memory that no garbage collector hurries to free.
 *
 * @param {any} value
 * @returns {(VideoFrame | ImageBitmap)[]}
 */
function frames(value) {
  if (/^(VideoFrame|ImageBitmap)$/.test(value?.constructor?.name)) return [value];
  return Array.isArray(value) || value?.constructor === Object ? Object.values(value).flatMap(frames) : [];
}

/**
 * Pyodide makes `None` of `undefined` alone, and knows no float16.
 *
 * @param {any} value
 * @returns {unknown}
 */
function forPython(value) {
  if (Array.isArray(value)) return value.map(forPython);
  if (value?.constructor?.name === "Float16Array") return new Float32Array(value);
  if (value?.constructor !== Object) return value ?? undefined;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, forPython(item)]));
}

/**
 * @param {object} message
 * @param {any} given What `page.outgoing` gave.
 */
function post(message, given) {
  const value = given?.toJs?.({ dict_converter: Object.fromEntries, create_pyproxies: false }) ?? given;
  self.postMessage({ ...message, value }, { transfer: [...new Set(frames(value))] });
}

/** @param {{ script: string, files: import("./client.js").Files, runtime: object, home: string }} start */
async function runScript({ script, files, runtime, home }) {
  const [source, loaded] = await Promise.all([downloadText(script), startFrom(runtime, files)]);
  const isInline = /^(data|blob):/.test(script); // as a bundler makes a small one
  python = loaded;
  python.pyimport("litewebnn.browser").base_url = isInline ? home : script;
  page = python.pyimport("litewebnn.page");
  page.post = (/** @type {string} */ event, /** @type {unknown} */ value) => post({ event }, value);
  await python.runPythonAsync(source, { filename: isInline ? "<script>" : script.split("/").pop() });
}

/**
 * @param {number} id
 * @param {string} name
 * @param {unknown[]} args
 */
async function call(id, name, args) {
  await started;
  const owned = [python.globals.get(name), python.toPy(forPython(args)), page.answer];
  try {
    if (!owned[0]) throw new Error(`the script has no function ${name}`);
    const [called, given, answer] = owned;
    owned.push(await (CAN_SUSPEND ? answer.callPromising(called, given) : answer(called, given)));
    post({ id }, owned[3]);
  } catch (error) {
    if (isFatal(error)) owned.length = 0; // Pyodide would refuse to free them
    throw error;
  } finally {
    for (const value of owned) if (value instanceof python.ffi.PyProxy) value.destroy();
    for (const frame of frames(args)) frame.close();
  }
}

const isFatal = (/** @type {any} */ error) => Boolean(error?.pyodide_fatal_error || error?.name === "Exit");

/**
 * @param {any} error
 * @param {number} [id]
 */
function fail(error, id) {
  const [fatal, text] = [isFatal(error), String(error?.message || error?.name || error)];
  self.postMessage({ id, fatal, error: fatal ? `Python crashed: ${text}` : text });
}

// If Pyodide dies, its calls never end: the error comes here.
self.onunhandledrejection = (event) => {
  if (!isFatal(event.reason)) return;
  event.preventDefault();
  fail(event.reason);
};

self.onmessage = ({ data: { id, start, name, args } }) => {
  if (start) started = runScript(start).then(() => self.postMessage({ id }));
  (start ? started : call(id, name, args)).catch((error) => fail(error, id));
};

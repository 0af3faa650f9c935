// What every demo has: Python in a worker, and the panel that says how it is doing.

import { rasterized } from "./svg.js";

/** @typedef {{ ms: number, backend: string, nodes: string, reason?: string }} Timing */

/** @type {(id: string) => any} */
export const element = (id) => document.getElementById(id);

/** What the visitor has chosen, as arguments for `compile`. */
export function settings() {
  const { value } = element("backends").querySelector("input:checked");
  const backend = value.includes(",") ? value.split(",") : value;
  const { value: device, disabled } = element("device");
  return device && !disabled ? { backend, device } : { backend };
}

const offerDevices = () => (element("device").disabled = settings().backend !== "auto");
element("backends").addEventListener("change", offerDevices);
addEventListener("pageshow", offerDevices); // a browser may have restored the last choice

// On a phone the links are one row, which scrolls.
const here = /** @type {any} */ (document.querySelector("nav [aria-current]"));
here?.parentElement.scrollTo(here.offsetLeft - innerWidth / 2, 0);

// The help is for a browser with no WebNN, and not for one that only refuses a device or a model.
Promise.resolve()
  .then(async () => (await navigator.ml.createContext({})).destroy())
  .catch(() => (element("help").open = true));

/**
 * A new element. Strings among its children are only ever text.
 *
 * @param {string} tag An SVG one starts with "svg:".
 * @param {Record<string, unknown>} attributes
 * @param {...(Node | string)} children
 * @returns {any}
 */
export function make(tag, attributes = {}, ...children) {
  const [, svg] = tag.split(":");
  const node = svg
    ? document.createElementNS("http://www.w3.org/2000/svg", svg)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

let isRefusing = false;
for (const act of ["click", "input", "drop"]) addEventListener(act, () => (isRefusing = false), true);

/**
 * @param {string} text
 * @param {"busy" | "done" | "waiting" | "failed"} state
 */
export function status(text, state) {
  if (isRefusing && state !== "failed") return;
  if (element("status").textContent !== text) element("status").textContent = text; // or a screen reader repeats it
  document.body.dataset.state = state;
  if (state === "done") element("retry").hidden = true;
  if (state !== "busy") element("first").hidden = true;
}

/**
 * @param {unknown} error
 * @returns {string} Its message, without Python's traceback.
 */
function messageOf(error) {
  if (error instanceof AggregateError) return error.errors.map(messageOf).join("\n");
  const text = error instanceof Error ? error.message : String(error);
  const last = text.trim().split("\n").at(-1) ?? "";
  const plain = /^[\w.]*MemoryError\b/.test(last) ? "There isn't enough memory for that." : last;
  return /^litewebnn\.errors\.\w+: (.*)/ms.exec(text)?.[1].trim() ?? plain;
}

/** @param {unknown} error */
const fail = (error) => status(messageOf(error), "failed");

/**
 * Turn down what the visitor did. The message stays until they act again, though runs go on meanwhile.
 *
 * @param {unknown} error
 */
export function refuse(error) {
  isRefusing = true;
  fail(error);
}

/**
 * Say that something which the page needs didn't come.
 *
 * @param {unknown} error
 */
export function giveUp(error) {
  refuse(error);
  element("progress").hidden = true;
  element("retry").hidden = false;
}

const STALL_MS = 15_000;
/** @type {Set<unknown>} */
const downloads = new Set();
let stall = 0;

/**
 * Say whether a download is under way, at its start, at its end and as bytes arrive. If one is, and nothing is said for
 * a while, the visitor is offered another try.
 *
 * @param {unknown} download What tells it from others.
 * @param {boolean} isUnderWay
 */
function watch(download, isUnderWay) {
  if (isUnderWay) downloads.add(download);
  else downloads.delete(download);
  clearTimeout(stall);
  element("stalled").hidden = true;
  if (downloads.size) stall = setTimeout(() => (element("stalled").hidden = false), STALL_MS);
}

/** @type {<T>(download: Promise<T>) => Promise<T>} */
export function watched(download) {
  watch(download, true);
  return download.finally(() => watch(download, false));
}

/** @type {typeof import("../../webnn_bridge/client.js")} Without it, the page's script goes no further. */
const { PythonWorker } = await watched(
  import(new URL("../webnn_bridge/client.js", import.meta.url).href),
).catch((error) => new Promise(() => giveUp(error)));

/** @type {Pick<InstanceType<typeof PythonWorker>, "call">} The one that `start` made. */
export let python;

/** @typedef {Record<string, { url: string, sha256: string }>} Downloaded Files that the browser has, by name. */

/**
 * Start the first of `sources`, which may import the others, and show them all.
 *
 * @param {string[]} sources
 * @param {string[]} files
 * @param {Downloaded} downloaded These go in Python's folder too, in the place of any `files` of the same names.
 */
export function start([script, ...modules], files = [], downloaded = {}) {
  status("Starting Python…", "busy");
  const named = Object.fromEntries([...modules, ...files].map((url) => [url.split("/").at(-1), url]));
  const worker = new PythonWorker(script, { files: { ...named, ...downloaded } });
  python = worker;
  // A server that hasn't answered yet adds nothing to the progress, so runner.py tells of its requests.
  worker.addEventListener("downloading", ({ detail }) => watch("request", detail));
  worker.addEventListener("progress", ({ detail: { loaded, total } }) => {
    watch("bytes", loaded < total);
    Object.assign(element("progress"), { max: total, value: loaded, hidden: loaded === total });
    element("progress").dataset.loaded = loaded;
    if (document.body.dataset.state !== "busy") return;
    status(loaded < total ? `Downloading… ${(loaded / 1e6).toFixed(0)} MB` : "Getting ready…", "busy");
  });
  watched(worker.ready).catch(giveUp);
  for (const url of [script, ...modules]) {
    const code = make("code");
    element("python").append(make("h3", {}, url.split("/").at(-1) ?? ""), make("pre", { tabindex: 0 }, code));
    fetch(url, { cache: "no-cache" })
      .then(async (response) => code.append(await response.text()))
      .catch(() => {}); // the worker needs it too, and says so
  }
  return worker;
}

/**
 * As `start`, once some files have been downloaded. Calls wait until then.
 *
 * @param {Promise<Downloaded>} downloading
 * @param {string[]} sources
 * @param {string[]} [files]
 */
export function startAfter(downloading, sources, files) {
  status("Loading the model…", "busy");
  const starting = downloading.then((downloaded) => start(sources, files, downloaded));
  python = { call: async (name, ...args) => (await starting).call(name, ...args) };
  return python;
}

/**
 * Give the visitor a file.
 *
 * @param {Blob} content
 * @param {string} name
 */
export function save(content, name) {
  const href = URL.createObjectURL(content);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {number} ms */
export const duration = (ms) => `${ms.toFixed(ms < 100 ? 1 : 0)} ms`;

/** @param {Timing} timing */
export function showTiming({ ms, backend, nodes, reason }) {
  element("backend").textContent = backend;
  element("time").textContent = duration(ms);
  element("fallback").hidden = !reason;
  element("reason").textContent = reason;
  status(nodes, "done");
}

/**
 * A function that runs `job`, never twice at once: if it is asked meanwhile, once more afterwards.
 * A change of settings asks too.
 *
 * @param {() => Promise<void>} job
 */
export function refresher(job) {
  let running = false;
  let wanted = false;
  async function refresh() {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await job().catch(fail);
    }
    running = false;
  }
  element("backends").addEventListener("change", refresh);
  return refresh;
}

/** @type {Map<HTMLInputElement, (files: File[]) => unknown>} */
const takers = new Map();

/**
 * A visitor's file as Python can take it. An empty one is refused here, since in Python it would be false, like none.
 *
 * @param {File} file
 */
export async function usable(file) {
  if (!file.size) throw new Error(`${file.name} is empty.`);
  return rasterized(file);
}

/**
 * Call `take` with the files that are chosen in an input, and with those dropped on the page that are for it.
 * If one isn't `usable`, all are refused.
 *
 * @type {(id: string, take: (files: File[]) => Promise<void>) => void}
 */
export const onFiles = (id, take) => onAnyFiles(id, (files) => Promise.all(files.map(usable)).then(take));

/**
 * As `onFiles`, but with the files as they came.
 *
 * @param {string} id
 * @param {(files: File[]) => Promise<void>} take
 */
export function onAnyFiles(id, take) {
  const input = element(id);
  const taken = (/** @type {File[]} */ files) => files.length && take(files).catch(refuse);
  takers.set(input, taken);
  input.onchange = () => {
    taken([...input.files]);
    input.value = "";
  };
  input.onchange(); // one may have been chosen while the page loaded
}

/**
 * The input that accepts a file, or else the one for models: `lw.load` can say what the file is instead.
 *
 * @param {File} file
 */
const inputFor = ({ name, type }) =>
  [...takers.keys()].find(({ accept }) =>
    accept
      .split(",")
      .some((kind) => name.toLowerCase().endsWith(kind) || type.startsWith(kind.replace("*", ""))),
  ) ?? element("model");

document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  const files = [...(event.dataTransfer?.files ?? [])];
  const stray = files.find((file) => !inputFor(file));
  if (stray) return refuse(`${stray.name} is not a kind of file that this page takes.`);
  for (const [input, take] of takers) take(files.filter((file) => inputFor(file) === input));
});

/**
 * @template {Source} T
 * @param {T[]} files
 * @returns {T | undefined}
 */
export function atMostOne(files) {
  const names = files.map((file) => (typeof file === "string" ? file : file.name));
  if (names.length > 1) throw new Error(`Give just one of ${names.join(", ")}.`);
  return files[0];
}

/** @typedef {File | string} Source The visitor's file, or the URL of the site's. */

/**
 * Call `load` with a model and the files that go with it: first the site's own, and then each that the visitor gives.
 * One load follows another, so the last to be given is the one that stays.
 *
 * @param {string[]} names Those of the site's, in `models/`, with the model first.
 * @param {RegExp} isText Which of the visitor's files go with a model.
 * @param {(model: Source | undefined, texts: Source[]) => Promise<void>} load
 * @returns {Promise<unknown>} It settles once the site's own have been loaded, or have failed to.
 */
export function onModels(names, isText, load) {
  let isReplaced = false;
  let loading = watched(fetch("../models/index.json", { cache: "no-cache" }))
    .then(async (response) => {
      if (!response.ok)
        throw new Error(`The site's list of models didn't arrive: status ${response.status}.`);
      const present = await response.json();
      const [model, ...texts] = names.map((name) => (present.includes(name) ? `../models/${name}` : ""));
      await load(model || undefined, texts.filter(Boolean));
    })
    .catch((error) => isReplaced || giveUp(error));
  onFiles("model", async (files) => {
    const texts = files.filter(({ name }) => isText.test(name));
    const model = atMostOne(files.filter((file) => !texts.includes(file)));
    isReplaced ||= Boolean(model);
    loading = loading.then(() => load(model, texts)).catch(refuse);
  });
  return loading;
}

/** @param {Source} model */
export function showModel(model) {
  element("using").textContent = typeof model === "string" ? element("using").dataset.own : model.name;
}

/** The names of files of labels, and of vocabularies. */
export const TEXT_FILE = /\.(txt|json|csv|tsv|ya?ml|pbtxt|names)$/i;

/**
 * Give a model and a text file that goes with it to the script's `load`.
 *
 * @param {[string, string]} names As for `onModels`.
 * @param {(model?: Source) => unknown} then It gets the model, if that is new. The next load waits for it.
 */
export const provideModel = (names, then) =>
  onModels(names, TEXT_FILE, async (model, texts) => {
    const text = atMostOne(texts);
    status("Loading the model…", "busy");
    const missing = await python.call("load", model, text);
    if (model) showModel(model);
    element("missing").hidden = !missing;
    if (missing) status(missing, "waiting");
    else await then(model);
  });

/** @param {[string, number][]} scores Texts, each with a score of at most 1. */
export const ranked = (scores) =>
  scores.map(([text, score]) =>
    make(
      "li",
      { style: `--share: ${Math.max(0, score)}` },
      make("span", {}, text),
      make("b", {}, score.toFixed(2)),
    ),
  );

// Fetches files, and keeps those whose hash is known in the browser's cache.

const [FILES, USES] = ["litewebnn-files", "litewebnn-uses"];
const [MOST_BYTES, MOST_MS] = [2 ** 31, 30 * 24 * 3600e3];
const [SMALL_BYTES, CHUNK_BYTES] = [2 ** 20, 2 ** 16];
const MOST_IDLE_WAIT_MS = 10_000;
let smallFiles = 0;

const ignore = () => {};
const entry = (/** @type {string} */ key) => `https://litewebnn.invalid/${encodeURIComponent(key)}`;
const bytesOf = async (/** @type {Response | void} */ kept) =>
  kept && new Uint8Array(await kept.arrayBuffer());

/** @typedef {{ sha256?: string, size?: number, signal?: AbortSignal, onBytes?: (count: number) => void, keepAfterMs?: number }} Options */

/**
 * A file's bytes. With `sha256`, in hex, they are checked, and come from the cache if it has them.
 *
 * @param {string | URL | (() => Promise<Uint8Array<ArrayBuffer>>)} url Or a function that gives the bytes.
 * @param {Options} options `onBytes` is told each further count of bytes that arrived. A caller that won't change them
 *   may pass `keepAfterMs`, so that the cache gets its copy only after the caller has had its turn.
 * @returns {Promise<Uint8Array<ArrayBuffer>>}
 */
export async function download(url, { sha256, size, signal, onBytes, keepAfterMs } = {}) {
  if (typeof url === "function") {
    const bytes = await url();
    onBytes?.(bytes.length);
    signal?.throwIfAborted();
    return bytes;
  }
  const key = globalThis.isSecureContext && sha256;
  let told = 0;
  const tell = (/** @type {number} */ count) => {
    if (count > told) onBytes?.(count - told);
    told = Math.max(told, count);
  };
  const kept = key && (await recall(key).then(bytesOf).catch(ignore));
  signal?.throwIfAborted();
  if (kept && kept.length === (size ?? kept.length)) {
    tell(kept.length);
    keep(key, kept.length);
    return kept;
  }
  let fault;
  // The browser's own cache may hold an older file of the same name, and only the hash is sure to tell.
  for (const cache of /** @type {const} */ ([key ? "default" : "no-cache", "reload"])) {
    const bytes = await read(url, { cache, signal }, size, tell);
    fault = bytes.length !== (size ?? bytes.length) && `it has ${bytes.length} bytes, not ${size}`;
    const found = !fault && key && (await digest(bytes));
    if (found && found !== sha256) fault = `its SHA-256 is ${found}, not ${sha256}`;
    if (fault) continue;
    if (key) store(key, bytes, keepAfterMs);
    return bytes;
  }
  throw new Error(`${url} is damaged, or of another version: ${fault}`);
}

/**
 * Give the cache a copy: now, or after `ms` and then at a pause in the page's work, where the browser can tell one.
 * It stands apart from `download`, so that its timer holds none of the caller's objects.
 *
 * @type {(key: string, bytes: Uint8Array<ArrayBuffer>, ms?: number) => void}
 */
function store(key, bytes, ms) {
  const copy = () => keep(key, bytes.length, new Response(new Blob([bytes])));
  if (ms === undefined) copy();
  else if ("requestIdleCallback" in globalThis)
    setTimeout(() => requestIdleCallback(copy, { timeout: MOST_IDLE_WAIT_MS }), ms);
  else setTimeout(copy, ms);
}

/** @param {BufferSource} bytes */
async function digest(bytes) {
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * @param {string | URL} url
 * @param {RequestInit} init
 * @param {number | undefined} size
 * @param {(count: number) => void} tell
 */
async function read(url, init, size, tell) {
  /** @type {(why: string) => never} */
  const fail = (why) => {
    init.signal?.throwIfAborted();
    throw new Error(`can't fetch ${url}: ${why}`);
  };
  // Node.js fetches no files. This way of asking for its module is one that no bundler follows.
  const disk = /^file:/.test(`${url}`) && Object(globalThis).process?.getBuiltinModule?.("node:fs/promises");
  if (disk) {
    const file = await disk.readFile(new URL(url), init).catch((/** @type {Error} */ x) => fail(x.message));
    tell(file.length);
    return new Uint8Array(file.buffer, file.byteOffset, file.length);
  }
  const response = await request(url, init).catch((error) => fail(error?.message ?? error));
  if (!response.ok) fail(`the server answered ${response.status}`);
  return bodyOf(response, size, tell).catch(() => fail("the download was cut short"));
}

/**
 * All of a response's bytes. Where the browser can, it writes the expected ones in place, which saves a copy.
 *
 * @param {Response} response
 * @param {number | undefined} size
 * @param {(count: number) => void} tell
 * @returns {Promise<Uint8Array<ArrayBuffer>>}
 */
export async function bodyOf({ body: stream, headers }, size, tell) {
  if (!stream) return new Uint8Array();
  const expected = size ?? Number(headers.get("Content-Length"));
  /** @type {any} */
  let reader;
  try {
    reader = stream.getReader({ mode: "byob" });
  } catch {} // in Safari a response is no stream of bytes
  const fillsViews = Boolean(reader);
  reader ??= stream.getReader();
  for (let [bytes, count] = [new Uint8Array(expected), 0]; ; tell(count)) {
    const isInPlace = fillsViews && count < bytes.length;
    const view = isInPlace ? bytes.subarray(count) : fillsViews ? new Uint8Array(CHUNK_BYTES) : undefined;
    const { value: chunk, done } = await reader.read(view);
    if (isInPlace) bytes = new Uint8Array(chunk.buffer); // a read takes the buffer, and gives it back
    if (done) return count < bytes.length ? bytes.slice(0, count) : bytes;
    if (count + chunk.length > bytes.length) {
      const longer = new Uint8Array(2 * count + chunk.length);
      longer.set(bytes.subarray(0, count));
      bytes = longer;
    }
    if (!isInPlace) bytes.set(chunk, count);
    count += chunk.length;
  }
}

/**
 * As `fetch`, but its error says whether CORS is the cause. A browser words all its failures alike.
 *
 * @param {string | URL} url
 * @param {RequestInit} init
 */
export async function request(url, init) {
  try {
    return await fetch(url, init);
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    const unread = await fetch(url, { ...init, method: "HEAD", mode: "no-cors" }).catch(ignore);
    const cors = "doesn't let this page read it: it must send the CORS header Access-Control-Allow-Origin";
    if (unread?.type === "opaque") throw new TypeError(`${error.message}; its host ${cors}`);
    // The header that isolates a page may block the second request too.
    const orCors = globalThis.crossOriginIsolated ? `, or is another origin that ${cors}` : "";
    throw new TypeError(`${error.message}; its host can't be reached from this page${orCors}`);
  }
}

/** @param {string} key */
export async function discard(key) {
  try {
    for (const name of [FILES, USES]) await (await caches.open(name)).delete(entry(key));
  } catch {} // the cache is forbidden
}

/** @param {string} key */
export async function recall(key) {
  try {
    return await caches.match(entry(key), { cacheName: FILES });
  } catch {} // the cache is forbidden
}

/**
 * Note a file's use. If it is new, store it in the place of those that have lain unused for longest.
 *
 * @param {string} key
 * @param {number} size
 * @param {Response} [file]
 */
export async function keep(key, size, file) {
  try {
    const [files, uses] = await Promise.all([caches.open(FILES), caches.open(USES)]);
    await uses.put(entry(key), Response.json({ key, size, used: Date.now() }));
    if (!file) return;
    // Making room reads every note, so of many small files only the 1st, 2nd, 4th, 8th and so on do it.
    const makesRoom = size >= SMALL_BYTES || Number.isInteger(Math.log2(++smallFiles));
    const notes = makesRoom ? await Promise.all((await uses.matchAll()).map((note) => note.json())) : [];
    let total = 0;
    for (const note of notes.sort((a, b) => b.used - a.used)) {
      total += note.size;
      if (note.key === key || (total <= MOST_BYTES && Date.now() - note.used <= MOST_MS)) continue;
      await discard(note.key);
    }
    await files.put(entry(key), file);
  } catch {} // the cache is full or forbidden
}

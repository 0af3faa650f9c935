// Keeps files whose hash nobody knows, and asks their server at each use whether they have been replaced.
// The browser's own cache won't do: it turns the largest files away, and guesses how long the others stay fresh.

import { discard, keep, recall, request } from "./downloads.js";

const MOST_BYTES = 2 ** 31;
const MOST_MS_TO_ANSWER = 10_000;
const VERSION = "Litewebnn-Validators";

/**
 * Ways to get a file's headers, the cheapest first. A signed URL refuses HEAD, and some servers refuse a range.
 *
 * @type {RequestInit[]}
 */
const PROBES = [{ method: "HEAD" }, { headers: { Range: "bytes=0-0" } }, {}];

/** @type {Map<string, Promise<void>>} The files that are on their way into the cache. */
const storing = new Map();

const ignore = () => {};
const keyOf = (/** @type {string | URL} */ url) =>
  URL.canParse(url, location.href) ? new URL(url, location.href).href : "";

/** @typedef {{ path: string, tag?: string, date?: string, length: number }} Version A length of 0 is unknown. */

/**
 * As `fetch`, but from the cache if the server says that the file is still the same, or can't say.
 *
 * @param {string | URL} url
 */
export async function revisit(url) {
  const key = keyOf(url);
  if (!key.startsWith("http")) return fetch(url);
  const kept = await recall(key);
  const file = kept && (await kept.blob().catch(ignore));
  if (file && (await mayReuse(url, JSON.parse(kept.headers.get(VERSION) ?? "{}"), file.size))) {
    keep(key, file.size);
    return new Response(file);
  }
  if (kept) await discard(key); // or else a later outage would bring the replaced file back
  // An insecure page has no Cache Storage, so there the browser's cache may keep the file, if it asks each time.
  const response = await request(url, { cache: globalThis.isSecureContext ? "no-store" : "no-cache" });
  const stored = store(key, response).catch(ignore);
  storing.set(key, stored);
  stored.then(() => storing.delete(key));
  return response;
}

/**
 * Drop a file that turned out to be damaged, so that the next use downloads it again.
 *
 * @param {string | URL} url
 */
export async function forget(url) {
  await storing.get(keyOf(url));
  await discard(keyOf(url));
}

/**
 * Whether the server has the kept version of a file, or else is down, failing or overloaded.
 *
 * @param {string | URL} url
 * @param {Version} kept
 * @param {number} size That of the kept file. The length in its headers may have been that of a compressed form.
 */
async function mayReuse(url, kept, size) {
  let response;
  for (const probe of PROBES) {
    response = await headersOf(url, probe);
    if (!response?.ok) continue;
    const { path, tag, date, length } = versionOf(response);
    const isSame = tag && kept.tag ? tag === kept.tag : Boolean(date) && date === kept.date;
    return isSame && path === kept.path && [0, kept.length, size].includes(length);
  }
  return !response || response.status === 429 || response.status >= 500;
}

/**
 * The response with its body cut off, or nothing if none comes in time.
 *
 * @param {string | URL} url
 * @param {RequestInit} init
 */
async function headersOf(url, init) {
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), MOST_MS_TO_ANSWER);
  const response = await fetch(url, { ...init, cache: "no-store", signal: stop.signal }).catch(ignore);
  clearTimeout(timer);
  stop.abort();
  return response;
}

/**
 * The validators that tell this version of a file from others. Another origin shows its `ETag` only if it chooses to.
 *
 * @param {Response} response
 * @returns {Version}
 */
function versionOf({ status, headers, url }) {
  const path = new URL(url).pathname; // a redirect may choose another mirror, and sign its query anew
  const length = status === 206 ? headers.get("Content-Range")?.split("/")[1] : headers.get("Content-Length");
  const version = { path, length: Number(length) || 0 };
  if (/no-store/i.test(headers.get("Cache-Control") ?? "")) return version;
  const [tag, date] = [headers.get("ETag")?.replace("W/", ""), headers.get("Last-Modified") ?? undefined];
  // A file that is sent in the second of its last change may change again, and keep its date.
  return { ...version, tag, date: date === headers.get("Date") ? undefined : date };
}

/**
 * @param {string} key
 * @param {Response} response
 */
async function store(key, response) {
  const [version, { status, type, headers }] = [versionOf(response), response];
  if (status !== 200 || !(version.tag || version.date) || version.length >= MOST_BYTES) return;
  // With none of these, half a file can look like a whole one. Another origin hides the last two, so it is trusted.
  const framings = ["Content-Length", "Content-Encoding", "Transfer-Encoding"];
  if (type !== "cors" && !framings.some((name) => headers.has(name))) return;
  const file = await response.clone().blob();
  await keep(key, file.size, new Response(file, { headers: { [VERSION]: JSON.stringify(version) } }));
}

// Keeps large files whose hash nobody knows. A browser's own cache turns the largest away.

import { keep, recall } from "./downloads.js";

const [LEAST_BYTES, MOST_BYTES] = [2 ** 20, 2 ** 31];
const VERSION = "Litewebnn-Version";

/**
 * What tells this version of a file from others, if the server names it and lets it be kept.
 *
 * @param {Response} response
 */
function versionOf({ status, headers, url }) {
  if (status !== 200 || /no-store/i.test(headers.get("Cache-Control") ?? "")) return;
  const date = headers.get("Last-Modified");
  const tag = headers.get("ETag")?.replace("W/", "") ?? (date && `${date} ${headers.get("Content-Length")}`);
  return tag && `${url.split("?")[0]} ${tag}`; // a redirect may sign its query anew each time
}

/**
 * As `fetch`, but from the cache if the server says that the file is still the same.
 *
 * @param {string | URL} url
 */
export async function revisit(url) {
  const key = URL.canParse(url, location.href) ? new URL(url, location.href).href : "";
  if (!key.startsWith("http")) return fetch(url);
  const kept = await recall(key);
  const latest = kept && (await fetch(url, { method: "HEAD" }).then(versionOf, () => {}));
  const file = kept && latest === kept.headers.get(VERSION) && (await kept.blob().catch(() => {}));
  if (file) {
    keep(key, file.size);
    return new Response(file);
  }
  const response = await fetch(url);
  store(key, response).catch(() => {});
  return response;
}

/**
 * @param {string} key
 * @param {Response} response
 */
async function store(key, response) {
  const [version, length] = [versionOf(response), response.headers.get("Content-Length")];
  // With neither header, half a file can look like a whole one.
  if (!version || !(length || response.headers.has("Content-Encoding")) || Number(length) >= MOST_BYTES)
    return;
  const file = await response.clone().blob();
  if (file.size >= LEAST_BYTES) keep(key, file.size, new Response(file, { headers: { [VERSION]: version } }));
}

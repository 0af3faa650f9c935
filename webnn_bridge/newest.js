// A browser may take an export's `model.js` from its cache for days after the host has got another.

/** @import { Options } from "./exported.js" */

const MOST_MS_TO_ANSWER = 3000;
const STAMP = /^const stamp = "(\w+)";/m;

/**
 * Load an export, unless its host now has another in its place: then load that one. The host is asked meanwhile.
 *
 * @template {{ abort(): void }} T
 * @param {string} url That of the export's module.
 * @param {string} stamp The hash that the module has in its text.
 * @param {"load" | "loadTask"} loader The name of the function that the page has called.
 * @param {Options | undefined} options
 * @param {() => Promise<T>} open
 * @returns {Promise<T>}
 */
export async function newest(url, stamp, loader, options, open) {
  const opening = open();
  opening.catch(() => {}); // the files of a replaced export are gone
  const latest = await stampAt(url);
  if (!latest || latest === stamp) return opening;
  opening.then(
    (model) => model.abort(),
    () => {},
  );
  const module = await import(/* @vite-ignore */ /* webpackIgnore: true */ `${url}?${latest}`);
  return module[loader](options);
}

/**
 * The stamp of the module that the host has now, if it answers. A bundler's files have their hashes in their names.
 *
 * @param {string} url
 */
async function stampAt(url) {
  if (!/^http[^?]+\/model\.js$/.test(url)) return undefined;
  try {
    const response = await fetch(url, { cache: "no-cache", signal: AbortSignal.timeout(MOST_MS_TO_ANSWER) });
    const text = await response.text();
    return text.startsWith("// A model that litewebnn exported.") ? STAMP.exec(text)?.[1] : undefined;
  } catch {} // the visitor is offline, and the kept export serves
}

// What an export's `model.js` calls. `hosting/bundle.py` joins this file with all that it imports.

import { newest } from "../newest.js";
import { open } from "./model.js";
import { openInWorker } from "./remote.js";
import { serve, WORKER_NAME } from "./serving.js";

/**
 * @import { Options } from "../exported.js"
 * @import { File, Loader, Opener, Package } from "./formats.js"
 */

/**
 * esbuild copies no file that a URL names. But it alone follows the `import()` in `embedded`, and puts a function of its
 * own in its place. The files are then modules of the bundle.
 *
 * @type {(exported: Package) => File[]}
 */
function filesOf({ files, embedded }) {
  if (/\bimport\(/.test(`${embedded}`)) return files;
  const bytes = async (/** @type {number} */ i) => (await (await embedded("")).files[i]()).default;
  return files.map(({ size, sha256 }, i) => ({ url: () => bytes(i), size, sha256 }));
}

/**
 * The function that loads a model or a task. In the worker of `remote.js`, this script serves the page.
 *
 * @param {any} tasks The exports of `tasks/task.js` and of the script that reads what a call is given, if there is a task.
 * @returns {(exported: Package, loader: Loader, manifest: object, options?: Options) => Promise<any>}
 */
export function starter({ openTask, openReader }) {
  /** @type {Record<Loader, Opener>} */
  const openers = {
    load: open,
    loadTask: (manifest, files, options, client) => openTask(manifest, files, openReader, options, client),
  };
  if (Reflect.get(globalThis, "name") === WORKER_NAME && !globalThis.document) serve(openers);
  return (exported, loader, manifest, options = {}) =>
    newest(exported.url, exported.stamp, loader, options, async () => {
      const files = filesOf(exported);
      if (options.worker) return openInWorker({ ...exported, files }, loader, manifest, options);
      return openers[loader](manifest, files, options, exported.client);
    });
}

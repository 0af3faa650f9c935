// A demo's first answer comes from its export, which needs no Python. `cli/demo_exports.py` writes those.
// Python starts just after it, so the two never compete for the network, and no later answer can come before it.

import { element } from "./shell.js";

/**
 * @typedef {import("../../webnn_bridge/tasks/types.js").Task<any, any, any, any>} Task
 * @typedef {import("./shell.js").Downloaded} Downloaded
 */

/** How long Python waits for an export of which nothing arrives. */
const PATIENCE_MS = 5000;

/** @type {PromiseWithResolvers<Downloaded>} */
const ending = Promise.withResolvers();
/** It settles when the export has answered or failed, with the models that it has put in the browser's cache. */
export const afterExport = ending.promise;

/** @returns {Promise<{ task: Task, models: Downloaded }>} */
function load() {
  const [folder, stop] = [new URL("export/", location.href), new AbortController()];
  let timer = 0;
  /** @param {{ loaded: number, total: number }} progress */
  function onProgress({ loaded, total }) {
    clearTimeout(timer);
    if (loaded < total) timer = setTimeout(() => stop.abort(), PATIENCE_MS);
    if (loaded) Object.assign(element("progress"), { max: total, value: loaded });
  }
  onProgress({ loaded: 0, total: 1 });
  // For a single answer, the kernels on one thread are the soonest ready.
  const options = { backend: "wasm", threads: 1, worker: true, signal: stop.signal, onProgress };

  return new Promise((resolve, reject) => {
    stop.signal.onabort = () => reject(new Error("its download has stalled"));
    const listing = fetch(new URL("models.json", folder), { cache: "no-cache" }).then((reply) =>
      reply.json(),
    );
    Promise.all([import(new URL("model.js", folder).href), listing])
      .then(async ([{ loadTask }, models]) => resolve({ task: await loadTask(options), models }))
      .catch(reject);
  });
}

/** @param {unknown} error */
const giveWay = (error) => console.warn("The export gave no first answer, so Python will.", error);
let loading = element("javascript")?.dataset.exported ? load().catch(giveWay) : undefined;

/**
 * Let the export answer, if it hasn't had its turn. Call this before asking Python, which waits for it.
 *
 * @param {(task: Task) => Promise<boolean>} answer It gives whether it has shown one.
 */
export async function answerFirst(answer) {
  const turn = loading;
  loading = undefined;
  const { task, models = {} } = (await turn) ?? {};
  if (task) {
    await answer(task).then((isShown) => (element("first").hidden = !isShown), giveWay);
    task.abort();
  }
  ending.resolve(models);
}

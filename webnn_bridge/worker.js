// The worker's side of `PythonWorker`: runs a script, and then calls its functions.

import { startPython } from "./python.js";

const started = startPython();

/** @param {string} url */
async function runScript(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`can't fetch ${url}: the server answered ${response.status}`);
  const python = await started;
  python.pyimport("litewebnn.browser").base_url = url;
  await python.runPythonAsync(await response.text(), { filename: url.split("/").pop() });
}

/**
 * @param {string} name
 * @param {unknown[]} args
 */
async function call(name, args) {
  const python = await started;
  const callee = python.globals.get(name);
  if (!callee) throw new Error(`the script has no function ${name}`);
  const owned = [callee, ...args.map((arg) => python.toPy(arg))];
  try {
    const result = await callee(...owned.slice(1));
    owned.push(result);
    return result?.toJs?.({ dict_converter: Object.fromEntries, create_pyproxies: false }) ?? result;
  } finally {
    for (const value of new Set(owned)) if (value instanceof python.ffi.PyProxy) value.destroy();
  }
}

self.onmessage = async ({ data: { id, script, name, args } }) => {
  try {
    self.postMessage({ id, value: await (script ? runScript(script) : call(name, args)) });
  } catch (error) {
    self.postMessage({ id, error: error instanceof Error ? error.message : String(error) });
  }
};

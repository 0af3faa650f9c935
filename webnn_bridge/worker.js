// The worker's side of `PythonWorker`: runs a script, and then calls its functions.

import { download, startPython } from "./python.js";

/** @type {import("pyodide").PyodideAPI} */
let python;

/**
 * @param {string} url
 * @param {string[]} files
 */
async function runScript(url, files) {
  const [source, started] = await Promise.all([download(url), startPython({ files })]);
  python = started;
  python.pyimport("litewebnn.browser").base_url = url;
  await python.runPythonAsync(new TextDecoder().decode(source), { filename: url.split("/").pop() });
}

/**
 * @param {string} name
 * @param {unknown[]} args
 */
async function call(name, args) {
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

self.onmessage = async ({ data: { id, script, files, name, args } }) => {
  try {
    self.postMessage({ id, value: await (script ? runScript(script, files) : call(name, args)) });
  } catch (error) {
    self.postMessage({ id, error: error instanceof Error ? error.message : String(error) });
  }
};

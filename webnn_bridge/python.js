// Starts Python, with NumPy and litewebnn, on this thread.

const RUNTIME = new URL("../pyodide/", import.meta.url);

/**
 * Start Python from the files that `litewebnn site` wrote.
 *
 * @returns {Promise<import("pyodide").PyodideAPI>}
 */
export async function startPython() {
  /** @type {typeof import("pyodide")} */
  const { loadPyodide } = await import(new URL("pyodide.mjs", RUNTIME).href);
  const python = await loadPyodide({ indexURL: RUNTIME.href, packages: ["litewebnn"] });
  const missing = ["numpy", "flatbuffers", "litewebnn"].filter((name) => !python.loadedPackages[name]);
  if (missing.length) throw new Error(`couldn't load ${missing.join(" and ")} from ${RUNTIME}`);
  return python;
}

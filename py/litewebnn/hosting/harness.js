// The page's side of `page.py`.

/** @type {typeof import("../../../webnn_bridge/python.js")} */
const { download, startPython } = await import(new URL("webnn_bridge/python.js", import.meta.url).href);
export const python = await startPython();

/** @type {(stream: string, base64: string) => Promise<void>} */
const writeOutput = /** @type {any} */ (globalThis).writeOutput;
let written = Promise.resolve();

/** @param {string} stream */
const writer = (stream) => ({
  /** @param {Uint8Array} bytes */
  write(bytes) {
    written = writeOutput(stream, btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")));
    return bytes.length;
  },
});
python.setStdout(writer("stdout"));
python.setStderr(writer("stderr"));
python.setStdin({ stdin: () => null });

const functions = python.toPy({ __name__: "guest" });
const source = new TextDecoder().decode(await download(new URL("guest.py", import.meta.url)));
python.runPython(source, { globals: functions, filename: "<guest>" });

/**
 * @param {string[]} folders
 * @param {string[]} files
 */
export async function mount(folders, files) {
  for (const folder of folders) python.FS.mkdirTree(`${python.FS.cwd()}/${folder}`);
  for (const file of files) {
    python.FS.writeFile(file, await download(file.split("/").map(encodeURIComponent).join("/")));
  }
}

/**
 * If Pyodide dies, its calls never end: the error goes to the page. `os._exit` ends it with a status.
 *
 * @type {Promise<number>}
 */
const death = new Promise((resolve, reject) => {
  const notice = (/** @type {any} */ error) => {
    if (error?.name === "Exit") resolve(error.status);
    if (error?.pyodide_fatal_error) reject(new Error(`Python crashed: ${error.message}`));
  };
  addEventListener("error", (event) => notice(event.error));
  addEventListener("unhandledrejection", (event) => notice(event.reason));
});

/**
 * Await a function of `guest.py`, and then the arrival of all that it printed.
 *
 * @param {string} name
 * @param {string} url Where its pickled arguments are.
 */
export async function guest(name, url) {
  try {
    return await Promise.race([functions.get("dispatch")(name, await download(url)), death]);
  } finally {
    await written;
  }
}

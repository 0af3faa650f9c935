// The page's side of `page.py`.

import { mirror, store } from "./mirror.js";

/** @type {typeof import("../../../webnn_bridge/python.js")} */
const { download, startPython } = await import(new URL("webnn_bridge/python.js", import.meta.url).href);
export const python = await startPython();

/** @type {(stream: string, base64: string) => Promise<void>} */
const writeOutput = /** @type {any} */ (globalThis).writeOutput;
let written = Promise.resolve();

/** @param {Uint8Array} bytes */
const base64 = (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));

/** @param {string} stream */
const writer = (stream) => ({
  /** @param {Uint8Array} bytes */
  write(bytes) {
    written = writeOutput(stream, base64(bytes));
    return bytes.length;
  },
});
python.setStdout(writer("stdout"));
python.setStderr(writer("stderr"));
python.setStdin({ stdin: () => null });

const functions = python.toPy({ __name__: "guest" });
const source = new TextDecoder().decode(await download(new URL("guest.py", import.meta.url)));
python.runPython(source, { globals: functions, filename: "<guest>" });

const HOME = python.FS.cwd();
/** For `tempfile`, whose files nobody wants kept. */
const SCRATCH = "/tmp/scratch";

/**
 * @param {string[]} folders
 * @param {string[]} files
 */
export async function mount(folders, files) {
  for (const folder of folders) python.FS.mkdirTree(`${HOME}/${folder}`);
  for (const file of files) {
    python.FS.writeFile(`${HOME}/${file}`, await download(file.split("/").map(encodeURIComponent).join("/")));
  }
}

/** Have the command keep what Python writes and stores from now on. */
export function keep() {
  python.FS.mkdirTree(SCRATCH);
  python.runPython(`__import__("os").environ["TMPDIR"] = "${SCRATCH}"`);
  flush = mirror(python, ["/dev", "/lib", "/proc", SCRATCH]);
  Object.assign(globalThis, { litewebnnStore: store });
}

/** Send what is still to be sent. It needs no Python, which may have been stopped. */
export let flush = () => {};

/** @type {number | undefined} The status that Python has ended with. */
let exited;

/**
 * If Pyodide dies, its calls never end: the error goes to the page. `os._exit` ends it with a status.
 *
 * @type {Promise<number>}
 */
const death = new Promise((resolve, reject) => {
  const notice = (/** @type {any} */ error) => {
    if (error?.name === "Exit") {
      exited = error.status;
      resolve(error.status);
    }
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
    return exited ?? (await Promise.race([functions.get("dispatch")(name, await download(url)), death]));
  } catch (/** @type {any} */ error) {
    // Only a message's first line is shown, and a traceback has the cause in its last.
    throw error instanceof python.ffi.PythonError ? new Error(error.message.trim().split("\n").pop()) : error;
  } finally {
    await written;
  }
}

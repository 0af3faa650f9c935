// The page's side of `page.py`.

/** @type {typeof import("../../../../webnn_bridge/python.js")} */
const { startPython } = await import(new URL("webnn_bridge/python.js", import.meta.url).href);
const python = await startPython();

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

/** @param {string | URL} url */
async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`can't fetch ${url}: the server answered ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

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
 * Await a function of `guest.py`, and then the arrival of all that it printed.
 *
 * @param {string} name
 * @param {string} url Where its pickled arguments are.
 */
export async function guest(name, url) {
  const result = await functions.get("dispatch")(name, await download(url));
  await written;
  return result;
}

// The notebooks' Pyodide, with a Stop button that works.
//
// A busy worker gets no messages, and this page can't share memory. But a worker can ask at any time whether a blob's
// URL still works. So each cell has such a URL as its flag, which button.js revokes. stop_button.py ends the cell.

const POLL_MS = 100;
const SIGINT = 2;
const channel = new BroadcastChannel("litewebnn stop");
let [flag, session, polledAt] = ["", "", 0];

/** @param {string} notebook Its session, or "" once its cell has ended. */
function watch(notebook) {
  URL.revokeObjectURL(flag);
  [flag, session] = [notebook && URL.createObjectURL(new Blob()), notebook];
  if (flag) channel.postMessage({ session, flag });
}

/** The number of the signal that Python should get now, or 0. */
function poll() {
  if (!flag || performance.now() < polledAt + POLL_MS) return 0;
  polledAt = performance.now();
  try {
    const request = new XMLHttpRequest();
    request.open("GET", flag, false);
    request.send();
    return 0;
  } catch {
    watch(session); // the cell may catch the interrupt, and need another
    return SIGINT;
  }
}

/** @param {{ env?: object }} options */
export async function loadPyodide(options) {
  const indexURL = new URL("../../pyodide/", import.meta.url).href;
  const script = fetch(new URL("stop_button.py", import.meta.url)).then((response) => response.text());
  const { loadPyodide: load } = await import(`${indexURL}pyodide.module.js`);
  const env = { ...options.env, PYTHONSTARTUP: "/tmp/startup.py" };
  const pyodide = await load({ ...options, indexURL, env });
  const packages = pyodide.runPython("__import__('site').getsitepackages()[0]");
  pyodide.FS.writeFile(`${packages}/_stop_button.py`, await script);
  pyodide.FS.writeFile(env.PYTHONSTARTUP, "import _stop_button");
  pyodide.registerJsModule("_stop_flag", { watch });
  pyodide.setInterruptBuffer(Object.defineProperty({}, 0, { get: poll, set() {} }));
  return pyodide;
}

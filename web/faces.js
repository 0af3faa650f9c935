// The page of the face demo: it decodes photos and draws. `faces.py` does the rest.

/** @typedef {{ box: number[], features: number[][], score: number }} Face */

const LONGEST_SIDE = 1024;

/** @type {typeof import("../webnn_bridge/client.js")} */
const { PythonWorker } = await import(new URL("webnn_bridge/client.js", import.meta.url).href);
const python = PythonWorker.start("faces.py", { files: ["models/face_detection_short_range.tflite"] });

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const canvas = /** @type {HTMLCanvasElement} */ (element("photo"));
const context = /** @type {CanvasRenderingContext2D} */ (
  canvas.getContext("2d", { willReadFrequently: true })
);
let latest = 0;

/**
 * @param {string} text
 * @param {"busy" | "done" | "failed"} state
 */
function status(text, state) {
  element("status").textContent = text;
  document.body.dataset.state = state;
}

/** @param {Blob} file */
async function show(file) {
  const picture = await createImageBitmap(file);
  const scale = Math.min(1, LONGEST_SIDE / Math.max(picture.width, picture.height));
  canvas.width = Math.ceil(picture.width * scale);
  canvas.height = Math.ceil(picture.height * scale);
  context.drawImage(picture, 0, 0, canvas.width, canvas.height);
  picture.close();
  element("marks").setAttribute("viewBox", `0 0 ${canvas.width} ${canvas.height}`);
  element("marks").replaceChildren();
}

/**
 * @param {string} tag
 * @param {Record<string, number>} attributes
 */
function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

/** @param {Face} face */
function marks({ box: [x, y, right, bottom], features }) {
  const width = right - x;
  const dots = features.map(([cx, cy]) => shape("circle", { cx, cy, r: width / 45 }));
  return [shape("rect", { x, y, width, height: bottom - y, rx: width / 14 }), ...dots];
}

async function detect() {
  const request = ++latest;
  const { value: backend } = /** @type {HTMLInputElement} */ (
    document.querySelector("[name=backend]:checked")
  );
  const { data, width, height } = context.getImageData(0, 0, canvas.width, canvas.height);
  try {
    const worker = await python;
    status("Looking for faces…", "busy");
    const { faces, milliseconds, report } = await worker.call("detect", data, width, height, backend);
    if (request !== latest) return;
    element("marks").replaceChildren(...faces.flatMap(marks));
    element("count").textContent = faces.length;
    element("backend").textContent = report.nodes.webnn ? "WebNN" : "NumPy";
    element("time").textContent = `${milliseconds.toFixed(1)} ms`;
    element("compile").textContent = `${report.compile_ms.toFixed(0)} ms`;
    element("fallback").hidden = !report.fallbacks.length;
    element("reason").textContent = report.fallbacks[0]?.reason;
    status(`${report.nodes.webnn} nodes on WebNN, ${report.nodes.numpy} on NumPy`, "done");
  } catch (error) {
    status(String(error).trim().split("\n").at(-1) ?? "", "failed");
  }
}

/** @param {File | undefined} file */
async function open(file) {
  if (!file) return;
  try {
    await show(file);
  } catch {
    status(`${file.name} is not a picture that this browser can read.`, "failed");
    return;
  }
  element("caption").textContent = file.name;
  await detect();
}

element("file").onchange = ({ target }) => open(/** @type {HTMLInputElement} */ (target).files?.[0]);
document.querySelector("fieldset")?.addEventListener("change", detect);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  open(event.dataTransfer?.files[0]);
};

status("Starting Python…", "busy");
element("source").textContent = await (await fetch("faces.py")).text();
await show(await (await fetch("astronaut.jpg")).blob());
await detect();

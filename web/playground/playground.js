import {
  backend,
  bytesOf,
  element,
  fail,
  make,
  onFiles,
  ranked,
  refresher,
  showTiming,
  start,
  status,
} from "../common/shell.js";
import { showGraph } from "./graph.js";

/** @typedef {{ name: string, type: string, notes: string }} End */

const python = start(["playground.py", "../common/vision.py", "../common/runner.py"]);
/** @type {(() => Promise<void>)[]} Changes of the model and its inputs. Each waits for the run that is under way. */
const changes = [];
let hasModel = false;

const refresh = refresher(async () => {
  status("Working…", "busy");
  for (const change of changes.splice(0)) await change();
  if (!hasModel) return python.ready.then(() => status("Waiting for a model", "waiting"));
  const { outputs, boxes, timing } = await python.call("run", element("range").value, backend());
  element("outputs").replaceChildren(...outputs.map(outputRow));
  showGraph(boxes);
  showTiming(timing);
});

/** @param {() => Promise<void>} job */
async function change(job) {
  changes.push(job);
  await refresh();
}

/** @type {(end: End, ...rest: Node[]) => Node} */
const row = ({ name, type, notes }, ...rest) =>
  make(
    "li",
    {},
    make(
      "div",
      {},
      make("code", {}, name),
      make("p", { class: "hint" }, [type, notes].filter(Boolean).join(", ")),
    ),
    ...rest,
  );

/** @param {VideoFrame | ImageBitmap} picture */
function thumbnail(picture) {
  const [width, height] =
    "width" in picture ? [picture.width, picture.height] : [picture.displayWidth, picture.displayHeight];
  const canvas = make("canvas", {
    width: Math.ceil((256 * width) / height),
    height: 256,
    role: "img",
    "aria-label": "A preview",
  });
  canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
  picture.close();
  return canvas;
}

/** @param {End & { summary: string, best: [string, number][], preview?: VideoFrame }} end */
function outputRow(end) {
  const values = end.best.length
    ? make("ol", { class: "ranking" }, ...ranked(end.best))
    : make("samp", {}, end.summary);
  return row(end, values, ...(end.preview ? [thumbnail(end.preview)] : []));
}

/** @type {(end: End, place: number) => Node} */
function inputRow(end, place) {
  const input = make("input", { type: "file", accept: "image/*,.npy" });
  const source = make("samp", {}, "Made-up values: random floats, or plain integers");
  input.onchange = () => give(place, input.files[0]);
  return row(end, make("label", { class: "button quiet" }, "Picture or .npy", input), source);
}

/**
 * @param {number} place
 * @param {File} file
 */
const give = (place, file) =>
  change(async () => {
    const unread = () => Promise.reject(new Error(`${file.name} is neither a picture nor a .npy file.`));
    const data = /\.npy$/i.test(file.name)
      ? await bytesOf(file)
      : await createImageBitmap(file).catch(unread);
    await python.call("give", place, data);
    const item = element("inputs").children[place];
    item.querySelector("samp").textContent = file.name;
    item.querySelector("canvas")?.remove();
    if (data instanceof ImageBitmap) item.append(thumbnail(data));
  });

async function chooseSignature() {
  const inputs = await python.call("choose", element("signature").value);
  element("inputs").replaceChildren(...inputs.map(inputRow));
  for (const id of ["outputs", "comparison"]) element(id).replaceChildren();
  showGraph([]);
}

/**
 * @param {string} name
 * @param {Uint8Array | string} file
 */
const open = (name, file) =>
  change(async () => {
    /** @type {string[]} */
    const signatures = await python.call("load", name, file);
    element("name").textContent = name;
    element("signature").replaceChildren(
      make("option", { value: "" }, "the main graph"),
      ...signatures.map((value) => make("option", { value }, value)),
    );
    element("signatures").hidden = signatures.length < 2;
    await chooseSignature();
    for (const part of document.querySelectorAll(".loaded")) part.removeAttribute("hidden");
    hasModel = true;
  });

onFiles("model", async ([file]) => open(file.name, await bytesOf(file)));
document.addEventListener("drop", ({ dataTransfer }) => {
  const [file] = dataTransfer?.files ?? [];
  if (!file || /\.tflite$/i.test(file.name)) return;
  if (hasModel && element("inputs").children.length) give(0, file);
  else bytesOf(file).then((bytes) => open(file.name, bytes), fail);
});
element("example").onclick = () =>
  open("MediaPipe's face detector", "../models/face_detection_short_range.tflite");
element("signature").onchange = () => change(chooseSignature);
element("range").onchange = refresh;
element("compare").onclick = () =>
  change(async () => {
    /** @type {string[]} */
    const lines = await python.call("compare", element("range").value);
    element("comparison").replaceChildren(...lines.map((line) => make("p", {}, line)));
  });
refresh();

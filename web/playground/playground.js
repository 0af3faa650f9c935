import { askForRange, offerRanges, range } from "../common/range.js";
import {
  atMostOne,
  element,
  make,
  onFiles,
  ranked,
  refresher,
  settings,
  showTiming,
  start,
  status,
} from "../common/shell.js";
import { showGraph } from "./graph.js";

/** @typedef {{ name: string, type: string, notes: string }} End */

const python = start(["playground.py", "../common/vision.py", "../common/runner.py"]);
/** @type {(() => Promise<void>)[]} Changes of the model and its inputs. Each stops the run that is under way. */
const changes = [];
let hasModel = false;

/**
 * Call a function that runs the model. It gives nothing if a change comes before or while it does.
 *
 * @type {(name: string, ...args: unknown[]) => Promise<any>}
 */
const unlessChanged = async (name, ...args) => (changes.length ? undefined : python.call(name, ...args));

const refresh = refresher(async () => {
  status("Working…", "busy");
  if (changes.length > 1) refresh();
  await changes.shift()?.();
  if (!hasModel) return python.ready.then(() => status("Waiting for a model", "waiting"));
  const result = await unlessChanged("run", range(), settings()).catch((error) => {
    element("outputs").replaceChildren(); // they answer something else
    throw error;
  });
  if (!result) return;
  askForRange(Boolean(result.asks));
  if (result.asks) return element("outputs").replaceChildren();
  const { outputs, boxes, timing } = result;
  element("outputs").replaceChildren(...outputs.map(outputRow));
  showGraph(boxes);
  showTiming(timing);
});

/** @param {() => Promise<void>} job */
async function change(job) {
  changes.push(job);
  python.call("stop").catch(() => {}); // if Python is gone, the job says so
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

/** @param {End & { summary: string, best: [string, number][], labelled: boolean, preview?: VideoFrame }} end */
function outputRow({ summary, best, labelled, preview, ...end }) {
  const parts = [
    best.length && make("ol", { class: "ranking" }, ...ranked(best)),
    !(best.length && labelled) && make("samp", {}, summary), // with no labels, they may not be scores at all
    preview && thumbnail(preview),
  ];
  return row(end, ...parts.filter(Boolean));
}

/** @type {(end: End, place: number) => Node} */
function inputRow(end, place) {
  const input = make("input", { type: "file", accept: "image/*,.npy" });
  const source = make("samp", {}, "Made-up values: random floats, or plain integers");
  input.onchange = () => input.files.length && change(() => give(place, input.files[0]));
  return row(end, make("label", { class: "button quiet" }, "Picture or .npy", input), source);
}

const isArray = (/** @type {File} */ { name }) => /\.npy$/i.test(name);

/**
 * @param {number} place
 * @param {File} file
 */
async function give(place, file) {
  const item = element("inputs").children[place];
  if (!item) throw new Error(`There is no ${hasModel ? "input left" : "model yet"} to give ${file.name} to.`);
  const picture = await python.call(isArray(file) ? "give_array" : "give_picture", place, file);
  item.querySelector("samp").textContent = file.name;
  item.querySelector("canvas")?.remove();
  if (picture) item.append(thumbnail(picture));
}

async function chooseSignature() {
  const inputs = await python.call("choose", element("signature").value);
  element("inputs").replaceChildren(...inputs.map(inputRow));
  offerRanges(await python.call("needs_range"));
  for (const id of ["outputs", "comparison"]) element(id).replaceChildren();
  showGraph([]);
}

/**
 * @param {string} name
 * @param {File | string} file
 */
async function open(name, file) {
  /** @type {string[]} */
  const signatures = await python.call("load", file);
  element("name").textContent = name;
  element("signature").replaceChildren(
    make("option", { value: "" }, "the main graph"),
    ...signatures.map((value) => make("option", { value }, value)),
  );
  element("signatures").hidden = signatures.length < 2;
  await chooseSignature();
  for (const part of document.querySelectorAll(".loaded")) part.removeAttribute("hidden");
  hasModel = true;
}

onFiles("model", (files) =>
  change(async () => {
    const inputs = files.filter((file) => isArray(file) || file.type.startsWith("image/"));
    const model = atMostOne(files.filter((file) => !inputs.includes(file)));
    if (model) await open(model.name, model);
    for (const [place, file] of inputs.entries()) await give(place, file);
  }),
);
element("example").onclick = () =>
  change(() => open("MediaPipe's face detector", "../models/face_detection_short_range.tflite"));
element("signature").onchange = () => change(chooseSignature);
element("range").onchange = refresh;
element("compare").onclick = () =>
  change(async () => {
    /** @type {string[]} */
    const lines = (await unlessChanged("compare", range(), settings())) ?? [];
    element("comparison").replaceChildren(...lines.map((line) => make("p", {}, line)));
  });
refresh();

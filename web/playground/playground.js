import { askForRange, offerRanges, range } from "../common/range.js";
import {
  atMostOne,
  element,
  make,
  onFiles,
  refresher,
  settings,
  showTiming,
  start,
  status,
} from "../common/shell.js";
import { showAnswer } from "./answer.js";
import { inputRow, outputRow } from "./ends.js";
import { showGraphs } from "./graph.js";

const python = start([
  "playground.py",
  "given.py",
  "answers.py",
  "outputs.py",
  "../common/vision.py",
  "../common/runner.py",
]);
/** @type {(() => Promise<void>)[]} Changes of the model and its inputs. Each stops the run that is under way. */
const changes = [];
let hasModel = false;
let labelsName = "";
/** The settings that the comparison was made with. */
let compared = "";

const choices = () => JSON.stringify([range(), settings()]);
const clear = (/** @type {string[]} */ ...ids) => {
  for (const id of ids) element(id).replaceChildren();
};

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
  if (compared !== choices()) clear("comparison");
  if (!hasModel) return python.ready.then(() => status("Waiting for a model", "waiting"));
  const result = await unlessChanged("run", range(), settings()).catch((error) => {
    clear("answer", "outputs"); // they answer something else
    throw error;
  });
  if (!result) return;
  askForRange(Boolean(result.asks));
  if (result.asks) return clear("answer", "outputs");
  showAnswer(result.answer, result.madeUp);
  element("outputs").replaceChildren(...result.outputs.map(outputRow));
  showGraphs(result.graphs);
  showTiming(result.timing);
});

/** @param {() => Promise<void>} job */
async function change(job) {
  changes.push(job);
  python.call("stop").catch(() => {}); // if Python is gone, the job says so
  await refresh();
}

/** After the model or what it is given has changed, nothing that was computed holds. */
async function showInputs() {
  const { inputs, spare, labels } = await python.call("holdings");
  clear("answer", "outputs", "comparison");
  element("inputs").replaceChildren(
    ...inputs.map((/** @type {any} */ end, /** @type {number} */ place) =>
      inputRow(
        end,
        (file) => change(() => give(place, file)),
        () => change(() => python.call("take_back", place).then(showInputs)),
      ),
    ),
  );
  element("kept").textContent = [
    labels ? `${labels} labels from ${labelsName}.` : "",
    spare.length ? `Kept for a model that takes it: ${spare.join(", ")}.` : "",
  ].join(" ");
  element("kept").hidden = !labels && !spare.length;
}

const isArray = (/** @type {File} */ { name }) => /\.npy$/i.test(name);
const isInput = (/** @type {File} */ file) => isArray(file) || file.type.startsWith("image/");
const isLabels = (/** @type {File} */ { name }) => /\.(txt|json)$/i.test(name);

/** @type {(place: number, file: File) => Promise<void>} */
const give = (place, file) => python.call("give", place, file, isArray(file)).then(showInputs);

/** @param {File} file */
async function giveLabels(file) {
  await python.call("give_labels", file);
  labelsName = file.name;
  await showInputs();
}

async function chooseSignature() {
  const { needsRange, file } = await python.call("choose", element("signature").value);
  await showInputs();
  showGraphs({ file });
  return needsRange;
}

/**
 * @param {string} name
 * @param {File | string} file
 * @param {string} [known] Its range of pixels, for a model of the site's own.
 */
async function open(name, file, known) {
  /** @type {string[]} */
  const signatures = await python.call("load", file);
  element("name").textContent = name;
  element("signature").replaceChildren(
    make("option", { value: "" }, "the main graph"),
    ...signatures.map((value) => make("option", { value }, value)),
  );
  element("signatures").hidden = signatures.length < 2;
  for (const part of document.querySelectorAll(".loaded")) part.removeAttribute("hidden");
  offerRanges(await chooseSignature(), known);
  hasModel = true;
}

/** @param {File[]} files */
const take = (files) =>
  change(async () => {
    const model = atMostOne(files.filter((file) => !isInput(file) && !isLabels(file)));
    const labels = atMostOne(files.filter(isLabels));
    if (model) await open(model.name, model);
    if (labels) await giveLabels(labels);
    for (const [place, file] of files.filter(isInput).entries()) await give(place, file);
  });

// The first accepts every kind, so files that are dropped together come together.
for (const id of ["model", "photo", "labels"]) onFiles(id, take);
element("example").onclick = () =>
  change(async () => {
    await open("MediaPipe's face detector", "../models/face_detection_short_range.tflite", "signed");
    if (element("inputs").querySelector("canvas")) return; // the visitor's own photo stays
    await give(0, new File([await (await fetch("../common/astronaut.jpg")).blob()], "astronaut.jpg"));
  });
element("signature").onchange = () => change(async () => offerRanges(await chooseSignature(), range()));
element("range").onchange = refresh;
element("compare").onclick = () =>
  change(async () => {
    clear("comparison");
    compared = choices();
    /** @type {string[]} */
    const lines = (await unlessChanged("compare", range(), settings())) ?? [];
    element("comparison").replaceChildren(...lines.map((line) => make("p", {}, line)));
  });
refresh();

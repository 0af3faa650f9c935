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
  TEXT_FILE,
} from "../common/shell.js";
import { rasterized } from "../common/svg.js";
import { showAnswer } from "./answer.js";
import { inputRow, outputRow } from "./ends.js";
import { showGraphs } from "./graph.js";

const python = start([
  "playground.py",
  "given.py",
  "media.py",
  "answers.py",
  "outputs.py",
  "../common/vision.py",
  "../common/runner.py",
]);
/** @type {(() => Promise<void>)[]} Changes of the model and its inputs. Each stops the run that is under way. */
const changes = [];
let hasModel = false;
/** What the model takes besides arrays, such as "a picture". */
let wanted = "";
/** @type {Record<string, string>} Those of the files of labels and of the vocabulary. */
const names = { labels: "", vocabulary: "" };
/** The settings that the comparison was made with. */
let compared = "";

/** The files of settings in the folder of a model of text. */
const SETTINGS = /^(.*config|modules)\.json$/;
const SOUND = "a sound";
/** @type {Record<string, string>} */
const LACKS = {
  rate: "the model's file doesn't say at which rate it hears. Choose that below",
  vocabulary: "the model's file has no vocabulary. Drop its vocab.txt or its tokenizer.json",
};

const choices = () => [{ range: range(), rate: element("rate").value }, settings()];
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
  if (compared !== JSON.stringify(choices())) clear("comparison");
  if (!hasModel) return python.ready.then(() => status("Waiting for a model", "waiting"));
  const result = await unlessChanged("run", ...choices()).catch((error) => {
    clear("answer", "outputs"); // they answer something else
    throw error;
  });
  if (!result) return;
  askForRange(result.lacks === "range");
  if (result.lacks) {
    showAnswer({ problem: LACKS[result.lacks] });
    if (result.lacks in LACKS) status(`Waiting for the model's ${result.lacks}`, "waiting");
    return clear("outputs");
  }
  showAnswer(result.answer, result.madeUp, wanted);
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
  const { inputs, spare, text, pair, labels, hasVocabulary } = await python.call("holdings");
  clear("answer", "outputs", "comparison");
  for (const id of ["backend", "time"]) element(id).textContent = "–";
  element("fallback").hidden = true;
  element("inputs").replaceChildren(
    ...inputs.map((/** @type {any} */ end, /** @type {number} */ place) =>
      inputRow(
        end,
        wanted === SOUND,
        (file) => change(async () => give(place, await rasterized(file))),
        () => change(() => python.call("take_back", place).then(showInputs)),
      ),
    ),
  );
  for (const [id, value] of Object.entries({ text, pair })) {
    // A change that still waits may hold a newer text than Python has.
    if (document.activeElement !== element(id) && !changes.length) element(id).value = value;
  }
  const notes = [
    labels && `${labels} labels from ${names.labels}.`,
    hasVocabulary && `The vocabulary from ${names.vocabulary}.`,
    spare.length && `Kept for a model that takes it: ${spare.join(", ")}.`,
  ].filter(Boolean);
  Object.assign(element("kept"), { textContent: notes.join(" "), hidden: !notes.length });
}

/** @param {File} file */
function kindOf({ name, type }) {
  if (/\.npy$/i.test(name)) return "array";
  if (type.startsWith("image/")) return "picture";
  if (/^(audio|video)\//.test(type) || /\.(wav|mp3|flac|ogg|opus|m4a|webm)$/i.test(name)) return "sound";
  if (/\.model$/i.test(name)) return "vocabulary";
  if (wanted === "a text" && SETTINGS.test(name)) return "vocabulary";
  if (TEXT_FILE.test(name)) return /vocab|tokenizer/i.test(name) ? "vocabulary" : "labels";
  return "model";
}

/** @param {File} file One that came with an .onnx file. Weights may have any name. */
const isPartOfAnOnnxModel = (file) =>
  /^(preprocessor_)?config\.json$/.test(file.name) ||
  (kindOf(file) === "model" && !/\.(onnx|tflite|task|litertlm)$/i.test(file.name));

/** @type {(place: number, file: File) => Promise<void>} */
async function give(place, file) {
  if (kindOf(file) === "sound") await python.call("give_sound", file);
  else await python.call("give", place, file, kindOf(file) === "array");
  await showInputs();
}

/** @param {string} [known] The range of pixels, if nothing else tells it. */
async function chooseSignature(known) {
  const model = await python.call("choose", element("signature").value);
  offerRanges(model.rangeSource, known);
  element("ranges").hidden = !model.takesPicture;
  element("texts").hidden = !model.takesText;
  element("pairs").hidden = !model.takesPair;
  Object.assign(element("rate"), { value: "" }).parentElement.hidden = !model.needsRate;
  element("asked").hidden = [...element("asked").children].every(({ hidden }) => hidden);
  wanted = model.takesText ? "a text" : model.takesSound ? SOUND : model.takesPicture ? "a picture" : "";
  await showInputs();
  showGraphs({ file: model.file });
}

/**
 * @param {string} name
 * @param {File | string} file
 * @param {File[]} beside An ONNX file's weights, and the settings from its folder.
 */
async function open(name, file, beside = []) {
  /** @type {{ signatures: string[], count: number }} */
  const { signatures, count } = await python.call("load", file, ...beside);
  clear("answer", "outputs"); // or they would stand under the new name
  element("name").textContent = name;
  Object.assign(element("bundle"), {
    textContent: `It has ${count} models. The tensors and the graph below are those of the largest.`,
    hidden: count < 2,
  });
  element("signature").replaceChildren(
    make("option", { value: "" }, "the main graph"),
    ...signatures.map((value) => make("option", { value }, value)),
  );
  element("signatures").hidden = signatures.length < 2;
  // `chooseSignature` shows the questions, since it would reset an answer that came any sooner.
  for (const part of document.querySelectorAll(".loaded:not(#asked, #ranges)"))
    part.removeAttribute("hidden");
  await chooseSignature();
  hasModel = true;
}

/** @param {File[]} files */
const take = (files) =>
  change(async () => {
    const onnx = files.find(({ name }) => /\.onnx$/i.test(name));
    const beside = files.filter((file) => onnx && file !== onnx && isPartOfAnOnnxModel(file));
    const all = (/** @type {string[]} */ ...kinds) =>
      files.filter((file) => kinds.includes(kindOf(file)) && !beside.includes(file));
    const [model, sound] = ["model", "sound"].map((kind) => atMostOne(all(kind)));
    if (model) await open(model.name, model, beside); // first, since a config.json is labels only to other models than of text
    for (const file of [atMostOne(all("labels")), ...all("vocabulary")]) {
      if (!file) continue;
      const kind = kindOf(file);
      await python.call(`give_${kind}`, file);
      if (kind === "labels" || !SETTINGS.test(file.name)) names[kind] = file.name;
      await showInputs();
    }
    for (const [place, file] of all("picture", "array").entries()) await give(place, file);
    if (sound) await give(0, sound);
  });

// The first accepts every kind, so files that are dropped together come together.
for (const id of ["model", "photo", "labels"]) onFiles(id, take);
element("example").onclick = () =>
  change(async () => {
    await open("MediaPipe's face detector", "../models/face_detection_short_range.tflite");
    if (element("inputs").querySelector("canvas")) return; // the visitor's own photo stays
    await give(0, new File([await (await fetch("../common/astronaut.jpg")).blob()], "astronaut.jpg"));
  });
element("signature").onchange = () => change(() => chooseSignature(range()));
element("range").onchange = element("rate").onchange = refresh;
element("text").onchange = element("pair").onchange = () => {
  const texts = ["text", "pair"].map((id) => element(id).value.toWellFormed());
  change(() => python.call("give_text", ...texts).then(showInputs));
};
element("compare").onclick = () =>
  change(async () => {
    clear("comparison");
    compared = JSON.stringify(choices());
    /** @type {string[]} */
    const lines = (await unlessChanged("compare", ...choices())) ?? [];
    element("comparison").replaceChildren(...lines.map((line) => make("p", {}, line)));
  });
refresh();

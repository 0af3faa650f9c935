import { askForRange, offerRanges, range } from "../common/range.js";
import {
  atMostOne,
  duration,
  element,
  make,
  onAnyFiles,
  refresher,
  refuse,
  settings,
  showTiming,
  start,
  status,
  TEXT_FILE,
  usable,
} from "../common/shell.js";
import { showAnswer } from "./answer.js";
import { button, inputRow, outputRow } from "./ends.js";
import { showGraphs } from "./graph.js";

const python = start([
  "playground.py",
  "given.py",
  "lists.py",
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
let mayHear = false;
/** The settings that the comparison was made with. */
let compared = "";

const MODEL = /\.(onnx|tflite|task|litertlm)$/i;
/** The files of settings in the folder of a model of text. */
const SETTINGS = /^(.*config|modules)\.json$/;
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
  await changes.shift()?.().catch(refuse); // the model still runs on what it had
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
  showAnswer(result.answer, result.madeUp, wanted, result.answerMs !== undefined);
  showNotes(result.notes);
  element("outputs").replaceChildren(...result.outputs.map(outputRow));
  showGraphs(result.graphs);
  showTiming({ ...result.timing, ms: result.answerMs ?? result.timing.ms });
  showAlone(result.answerMs === undefined ? "" : duration(result.timing.ms));
});

/** @param {string} time That of one run of the model, where the panel's first time is that of a task's answer. */
function showAlone(time) {
  element("timed").textContent = time ? "Answer" : "Run";
  Object.assign(element("alone"), { textContent: time }).parentElement.hidden = !time;
}

/** @param {{ text: string, kind?: string }[]} notes One that has a `kind` can be removed. */
function showNotes(notes) {
  const remover = (/** @type {string} */ kind) =>
    button("Remove", () => change(() => python.call("remove_list", kind).then(showInputs)));
  element("kept").replaceChildren(
    ...notes.map(({ text, kind }) => make("li", {}, make("span", {}, text), kind ? remover(kind) : "")),
  );
  element("kept").hidden = !notes.length;
}

/** @param {() => Promise<void>} job */
async function change(job) {
  changes.push(job);
  python.call("stop").catch(() => {}); // if Python is gone, the job says so
  await refresh();
}

/** After the model or what it is given has changed, nothing that was computed holds. */
async function showInputs() {
  const { inputs, text, pair, needsRate, notes } = await python.call("holdings");
  clear("answer", "outputs", "comparison");
  for (const id of ["backend", "time"]) element(id).textContent = "–";
  showAlone("");
  element("fallback").hidden = true;
  element("rates").hidden = !needsRate;
  element("asked").hidden = !inputs.length || [...element("asked").children].every(({ hidden }) => hidden);
  element("inputs").replaceChildren(
    ...inputs.map((/** @type {any} */ end, /** @type {number} */ place) =>
      inputRow(
        end,
        mayHear,
        (file) => change(async () => give(place, await usable(file))),
        () => change(() => python.call("take_back", place).then(showInputs)),
      ),
    ),
  );
  for (const [id, value] of Object.entries({ text, pair })) {
    // A change that still waits may hold a newer text than Python has.
    if (document.activeElement !== element(id) && !changes.length) element(id).value = value;
  }
  showNotes(notes);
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
  /^(preprocessor_)?config\.json$/.test(file.name) || (kindOf(file) === "model" && !MODEL.test(file.name));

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
  element("rate").value = "";
  mayHear = model.mayHear;
  wanted = model.takesText ? "a text" : model.takesSound ? "a sound" : model.takesPicture ? "a picture" : "";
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

/** @param {File[]} given Each that can be used is, whichever others are refused. */
const take = (given) =>
  change(async () => {
    /** @type {unknown[]} */
    const errors = [];
    const attempt = (/** @type {() => Promise<unknown>} */ step) =>
      step().catch((error) => errors.push(error));
    /** @type {File[]} */
    const files = [];
    for (const file of given) await attempt(async () => files.push(await usable(file)));

    const onnx = files.find(({ name }) => /\.onnx$/i.test(name));
    const beside = files.filter((file) => onnx && file !== onnx && isPartOfAnOnnxModel(file));
    const all = (/** @type {string[]} */ ...kinds) =>
      files.filter((file) => kinds.includes(kindOf(file)) && !beside.includes(file));
    /** @type {(choices: File[], use: (file: File) => Promise<void>) => Promise<unknown>} */
    const useOne = (choices, use) =>
      attempt(async () => {
        const file = atMostOne(choices);
        if (file) await use(file);
      });

    // The model is first, since a config.json is labels only to other models than of text.
    // A file of an unknown kind is tried as one only if there is no other, for `lw.load` to say what it is.
    const [models, known] = [all("model"), all("model").filter(({ name }) => MODEL.test(name))];
    for (const { name } of known.length ? models.filter((file) => !known.includes(file)) : [])
      errors.push(`${name} is not a kind of file that this page takes.`);
    await useOne(known.length ? known : models, (model) => open(model.name, model, beside));
    await useOne(all("labels"), (file) => python.call("give_labels", file).then(showInputs));
    for (const file of all("vocabulary"))
      await attempt(() => python.call("give_vocabulary", file).then(showInputs));
    const inputs = all("picture", "array");
    let [place, extra] = [0, inputs.length - element("inputs").children.length];
    for (const file of inputs) {
      const refused = errors.length;
      await attempt(() => give(place, file));
      // A refused file leaves its input empty, unless there is a further file for that.
      if (errors.length > refused && extra > 0) extra--;
      else place++;
    }
    await useOne(all("sound"), (file) => give(0, file));
    if (errors.length) throw new AggregateError(errors);
  });

// The first accepts every kind, so files that are dropped together come together.
for (const id of ["model", "photo", "labels"]) onAnyFiles(id, take);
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

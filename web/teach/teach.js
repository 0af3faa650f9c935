import { element, make, ranked, refuse, settings, start, status } from "../common/shell.js";
import { stage } from "../common/stage.js";
import { rasterized } from "../common/svg.js";

const THUMBNAIL = 80;

const python = start(["teach.py", "../common/runner.py"], ["../models/features.tflite"]);
/** @type {WeakMap<Element, unknown>} What Python made of each thumbnail's picture. */
const features = new WeakMap();
/** @type {OffscreenCanvas | undefined} The picture on the stage. */
let shown;
/** How the last training went, until the pictures or the classes change. */
let trained = "";
let [edits, jobs, made] = [0, 0, 0];

/** @returns {HTMLElement[]} */
const classes = () => [...element("classes").children];
/** @param {HTMLElement} card */
const nameOf = (card) => {
  const { value, placeholder } = /** @type {HTMLInputElement} */ (card.querySelector("input"));
  return (
    value
      .replace(/[\s\p{Cc}]+/gu, " ")
      .trim()
      .toWellFormed() || placeholder
  );
};
/** @param {HTMLElement} card */
const examplesOf = (card) => [...card.querySelectorAll(".examples > *")].map((each) => features.get(each));

function advise() {
  const empty = classes().find((card) => !examplesOf(card).length);
  element("train").disabled = Boolean(jobs || empty || trained);
  element("download").disabled = Boolean(jobs || !trained);
  element("another").disabled = Boolean(jobs);
  for (const button of document.querySelectorAll(".forget"))
    button.toggleAttribute("hidden", classes().length < 3);
  element("next").textContent = empty
    ? `Give “${nameOf(empty)}” a few pictures.`
    : trained || "Train when you have enough. Click a picture to remove it.";
}

function changed() {
  edits += 1;
  trained = "";
  element("ranking").replaceChildren();
  advise();
}

/**
 * @param {string} text
 * @param {() => Promise<void>} job
 */
async function busy(text, job) {
  jobs += 1;
  advise();
  status(text, "busy");
  await job().catch(refuse);
  jobs -= 1;
  advise();
  refresh();
}

/**
 * @param {HTMLElement} card
 * @param {OffscreenCanvas | ImageBitmap} picture
 */
async function add(card, picture) {
  const canvas = make("canvas", { width: THUMBNAIL, height: THUMBNAIL });
  canvas.getContext("2d").drawImage(picture, 0, 0, THUMBNAIL, THUMBNAIL);
  const button = make("button", { type: "button", "aria-label": "Remove this picture" }, canvas);
  features.set(button, await python.call("describe", picture, settings()));
  button.onclick = () => {
    button.remove();
    changed();
  };
  card.querySelector(".examples")?.prepend(button);
  changed();
}

/**
 * A file that isn't a picture is refused, and the others are added all the same.
 *
 * @param {HTMLElement} card
 * @param {File[]} files
 */
const addFiles = (card, files) =>
  busy("Looking at the photos…", async () => {
    for (const file of files) {
      await rasterized(file)
        .then((photo) => python.call("open_photo", photo, 480))
        .then((bitmap) => add(card, bitmap).finally(() => bitmap.close()))
        .catch(refuse);
    }
  });

function addClass() {
  const card = element("class").content.firstElementChild.cloneNode(true);
  const [name, photos] = card.querySelectorAll("input");
  made += 1;
  name.placeholder = `Class ${made}`;
  name.oninput = advise;
  name.onchange = () => refresh();
  photos.onchange = () => {
    addFiles(card, [...photos.files]);
    photos.value = "";
  };
  card.ondrop = (/** @type {DragEvent} */ event) => {
    event.preventDefault();
    event.stopPropagation(); // anywhere else, a photo goes on the stage
    addFiles(card, [...(event.dataTransfer?.files ?? [])]);
  };
  card.querySelector(".capture").onclick = () =>
    busy("Looking at the picture…", async () => shown && add(card, shown));
  card.querySelector(".forget").onclick = () => {
    card.remove();
    changed();
  };
  element("classes").append(card);
  changed();
  return name;
}

element("another").onclick = () => addClass().focus();

element("train").onclick = () =>
  busy("Training…", async () => {
    const [examples, before, started] = [classes().map(examplesOf), edits, performance.now()];
    await python.call("train", examples, settings());
    const seconds = ((performance.now() - started) / 1000).toFixed(1);
    if (edits === before)
      trained = `Trained on ${examples.flat().length} pictures in ${seconds} s. Now try it on others.`;
  }).then(() => element(trained ? "download" : "train").focus({ preventScroll: true }));

element("download").onclick = () =>
  busy("Writing the file…", async () => {
    const href = URL.createObjectURL(new Blob([await python.call("file", classes().map(nameOf))]));
    make("a", { href, download: "classifier.tflite" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });

addClass();
addClass();

const refresh = await stage("../common/astronaut.jpg", async (picture) => {
  shown = picture;
  if (jobs) return; // a camera's frames would hold up each step
  const taught = trained;
  const { scores, timing } = await python.call("answer", picture, settings());
  if (taught && trained) {
    /** @type {[string, number][]} */
    const named = classes().map((card, i) => [nameOf(card), scores[i]]);
    const isNew = !element("ranking").children.length;
    element("ranking").replaceChildren(...ranked(named));
    if (isNew) element("ranking").scrollIntoView({ block: "nearest" });
  }
  return jobs ? undefined : { timing };
});

import { element, make, ranked, refuse, save, settings, start, status } from "../common/shell.js";
import { stage } from "../common/stage.js";
import { rasterized } from "../common/svg.js";
import { Lesson, newId } from "./lesson.js";

/** @import { Class, Item, Picture } from "./lesson.js" */

/** The side at which a picture is kept. teach.py looks at none larger. */
const SIDE = 360;
/** @type {Record<string, string>} By `Lesson.storage`. */
const WARNINGS = {
  full: "The browser's storage for this site is full, so the latest changes last only until the page closes.",
  refused:
    "The browser doesn't let this site store anything, so your pictures last only until the page closes.",
};

const python = start(["teach.py", "../common/runner.py"], ["../models/features.tflite"]);
const lesson = new Lesson();
/** @type {WeakMap<Picture, unknown>} What Python made of each picture. */
const features = new WeakMap();
/** @type {{ what: string, items: Item[] }[]} What the visitor has removed in this tab, with the latest last. */
const removals = [];
/** @type {OffscreenCanvas | undefined} The picture on the stage. */
let shown;
/** The `examples()` that the classifier was last trained on, and how that went. */
let training = { examples: "", report: "" };
let jobs = 0;

/** @type {(count: number) => string} */
const pictureCount = (count) => `${count} picture${count === 1 ? "" : "s"}`;
/** @param {Class} each */
const nameOf = ({ name, number }) =>
  name
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .toWellFormed() || `Class ${number}`;
const classWith = (/** @type {string} */ id) => lesson.classes.find((each) => each.id === id);
const pictures = () => lesson.classes.map(({ id }) => lesson.picturesOf(id));
/** A text that tells which pictures each class has. */
const examples = () => JSON.stringify(pictures(), ["id"]);
const isTrained = () => training.examples === examples();

/**
 * Give `list` a child for each item, in order. Those that it has stay, and so keep their focus.
 *
 * @template {Item} T
 * @param {HTMLElement} list
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} create
 * @returns {any[]}
 */
function fill(list, items, create) {
  const old = new Map([...list.children].map((child) => [child.id, child]));
  const children = items.map((item) => old.get(item.id) ?? Object.assign(create(item), { id: item.id }));
  for (const child of old.values()) if (!children.includes(child)) child.remove();
  for (const [i, child] of children.entries())
    if (list.children[i] !== child) list.insertBefore(child, list.children[i]);
  return children;
}

function render() {
  const { classes, storage, items } = lesson;
  for (const [i, card] of fill(element("classes"), classes, cardOf).entries()) {
    const name = card.querySelector("input");
    name.placeholder = `Class ${classes[i].number}`;
    if (name.value !== classes[i].name) name.value = classes[i].name;
    card.querySelector(".capture").disabled = !shown;
    card.querySelector(".forget").hidden = classes.length < 3;
    fill(card.querySelector(".examples"), lesson.picturesOf(card.id), thumbnailOf);
  }
  const [empty, trained] = [classes.find(({ id }) => !lesson.picturesOf(id).length), isTrained()];
  if (!trained) element("ranking").replaceChildren();
  element("train").disabled = Boolean(jobs || empty || trained);
  element("download").disabled = Boolean(jobs || !trained);
  element("another").disabled = Boolean(jobs);
  element("next").textContent = empty
    ? `Give “${nameOf(empty)}” a few pictures.`
    : trained
      ? training.report
      : "Train when you have enough. Click a picture to remove it.";
  element("removal").hidden = !removals.length;
  element("removed").textContent = removals.length ? `Removed ${removals.at(-1)?.what}.` : "";
  element("keeping").hidden = !items.length;
  element("keeping").dataset.storage = storage;
  element("kept").hidden = storage in WARNINGS;
  Object.assign(element("unkept"), { textContent: WARNINGS[storage], hidden: !(storage in WARNINGS) });
}

/**
 * @param {string} what
 * @param {Item[]} items
 * @param {Class[]} owners The classes that they need if they come back.
 */
function remove(what, items, owners = []) {
  removals.push({ what, items: [...owners, ...items] });
  lesson.change({ remove: items.map(({ id }) => id) });
  element("undo").focus({ preventScroll: true });
}

/**
 * @param {string} text
 * @param {() => Promise<void>} job
 */
async function busy(text, job) {
  jobs += 1;
  render();
  status(text, "busy");
  await job().catch(refuse);
  jobs -= 1;
  render();
  refresh();
}

/**
 * @param {string} classId
 * @param {OffscreenCanvas | ImageBitmap} picture
 */
async function add(classId, picture) {
  const canvas = new OffscreenCanvas(SIDE, SIDE);
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
  Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" }).fillRect(0, 0, SIDE, SIDE);
  context.drawImage(picture, 0, 0, SIDE, SIDE);
  const jpeg = await (await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 })).arrayBuffer();
  const owner = classWith(classId); // it may have been removed meanwhile
  if (owner) lesson.change({ put: [owner, { id: newId(), classId, added: Date.now(), jpeg }] });
}

/**
 * A file that isn't a picture is refused, and the others are added all the same.
 *
 * @param {string} classId
 * @param {File[]} files
 */
const addFiles = (classId, files) =>
  busy("Looking at the photos…", async () => {
    for (const file of files) {
      await rasterized(file)
        .then((photo) => python.call("open_photo", photo, 2 * SIDE))
        .then((bitmap) => add(classId, bitmap).finally(() => bitmap.close()))
        .catch(refuse);
    }
  });

/** @param {Picture} picture */
function thumbnailOf(picture) {
  const image = make("img", { src: URL.createObjectURL(new Blob([picture.jpeg])), alt: "" });
  image.onload = () => URL.revokeObjectURL(image.src);
  const button = make("button", { type: "button", "aria-label": "Remove this picture" }, image);
  button.onclick = () => {
    const owner = classWith(picture.classId);
    if (owner) remove(`a picture of “${nameOf(owner)}”`, [picture], [owner]);
  };
  return button;
}

/** @param {Class} first Its name may change later. */
function cardOf(first) {
  const [{ id }, card] = [first, element("class").content.firstElementChild.cloneNode(true)];
  const [name, photos] = card.querySelectorAll("input");
  name.oninput = () => lesson.change({ put: [{ ...first, name: name.value }] });
  name.onchange = () => refresh();
  photos.onchange = () => {
    addFiles(id, [...photos.files]);
    photos.value = "";
  };
  card.ondrop = (/** @type {DragEvent} */ event) => {
    event.preventDefault();
    event.stopPropagation(); // anywhere else, a photo goes on the stage
    addFiles(id, [...(event.dataTransfer?.files ?? [])]);
  };
  card.querySelector(".capture").onclick = () => shown && add(id, shown).catch(refuse);
  card.querySelector(".forget").onclick = () => {
    const [owner, own] = [classWith(id) ?? first, lesson.picturesOf(id)];
    remove(`“${nameOf(owner)}” with ${pictureCount(own.length)}`, [owner, ...own]);
  };
  return card;
}

/** @param {Picture} picture */
async function featuresOf(picture) {
  if (!features.has(picture)) {
    const bitmap = await createImageBitmap(new Blob([picture.jpeg]));
    features.set(picture, await python.call("describe", bitmap, settings()).finally(() => bitmap.close()));
  }
  return features.get(picture);
}

element("another").onclick = () => {
  const { classes } = lesson;
  const number = Math.max(...classes.map((each) => each.number)) + 1;
  lesson.change({ put: [...classes, { id: newId(), number, name: "" }] });
  element("classes").lastElementChild.querySelector("input").focus();
};

element("undo").onclick = () => {
  const present = new Set(lesson.items.map(({ id }) => id));
  lesson.change({ put: removals.pop()?.items.filter(({ id }) => !present.has(id)) });
  refresh();
};

element("clear").onclick = () =>
  remove(`everything, with ${pictureCount(pictures().flat().length)}`, lesson.items);

element("train").onclick = () =>
  busy("Training…", async () => {
    const [classes, taught, started] = [pictures(), examples(), performance.now()];
    const all = classes.flat();
    for (const [i, picture] of all.entries()) {
      status(`Looking at picture ${i + 1} of ${all.length}…`, "busy");
      await featuresOf(picture);
    }
    status("Training…", "busy");
    const described = classes.map((own) => own.map((picture) => features.get(picture)));
    await python.call("train", described, settings());
    const seconds = ((performance.now() - started) / 1000).toFixed(1);
    const report = `Trained on ${all.length} pictures in ${seconds} s. Now try it on others.`;
    training = { examples: taught, report };
  }).then(() => element(isTrained() ? "download" : "train").focus({ preventScroll: true }));

element("download").onclick = () =>
  busy("Writing the file…", async () =>
    save(new Blob([await python.call("file", lesson.classes.map(nameOf))]), "classifier.tflite"),
  );

lesson.addEventListener("change", render);
addEventListener("beforeunload", (event) => lesson.hasUnsavedPictures && event.preventDefault());

const refresh = await stage("../common/astronaut.jpg", async (picture) => {
  if (!shown) {
    shown = picture;
    render();
  }
  if (jobs) return; // a camera's frames would hold up each step
  const before = training;
  const { scores, timing } = await python.call("answer", picture, settings());
  if (before === training && isTrained()) {
    /** @type {[string, number][]} */
    const named = lesson.classes.map((each, i) => [nameOf(each), scores[i]]);
    const isNew = !element("ranking").children.length;
    element("ranking").replaceChildren(...ranked(named));
    if (isNew) element("ranking").scrollIntoView({ block: "nearest" });
  }
  return jobs ? undefined : { timing };
});

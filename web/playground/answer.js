// The card that comes first: what the model found.

import { element, make, python, ranked, refuse, save } from "../common/shell.js";
import { button, outputRow } from "./ends.js";

/**
 * @typedef {object} Answer
 * @property {string} [drawing] SVG from `lw.tasks`, in which every text is escaped.
 * @property {[string, number][]} [found] Names and scores.
 * @property {[string, number, string][]} [legend] Each class of a mask, its share and its colour.
 * @property {string} [text]
 * @property {[string, string, string][]} [marked] A text in pieces, each entity with its label and its colour.
 * @property {[string, string, string][]} [spec] Each fact that the answer rests on, its value and its evidence.
 * @property {import("./ends.js").Output & { place: number }} [points] Those of the drawing.
 * @property {string} [problem] Why there is no answer.
 */

/** @param {string} text */
const notice = (text) => make("p", { class: "notice" }, text);

/** @param {string} drawing */
function svgOf(drawing) {
  const { documentElement: svg } = new DOMParser().parseFromString(drawing, "image/svg+xml");
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", "The picture, with the answer drawn on it");
  return svg;
}

/** @param {[string, number, string]} entry */
const key = ([name, share, colour]) =>
  make("li", { class: "key", style: `--own: ${colour}` }, `${name} ${(100 * share).toFixed(0)}%`);

/** @param {[string, string, string]} entry */
const piece = ([text, label, colour]) =>
  colour ? make("mark", { style: `background: ${colour}` }, text, make("sub", {}, ` ${label}`)) : text;

/** @param {[string, string, string][]} facts */
function specOf(facts) {
  const lines = facts.map(([name, value, evidence]) =>
    make("li", {}, make("b", {}, `${name}: ${value}`), ` (${evidence})`),
  );
  return make("details", {}, make("summary", {}, "How the model is read"), make("ul", {}, ...lines));
}

const download = () =>
  python
    .call("answer_file")
    .then((json) => save(new Blob([json], { type: "application/json" }), "answer.json"), refuse);

/**
 * @param {Answer | undefined} answer
 * @param {string[]} madeUp The names of the inputs that the visitor gave nothing for.
 * @param {string} wanted What the model takes, such as "a picture".
 * @param {boolean} isOfTask Whether a task gave it, and not the outputs alone.
 */
export function showAnswer(answer, madeUp = [], wanted = "", isOfTask = false) {
  const { drawing, found, legend, text, marked, points, spec, problem } = answer ?? {};
  const names = madeUp.length > 3 ? `${madeUp.length} inputs` : madeUp.join(", ");
  const parts = [
    names &&
      !answer &&
      notice(`None yet: the values of ${names} are made up. Give ${wanted && `${wanted} or `}an .npy file.`),
    problem && notice(`None, since ${problem.replace(/\.$/, "")}.`),
    text && make("p", { class: "written" }, text),
    marked && make("p", { class: "written" }, ...marked.map(piece)),
    drawing && svgOf(drawing),
    found &&
      (found.length ? make("ol", { class: "ranking" }, ...ranked(found)) : make("p", {}, "Nothing found.")),
    legend && make("ul", { class: "legend" }, ...legend.map(key)),
    points && make("ul", { class: "ends" }, outputRow(points, points.place)),
    isOfTask && make("div", { class: "buttons" }, button("Download the answer as JSON", download)),
    spec && specOf(spec),
  ].filter(Boolean);
  element("raw").hidden = !isOfTask;
  element("answer").replaceChildren(...(parts.length ? [make("h2", {}, "Answer"), ...parts] : []));
}

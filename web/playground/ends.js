// The rows for a model's inputs and outputs.

import { make, python, refuse, save } from "../common/shell.js";

/** @typedef {{ name: string, type: string, notes: string, preview?: VideoFrame | ImageBitmap }} End */

/** @typedef {End & { summary: string, isQuantized?: boolean, pages: number }} Output */

/**
 * A canvas of a picture, which is closed.
 *
 * @param {VideoFrame | ImageBitmap} picture
 * @param {string} label
 */
export function canvasOf(picture, label) {
  const [width, height] =
    "width" in picture ? [picture.width, picture.height] : [picture.displayWidth, picture.displayHeight];
  const canvas = make("canvas", { width, height, role: "img", "aria-label": label });
  canvas.getContext("2d").drawImage(picture, 0, 0);
  picture.close();
  return canvas;
}

/** @type {(text: string, onclick: () => unknown) => Node} */
export const button = (text, onclick) =>
  Object.assign(make("button", { class: "quiet", type: "button" }, text), { onclick });

/** @type {(end: End, buttons: Node[], ...rest: Node[]) => Node} */
const row = ({ name, type, notes, preview }, buttons, ...rest) =>
  make(
    "li",
    {},
    make(
      "div",
      {},
      make("code", {}, name),
      make("p", { class: "hint" }, [type, notes].filter(Boolean).join(", ")),
    ),
    make("div", { class: "buttons" }, ...buttons),
    ...rest,
    preview ? canvasOf(preview, "A preview") : "",
  );

/**
 * @param {End & { file?: string }} end
 * @param {boolean} takesSound
 * @param {(file: File) => unknown} give
 * @param {() => unknown} takeBack
 */
export function inputRow({ file, ...end }, takesSound, give, takeBack) {
  const input = make("input", { type: "file", accept: takesSound ? "audio/*,.webm,.npy" : "image/*,.npy" });
  input.onchange = () => {
    if (input.files.length) give(input.files[0]);
    input.value = "";
  };
  const choose = make(
    "label",
    { class: "button quiet" },
    `${takesSound ? "Sound" : "Picture"} or .npy`,
    input,
  );
  const source = make("samp", {}, file ?? "Made-up values: random floats, or plain integers");
  return row(end, file ? [choose, button("Remove", takeBack)] : [choose], source);
}

/**
 * @param {Output} end
 * @param {number} place
 */
export function outputRow({ summary, isQuantized, pages, ...end }, place) {
  async function download() {
    save(new Blob([await python.call("output_file", place)]), `${end.name.replace(/[^\w.-]+/g, "_")}.npy`);
  }
  const [text, number] = [
    make("pre", { tabindex: 0 }),
    make("input", { type: "number", min: 1, max: pages, value: 1 }),
  ];
  const whole = make(
    "details",
    {},
    make("summary", { class: "hint" }, "All its values"),
    pages > 1 ? make("label", { class: "hint" }, "Page ", number, ` of ${pages}`) : "",
    text,
  );
  whole.ontoggle = number.oninput = () =>
    python
      .call("output_page", place, Math.min(Math.trunc(number.value), pages))
      .then((/** @type {string} */ page) => text.replaceChildren(page), refuse);
  const notes = [end.notes, isQuantized && "shown in real values"].filter(Boolean).join(", ");
  const saver = button("Download .npy", () => download().catch(refuse));
  return row({ ...end, notes }, [saver], make("samp", {}, summary), whole);
}

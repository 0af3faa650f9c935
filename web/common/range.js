// The visitor's choice of the values that a model gets for a picture.

import { element, status } from "./shell.js";

const USUAL = {
  file: "as its file says",
  family: "as its family does",
  visitor: "(its file doesn't say: choose)",
};

export const range = () => element("range").value;

/**
 * Start over for a new model: what suited the last one says nothing of this one.
 *
 * @param {keyof typeof USUAL} source What tells its range.
 * @param {string} [known] The right choice if nothing does, for a model of the site's own.
 */
export function offerRanges(source, known = "usual") {
  element("range").options[0].textContent = USUAL[source];
  element("range").value = source === "visitor" ? known : "usual";
  askForRange(false);
}

/** @param {boolean} isAsking */
export function askForRange(isAsking) {
  element("question").hidden = !isAsking;
  if (isAsking) status("Waiting for the range of the pixels", "waiting");
}

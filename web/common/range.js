// The visitor's choice of the values that a model gets for a picture.

import { element, status } from "./shell.js";

export const range = () => element("range").value;

/**
 * Start over for a new model: what suited the last one says nothing of this one.
 *
 * @param {boolean} isNeeded Whether its file leaves the choice open.
 * @param {string} [known] The right choice then, for a model of the site's own.
 */
export function offerRanges(isNeeded, known = "usual") {
  element("range").options[0].textContent = isNeeded ? "(its file doesn't say: choose)" : "as its file says";
  element("range").value = isNeeded ? known : "usual";
  askForRange(false);
}

/** @param {boolean} isAsking */
export function askForRange(isAsking) {
  element("question").hidden = !isAsking;
  if (isAsking) status("Waiting for the range of the pixels", "waiting");
}

// The page's side of `Viewer` in vision.py.

import { askForRange, offerRanges, range } from "./range.js";
import { element, provideModel, ranked, settings, start } from "./shell.js";
import { stage } from "./stage.js";

/** @typedef {{ label: string, score: number, box: number[] }} Found */

/**
 * @param {object} page
 * @param {string} page.script
 * @param {string} page.sample
 * @param {[string, string]} page.files The site's own model and labels.
 * @param {string} [page.ownRange] That of the site's own model, if its file may not tell.
 * @param {(found: Found, picture: OffscreenCanvas) => Node[]} [page.marks]
 */
export async function view({ script, sample, files, ownRange, marks = () => [] }) {
  const python = start([script, "../common/vision.py", "../common/runner.py"]);
  const refresh = await stage(sample, async (picture) => {
    const result = await python.call("answer", picture, range(), settings()).catch((error) => {
      element("ranking").replaceChildren();
      element("note").hidden = true;
      throw error;
    });
    /** @type {Found[]} */
    const found = result?.found ?? [];
    element("ranking").replaceChildren(...ranked(found.slice(0, 5).map((each) => [each.label, each.score])));
    const note = result?.found?.length === 0 && "It finds nothing that it knows.";
    Object.assign(element("note"), { textContent: note, hidden: !note });
    askForRange(Boolean(result?.asks));
    if (result?.found) return { timing: result.timing, marks: found.flatMap((each) => marks(each, picture)) };
  });
  element("range").onchange = refresh;
  provideModel(files, async (model) => {
    // The site's own comes by its URL.
    if (model)
      offerRanges(await python.call("range_source"), typeof model === "string" ? ownRange : undefined);
    refresh();
  });
}

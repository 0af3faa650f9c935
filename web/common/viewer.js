// The page's side of `Viewer` in vision.py.

import { afterExport } from "./first_answer.js";
import { askForRange, offerRanges, range } from "./range.js";
import { element, provideModel, ranked, settings, startAfter } from "./shell.js";
import { stage } from "./stage.js";

/** @typedef {{ label: string, score: number, box: number[] }} Found */

/**
 * @param {object} page
 * @param {string} page.script
 * @param {string} page.sample
 * @param {[string, string]} page.files The site's own model and labels.
 * @param {string} [page.ownRange] That of the site's own model, if its file may not tell.
 * @param {() => object} [page.options] Gives the options for each call of the task.
 * @param {(found: Found[], picture: OffscreenCanvas) => Node[]} [page.marks]
 * @param {(isOwn: boolean, threshold?: number) => void} [page.onModel] It is told of each model before its first answer.
 * @returns A function that asks the model again.
 */
export async function view({ script, sample, files, ownRange, options = () => ({}), marks, onModel }) {
  const python = startAfter(afterExport, [script, "../common/vision.py", "../common/runner.py"]);
  const loading = Promise.withResolvers();

  /** @type {(found: Found[] | undefined, picture: OffscreenCanvas) => () => Node[]} */
  function list(found, picture) {
    element("ranking").replaceChildren(...ranked((found ?? []).map((each) => [each.label, each.score])));
    element("note").hidden = found?.length !== 0;
    return () => (found && marks?.(found, picture)) ?? [];
  }

  /** @param {OffscreenCanvas} picture */
  async function work(picture) {
    await loading.promise; // or Python would wipe the first answer for want of a model
    /** @type {{ found?: Found[], asks?: boolean, timing: import("./shell.js").Timing } | undefined} */
    const answer = await python.call("answer", picture, range(), options(), settings()).catch((error) => {
      list(undefined, picture);
      throw error;
    });
    const drawn = list(answer?.found, picture);
    askForRange(Boolean(answer?.asks));
    if (answer?.found) return { timing: answer.timing, marks: drawn };
  }

  const refresh = await stage(sample, work, async (task, picture) => {
    onModel?.(true, Number(task.spec.threshold));
    const { found } = await task.run(picture, options());
    return { marks: list(found, picture) };
  });
  element("range").onchange = refresh;
  provideModel(files, async (model) => {
    if (model) {
      const isOwn = typeof model === "string"; // the site's own comes by its URL
      const facts = await python.call("facts");
      offerRanges(facts.range, isOwn ? ownRange : undefined);
      onModel?.(isOwn, facts.threshold);
    }
    refresh();
  }).then(loading.resolve);
  return refresh;
}

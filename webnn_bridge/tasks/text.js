// What a pipeline reads of a text or a pair. `tasks/text/feed.py` gives it the same in Python.

import { openTokenizer } from "./tokenizer_files.js";

/** @import { OpenReader } from "./task.js" */

/** @type {(text: unknown) => string} */
export function checkedText(text) {
  if (typeof text === "string") return text;
  throw new TypeError(`the task takes text, not ${String(text).slice(0, 60)}`);
}

export class Texts {
  #rows;

  /** @param {number[][]} rows The ids of each text. */
  constructor(rows) {
    this.#rows = rows;
    this.counts = [rows[0].length, rows[1]?.length ?? -1];
  }

  /** @type {(inputs: Int32Array[], settings: { count: number }) => Int32Array[]} */
  ids([starts], { count }) {
    const ids = new Int32Array(2 * count);
    for (const [i, row] of this.#rows.entries()) ids.set(row.slice(starts[i], starts[i] + count), i * count);
    return [ids];
  }
}

/** @type {OpenReader} */
export async function openReader(settings, files, options) {
  const tokenizer = await openTokenizer(settings, files, options);
  return (/** @type {unknown} */ text, /** @type {{ pair?: unknown }} */ { pair = null }) => {
    const texts = pair === null ? [text] : [text, pair];
    return new Texts(texts.map((each) => tokenizer.encode(checkedText(each), false).ids));
  };
}

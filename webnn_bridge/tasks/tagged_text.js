// What a tagger's pipeline reads of a text, and the entities that it finds. `tasks/text/entities.py` explains it.

import { checkedText, Texts } from "./text.js";
import { openTokenizer } from "./tokenizer_files.js";
import { wordsOf } from "./words.js";

/**
 * @import { OpenReader } from "./task.js"
 * @import { Tokenizer } from "./tokenizer.js"
 * @import { Entity } from "./types.js"
 */

class TaggedText extends Texts {
  /** @type {Entity[]} */
  entities = [];
  #characters;
  #words;

  /**
   * @param {string} text
   * @param {Tokenizer} tokenizer
   */
  constructor(text, tokenizer) {
    const { ids, tokens } = tokenizer.encode(text, false);
    super([ids]);
    this.#characters = [...text];
    this.#words = wordsOf(tokenizer, text, tokens);
  }

  /** @type {(inputs: Int32Array[], settings: { count: number }) => Int32Array[]} */
  words([[first, last]], { count }) {
    const [rows, own] = [
      new Int32Array(3 * count),
      this.#words.filter(([token]) => first <= token && token < last),
    ];
    rows.set(own.flat());
    return [rows, Int32Array.of(own.length)];
  }

  /** @type {(inputs: Float32Array[], settings: { labels: string[] }) => Int32Array[]} */
  collect([used, numbers, scores, starts, ends], { labels }) {
    for (const [i, start] of starts.entries()) {
      if (!used[i]) continue;
      const text = this.#characters.slice(start, ends[i]).join("");
      this.entities.push({ label: labels[numbers[i]], score: scores[i], text, start, end: ends[i] });
    }
    return [Int32Array.of(this.entities.length)];
  }
}

/** @type {OpenReader} */
export async function openReader(settings, files, options) {
  const tokenizer = await openTokenizer(settings, files, options);
  return (/** @type {unknown} */ text) => new TaggedText(checkedText(text), tokenizer);
}

// The text on both sides of a language model, by the `Markup` that `tasks/generation/tokenizer.py` has settled.
// Python's files of that folder say why each step is taken.

/**
 * @import { Markup } from "../export/chat_formats.js"
 * @import { Message } from "./chat_types.js"
 * @import { Tokenizer } from "./tokenizer.js"
 */

const [CUT, PARTIAL, MARKER] = ["\ufdd0", "\ufffd", "9081726354"];
const [LONGEST_CHARACTER, WINDOW] = [4, 8];

/** A message with a `CUT` in each special token that any part of it spells. */
function escaped(/** @type {Message} */ message, /** @type {Markup["escaper"]} */ escaper) {
  const [specials, controls] = [escaper.specials, escaper.controls].map(
    (pattern) => new RegExp(pattern, "g"),
  );
  const ofText = (/** @type {string} */ text) => {
    const characters = [...text];
    const folded = characters.map((character) => character.normalize("NFKC").replace(controls, ""));
    const sources = folded.flatMap((form, i) => Array(form.length).fill(i));
    const starts = new Set(Array.from(folded.join("").matchAll(specials), ({ index }) => sources[index]));
    return characters.map((character, i) => (starts.has(i) ? character + CUT : character)).join("");
  };
  /** @type {(value: any) => any} */
  const ofValue = (value) => {
    if (Array.isArray(value)) return value.map(ofValue);
    if (value && typeof value === "object") return Object.fromEntries(ofValue(Object.entries(value)));
    return typeof value === "string" ? ofText(value) : value;
  };
  const { role } = message;
  const isHarmless = /^[\w-]+$/.test(role) && !escaper.in_specials.includes(role.toLowerCase());
  const shown = escaper.roles.includes(role) || isHarmless ? role : CUT + ofText(role) + CUT;
  return /** @type {Message} */ ({ ...ofValue(message), role: shown });
}

export class Text {
  #markup;
  #tokenizer;
  #template;

  /**
   * @param {Markup} markup
   * @param {Tokenizer} tokenizer
   * @param {{ render(values: object): string } | null} template
   */
  constructor(markup, tokenizer, template) {
    this.#markup = markup;
    this.#tokenizer = tokenizer;
    this.#template = template;
  }

  /** The ids of a text to go on with, or those that ask for the next message. */
  prompt(/** @type {string | Message[]} */ given, /** @type {boolean} */ raw) {
    const { start } = this.#markup;
    const ids =
      typeof given === "string" && (raw || !this.#template)
        ? this.#tokenizer.encode(given, !start.length).ids
        : this.#filled(typeof given === "string" ? [{ role: "user", content: given }] : given)
            .split(CUT)
            .flatMap((part) => this.#tokenizer.encode(part, false).ids);
    return start.every((id, i) => id === ids[i]) ? ids : [...start, ...ids];
  }

  /** The id of a text that is a special token, since a decoded text has none. */
  stop(/** @type {string | number} */ token) {
    const [{ specials }, text] = [this.#markup, typeof token === "string" ? token.trim() : ""];
    return Object.hasOwn(specials, text) ? specials[text] : token;
  }

  /** @type {(prompt: number[], stops: string[]) => Pieces} */
  pieces(prompt, stops) {
    return new Pieces((ids) => this.#tokenizer.decode(ids), prompt, stops);
  }

  /** @param {Message[]} given */
  #filled(given) {
    const [template, { escaper, values, takes_parts, system_prompt, start_text }] = [
      this.#template,
      this.#markup,
    ];
    if (!template) throw new TypeError("the tokenizer has no chat template");
    const plain = given.map((message) => escaped(message, escaper));
    const rendered = (/** @type {string[]} */ contents) => {
      const formed = contents.map((text) => (takes_parts ? [{ type: "text", text }] : text));
      try {
        return template.render({
          ...values,
          messages: plain.map((each, i) => ({ ...each, content: formed[i] })),
        });
      } catch (error) {
        throw new TypeError(`the chat template failed: ${Object(error).message}`, { cause: error });
      }
    };
    const markers = plain.map(({ content }, i) => (content.trim() ? MARKER + `${i}`.padStart(8, "0") : ""));
    const marked = rendered(markers);
    const lost = given.findIndex(({ role }, i) => role !== "assistant" && !marked.includes(markers[i]));
    if (lost >= 0)
      throw new TypeError(
        `the chat template leaves out message ${lost + 1}, whose role is "${given[lost].role}"`,
      );
    const text = rendered(plain.map(({ content }) => content));
    return (
      system_prompt + (system_prompt && text.startsWith(start_text) ? text.slice(start_text.length) : text)
    );
  }
}

/** Turns ids into text. It holds back a partial character, and what may be the start of a stop. */
class Pieces {
  #decode;
  #stops;
  #before;
  #shown;
  /** @type {number[]} */
  #waiting = [];
  #held = "";
  hasStopped = false;

  /**
   * @param {(ids: number[]) => string} decode
   * @param {number[]} prompt
   * @param {string[]} stops
   */
  constructor(decode, prompt, stops) {
    this.#decode = decode;
    this.#stops = stops;
    const ends = Array.from({ length: LONGEST_CHARACTER }, (_, i) => prompt.slice(-i - 1));
    this.#before = ends.find((ids) => !decode(ids).includes(PARTIAL)) ?? [];
    this.#shown = decode(this.#before);
  }

  /** The text that is now certain. */
  add(/** @type {number} */ id) {
    this.#waiting.push(id);
    const [whole, added] = this.#new();
    if (!added || added.endsWith(PARTIAL)) return "";
    const isShort = this.#before.length < WINDOW;
    this.#before = isShort ? [...this.#before, ...this.#waiting] : this.#waiting;
    this.#shown = isShort ? whole : this.#decode(this.#before);
    this.#waiting = [];
    const text = this.#untilStop(this.#held + added);
    let certain = this.hasStopped ? text.length : 0;
    while (certain < text.length && !this.#stops.some((stop) => stop.startsWith(text.slice(certain))))
      certain++;
    this.#held = text.slice(certain);
    return text.slice(0, certain);
  }

  rest() {
    return this.#untilStop(this.#held + this.#new()[1]);
  }

  /** The text of the latest ids, and the part of it that hasn't been given. */
  #new() {
    const whole = this.#decode([...this.#before, ...this.#waiting]);
    return [
      whole,
      whole.startsWith(this.#shown) ? whole.slice(this.#shown.length) : this.#decode(this.#waiting),
    ];
  }

  #untilStop(/** @type {string} */ text) {
    const places = this.#stops.map((stop) => text.indexOf(stop)).filter((place) => place >= 0);
    this.hasStopped ||= places.length > 0;
    return text.slice(0, Math.min(text.length, ...places));
  }
}

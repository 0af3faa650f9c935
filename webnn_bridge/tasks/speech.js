// A sound with what has been heard of it. `tasks/transcription/task.py` does the same in Python.

import { openReader as openSounds } from "./sound.js";
import { openTokenizer } from "./tokenizer_files.js";

/**
 * @import { OpenReader } from "./task.js"
 * @import { Segment, Transcript } from "./types.js"
 *
 * @typedef {object} Options
 * @property {number} [sampleRate]
 * @property {string} [language]
 * @property {(share: number, soFar: Transcript) => void} [onProgress]
 * @property {AbortSignal} [signal] It ends a call before its next window.
 */

/** @type {OpenReader} */
export async function openReader(settings, files, loading) {
  const [read, tokenizer] = [openSounds(settings), await openTokenizer(settings, files, loading)];
  /** @type {{ languages: string[], hop: number, rate: number }} */
  const { languages, hop, rate } = settings;

  return async (/** @type {unknown} */ given, /** @type {Options} */ options) => {
    const { language, onProgress, signal } = options;
    let place = languages.indexOf(language ?? "");
    if (place < 0 && language !== undefined && language !== null)
      throw new RangeError(
        `language must be one of ${[...languages].sort().join(", ")}, not ${JSON.stringify(language)}`,
      );
    if (typeof (onProgress ?? Object) !== "function") throw new TypeError("onProgress must be a function");
    /** @type {Segment[]} */
    const segments = [];
    const sound = await read(given, options);
    return {
      length: sound.length,
      /** @type {typeof sound.samples} */
      samples(inputs, settings) {
        signal?.throwIfAborted();
        return sound.samples(inputs, settings);
      },
      language: place,
      /** @returns {Transcript} */
      get transcript() {
        return {
          kind: "transcription",
          text: segments
            .map(({ text }) => text)
            .join("")
            .trim(),
          language: languages[place] ?? null,
          segments: segments.map((each) => ({ ...each, text: each.text.trim() })),
        };
      },
      /** @type {(inputs: Int32Array[]) => Int32Array[]} */
      collect([tokens, [first], [last], [start], [end]]) {
        const text = tokenizer.decode(tokens.subarray(first, last));
        if (text.trim()) segments.push({ start: (start * hop) / rate, end: (end * hop) / rate, text });
        return [Int32Array.of(segments.length)];
      },
      /** @type {(inputs: Int32Array[]) => Int32Array[]} */
      advance([[share], [found]]) {
        signal?.throwIfAborted();
        place = found;
        onProgress?.(share, this.transcript);
        return [Int32Array.of(0)];
      },
    };
  };
}

// Finds the words of a text, and the first token of each. `tasks/text/words.py` finds the same in CPython.
//
// The JavaScript tokenizer doesn't tell where in the text a token stands, and a normalizer may drop, add or change
// characters, so a token can't be searched for. But the tokenizer can spell any part of the text in tokens. A text is
// cut only where the spellings of its parts, one after another, are exactly the spelling of the whole. The length of a
// spelling then tells which tokens are that part's.

const SPACES = String.raw` \t\n\r\xa0\u2000-\u200a\u2028\u2029\u202f\u205f\u3000`;
const RUNS = new RegExp(`[${SPACES}]+|[^${SPACES}]+`, "gu");
/** How tokens spell white space. A tokenizer may add some or drop some, so it is no part of a spelling. */
const SPACE_MARKS = /[▁ĠĊčĉ \n\r\t]/g;
/** Punctuation and ideographs are words by themselves, as they are to BERT. */
const SIGN =
  /([\p{P}$+<=>^`|~\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\u{20000}-\u{2ceaf}\u{2f800}-\u{2fa1f}])/u;
/** Thai, Lao, Burmese, Khmer, the scripts of East Asia and emoji, where any token may start a word. */
const UNSPACED =
  /([\u0e00-\u0eff\u1000-\u115f\u1780-\u17ff\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\u{1f300}-\u{3fffd}])/u;

const spelled = (/** @type {string[]} */ tokens) => tokens.join("").replace(SPACE_MARKS, "");

/**
 * Parts of the text that share a token are one word.
 *
 * @param {{ encode(text: string, addSpecialTokens: boolean): { tokens: string[] } }} tokenizer
 * @param {string} text
 * @param {string[]} tokens What the tokenizer gives for the text.
 * @returns {number[][]} The index of each word's first token, and its start and its end in code points.
 */
export function wordsOf(tokenizer, text, tokens) {
  /** @type {Map<string, string>} */
  const known = new Map();
  const spelling = (/** @type {string} */ part) => {
    if (!known.has(part)) known.set(part, spelled(tokenizer.encode(part, false).tokens));
    return /** @type {string} */ (known.get(part));
  };

  /** @type {string[]} */
  let parts = text.match(RUNS) ?? [];
  for (const alone of [SIGN, UNSPACED])
    parts = parts.flatMap((part) => {
      const cut = part.split(alone).filter(Boolean);
      return cut.map(spelling).join("") === spelling(part) ? cut : [part];
    });
  if (parts.map(spelling).join("") !== spelled(tokens))
    throw new Error("the tokenizer joins words across spaces, so their places in the text are unknown");

  /** @type {Map<number, number>} The token that starts at each place in the spelling. */
  const firsts = new Map();
  let place = 0;
  for (const [i, token] of tokens.entries()) {
    // Of several spaces, the word has the last.
    if (!firsts.has(place) || token.search(SPACE_MARKS) === 0) firsts.set(place, i);
    place += spelled([token]).length;
  }

  /** @type {number[][]} */
  const words = [];
  let start = 0;
  place = 0;
  for (const part of parts) {
    const [end, size, first] = [start + [...part].length, spelling(part).length, firsts.get(place)];
    if (size && part.trim()) {
      if (first !== undefined) words.push([first, start, end]);
      else if (words.length) words[words.length - 1][2] = end;
    }
    [start, place] = [end, place + size];
  }
  return words;
}

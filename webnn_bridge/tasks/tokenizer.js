// Hugging Face's tokenizer. A page's Python calls it through `browser/text.py`, and an export through `openTokenizer`.

export class Tokenizer {
  #own;
  /** @type {number | undefined} The id of a Unigram's unknown piece, if its bytes are to stand in for it. */
  #unknown;

  /**
   * @param {any} library What `@huggingface/tokenizers` exports.
   * @param {string} description A tokenizer.json, as `browser/text.py` respells it.
   */
  constructor(library, description) {
    const described = JSON.parse(description);
    this.#own = new library.Tokenizer(described, { clean_up_tokenization_spaces: false });
    this.#unknown = (described.model.byte_fallback ? described.model.unk_id : undefined) ?? undefined;
  }

  /** @type {(text: string, addSpecialTokens: boolean) => { ids: number[], tokens: string[] }} */
  encode(text, addSpecialTokens) {
    /** @type {{ ids: number[], tokens: string[] }} */
    const { ids, tokens } = this.#own.encode(text, { add_special_tokens: addSpecialTokens });
    if (this.#unknown === undefined || !ids.includes(this.#unknown)) return { ids, tokens };
    // The library's Unigram doesn't fall back on bytes.
    const named = (/** @type {number} */ byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`;
    const spelled = tokens.flatMap((token, i) =>
      ids[i] !== this.#unknown || token === this.tokenOf(ids[i])
        ? [token]
        : Array.from(new TextEncoder().encode(token), named),
    );
    return { ids: spelled.map((token) => this.#own.token_to_id(token)), tokens: spelled };
  }

  /**
   * The text of some ids, without special tokens.
   *
   * @type {(ids: ArrayLike<number>) => string}
   */
  decode(ids) {
    return ids.length ? this.#own.decode(Array.from(ids), { skip_special_tokens: true }) : "";
  }

  /** @type {(id: number) => string | undefined} */
  tokenOf(id) {
    return this.#own.id_to_token(id);
  }
}

/** @type {(library: any, description: string) => Tokenizer} */
export const opened = (library, description) => new Tokenizer(library, description);

// Opens an export's tokenizer, of the files that `tasks/tokenization/libraries.py` gives its reader.

import { download } from "../downloads.js";
import { Tokenizer } from "./tokenizer.js";

/**
 * @import { Options } from "../exported.js"
 * @import { File } from "../export/formats.js"
 */

/** @type {(settings: { files: Record<string, number> }, files: File[], options: Options) => Promise<Tokenizer>} */
export async function openTokenizer(settings, files, { signal }) {
  const { url, ...known } = files[settings.files["tokenizer.json"]];
  const [library, description] = await Promise.all([
    import("./tokenizers_library.js"),
    download(url, { ...known, signal }),
  ]);
  return new Tokenizer(library.default, new TextDecoder().decode(description));
}

// What `@huggingface/tokenizers` exports. `hosting/text.py` writes the script into the exports that need it.

declare const library: any;
export default library;

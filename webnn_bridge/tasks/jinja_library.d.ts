// What `@huggingface/jinja` exports. `hosting/text.py` writes the script into the exports that need it.

declare const library: { Template: new (source: string) => { render(values: object): string } };
export default library;

// An exported language model as its page sees it: the loop that streams. `tasks/generation/task.py` is Python's.

import { open, Queue } from "../export/model.js";
import { Network } from "./chat_network.js";
import { Text } from "./chat_text.js";
import { checkedNumber } from "./task.js";
import { openTokenizer } from "./tokenizer_files.js";

/**
 * @import { Options } from "../exported.js"
 * @import { ChatManifest, Markup, Sampling } from "../export/chat_formats.js"
 * @import { File } from "../export/formats.js"
 * @import { Chat, ChatOptions, Ending, Message } from "./chat_types.js"
 */

const OTHER_OPTIONS = ["stop", "raw", "truncate", "signal"];

/**
 * @param {any} prompt
 * @returns {prompt is ArrayLike<number>}
 */
const areIds = (prompt) =>
  (Array.isArray(prompt) || ArrayBuffer.isView(prompt)) && Object(prompt).every(Number.isInteger);
const isMessage = (/** @type {any} */ each) =>
  typeof each?.role === "string" && typeof each.content === "string";

/** A model's answer. `for await` gives its pieces as they are made. */
class Reply {
  /** @type {number[]} */
  ids = [];
  /** @type {Ending | null} */
  ended = null;
  #first = 0;
  #latest = 0;
  #pieces;

  /**
   * @param {number[]} prompt
   * @param {number} dropped
   * @param {(reply: Reply) => AsyncGenerator<any>} write
   */
  constructor(prompt, dropped, write) {
    this.prompt = prompt;
    this.dropped = dropped;
    this.#pieces = write(this);
  }

  get tokensPerSecond() {
    return this.#latest > this.#first ? (1000 * (this.ids.length - 1)) / (this.#latest - this.#first) : 0;
  }

  cancel() {
    this.ended ??= "cancelled";
  }

  /** @param {number} id */
  add(id) {
    this.#latest = performance.now();
    if (this.ids.push(id) === 1) this.#first = this.#latest;
  }

  [Symbol.asyncIterator]() {
    return this;
  }

  next() {
    return this.#pieces.next();
  }

  /** A loop that is left calls it. */
  return() {
    this.cancel();
    return this.#pieces.return(undefined);
  }
}

/** @type {(ids: number[], rules: ChatManifest["rules"]) => void} */
function checkPrompt(ids, { context, vocabulary }) {
  if (!ids.length) throw new RangeError("the prompt is empty");
  if (ids.length > context)
    throw new RangeError(`the context is full: it holds ${context} tokens, and the prompt has ${ids.length}`);
  const stray = ids.find((id) => id < 0 || id >= vocabulary);
  if (stray) throw new RangeError(`the prompt has the id ${stray}, but the model knows ${vocabulary} tokens`);
}

/**
 * A prompt that leaves room for a reply, and the number of messages that were dropped for that.
 *
 * @type {(text: Text, messages: Message[], rules: ChatManifest["rules"]) => [number[], number]}
 */
function truncated(text, messages, { context, truncate_above, truncate_to }) {
  let [prompt, dropped] = [text.prompt(messages, false), 0];
  if (prompt.length <= truncate_above * context) return [prompt, dropped];
  const [first, ...later] = messages.flatMap(({ role }, i) => (role === "user" ? [i] : []));
  for (const turn of later) {
    prompt = text.prompt([...messages.slice(0, first), ...messages.slice(turn)], false);
    dropped = turn - first;
    if (prompt.length <= truncate_to * context) break;
  }
  return [prompt, dropped];
}

/** @type {(rows: ChatManifest["options"], given: Record<string, any>) => Sampling & { maxTokens: number }} */
function numbersOf(rows, given) {
  const names = [...rows.map(({ name }) => name), ...OTHER_OPTIONS];
  const unknown = Object.keys(given).find((key) => !names.includes(key));
  if (unknown) throw new TypeError(`the options are ${JSON.stringify(names)}, and not "${unknown}"`);
  /** @type {Record<string, any>} */
  const seeded = { ...given, seed: given.seed ?? Math.floor(Math.random() * 2 ** 32) };
  return /** @type {any} */ (
    Object.fromEntries(rows.map((row) => [row.name, checkedNumber(row, seeded[row.name])]))
  );
}

/** @type {(markup: Markup | null, files: File[], options: Options) => Promise<Text | null>} */
export async function openReader(markup, files, options) {
  if (!markup) return null;
  const [tokenizer, jinja] = await Promise.all([
    openTokenizer(markup, files, options),
    markup.template ? import("./jinja_library.js") : null,
  ]);
  return new Text(markup, tokenizer, jinja && new jinja.default.Template(markup.template));
}

/**
 * @param {ChatManifest} manifest
 * @param {File[]} files
 * @param {typeof openReader} openText
 * @param {Options} options
 * @returns {Promise<Chat>}
 */
export async function openTask(manifest, files, openText, options = {}) {
  const reading = openText(manifest.reader, files, options);
  reading.catch(() => {}); // it is awaited below
  const model = await open(manifest.model, files, options);
  const stop = new AbortController();
  const [network, queue] = [new Network(model, manifest.rules), new Queue(stop.signal)];
  const abort = () => {
    queue.isOpen = false;
    stop.abort(new Error("the model is closed"));
    model.abort();
  };
  const text = await reading.catch((error) => {
    abort();
    throw error;
  });
  /** @type {Reply | null} */
  let latest = null;

  /** @type {(prompt: unknown, given: ChatOptions) => [ids: number[], dropped: number]} */
  function idsOf(prompt, { raw, truncate }) {
    if (areIds(prompt)) return [Array.from(prompt), 0];
    if (typeof prompt !== "string" && !(Array.isArray(prompt) && prompt.every(isMessage)))
      throw new TypeError(
        "a prompt is a string, an array of ids, or an array of objects with role and content",
      );
    if (!text)
      throw new TypeError("this model has no tokenizer: export it with one, or give it an array of ids");
    if (truncate && typeof prompt !== "string") return truncated(text, prompt, manifest.rules);
    return [text.prompt(prompt, Boolean(raw)), 0];
  }

  /** @type {(prompt: unknown, given?: ChatOptions) => Reply} */
  function stream(prompt, given = {}) {
    const [{ maxTokens, ...sampling }, { signal }] = [numbersOf(manifest.options, given), given];
    const [[ids, dropped], listed] = [idsOf(prompt, given), [given.stop ?? []].flat()];
    checkPrompt(ids, manifest.rules);
    if (!listed.every((each) => typeof each === "string" || Number.isInteger(each)))
      throw new TypeError("stop takes ids or texts");
    const added = listed.map((each) => text?.stop(each) ?? each);
    if (areIds(prompt) && added.some((each) => each && typeof each === "string"))
      throw new TypeError("for a prompt of ids, stop takes ids");
    const stops = [...manifest.stops, ...added];

    /** @param {Reply} reply */
    async function* ofIds(reply) {
      const isWanted = () => {
        if (signal?.aborted) reply.cancel();
        signal?.throwIfAborted();
        return !reply.ended;
      };
      while (isWanted()) {
        if (reply.ids.length === maxTokens) reply.ended = "length";
        else if (ids.length > manifest.rules.context) reply.ended = "context";
        else {
          const id = await queue.add(() => network.nextId(ids, sampling, reply.ids.length, isWanted));
          if (id === null) return;
          if (stops.includes(id)) reply.ended = "stop";
          else {
            ids.push(id);
            reply.add(id);
            yield id;
          }
        }
      }
    }

    /** @param {Reply} reply */
    async function* ofText(reply) {
      const texts = stops.flatMap((each) => (each && typeof each === "string" ? [each] : []));
      const pieces = /** @type {Text} */ (text).pieces(reply.prompt, texts);
      for await (const id of ofIds(reply)) {
        const piece = pieces.add(id);
        if (pieces.hasStopped) reply.ended = "stop";
        if (piece) yield piece;
        if (pieces.hasStopped) return;
      }
      const rest = reply.ended !== "cancelled" && pieces.rest();
      if (rest) yield rest;
    }

    latest = new Reply([...ids], dropped, areIds(prompt) ? ofIds : ofText);
    return latest;
  }

  /** @type {(prompt: unknown, given?: ChatOptions) => Promise<any>} */
  async function run(prompt, given) {
    const pieces = [];
    for await (const piece of stream(prompt, given)) pieces.push(piece);
    return areIds(prompt) ? pieces : pieces.join("");
  }

  return {
    kind: "generation",
    spec: manifest.spec,
    context: manifest.rules.context,
    get latest() {
      return latest;
    },
    get backend() {
      return model.backend;
    },
    get reason() {
      return model.reason;
    },
    get threads() {
      return model.threads;
    },
    run,
    stream,
    close() {
      queue.isOpen = false;
      return queue.idle.then(abort);
    },
    abort,
  };
}

// An exported task as its page sees it. All that it computes is in its pipelines, which `tasks/pipeline.py` describes.

import { arrayType, converted } from "../arrays.js";
import { Host } from "../export/host.js";
import { AS_CALLEE, open, Queue, RUN_AS_GIVEN } from "../export/model.js";
import { batches, runBatch } from "./batches.js";
import { filled, stacked } from "./forms.js";

/**
 * @import { Data, Exported, Options, Signature, Tensor } from "../exported.js"
 * @import { CallOption, File, TaskManifest } from "../export/formats.js"
 * @import { Task } from "./types.js"
 *
 * @typedef {Exported & Signature} Model
 * @typedef {{ state: Data[] }} Memory What a tracker keeps between frames.
 * @typedef {(settings: any, files: File[], options: Options) => any} OpenReader
 *   It gives the function that makes a pipeline's medium of what a call is given, and of the call's options.
 */

/** @type {(entry: any, arrays: Data[]) => Promise<Tensor[]>} */
const runAsGiven = (entry, arrays) => entry[RUN_AS_GIVEN](arrays);

/** @type {(entry: Signature, inputs: Data[]) => Promise<Data[]>} */
async function outputsOf(entry, inputs) {
  const arrays = inputs.map((x, i) => converted(x, entry.inputs[i].dataType));
  return (await runAsGiven(entry, arrays)).map(({ data }) => data);
}

/** @type {(option: CallOption, given: any) => number} */
export function checkedNumber({ name, data_type, least, most, wanted, none, default: usual }, given) {
  if (given === undefined || given === null) return given === null ? none : usual;
  const number = typeof given === "boolean" ? Number(given) : given;
  const isNumber = data_type === "int32" ? Number.isInteger(number) : typeof number === "number";
  if (isNumber && least <= number && number <= most) return number;
  throw new RangeError(`${name} must be ${wanted.replace("None", "null")}, not ${JSON.stringify(given)}`);
}

/** @type {(option: CallOption, given: any) => number | number[]} */
function checked(option, given) {
  const { name, labels } = option;
  if (!labels.length) return checkedNumber(option, given);
  if (Object.prototype.toString.call(given) !== "[object Object]")
    return Array(labels.length + 1).fill(checkedNumber(option, given));
  const values = new Map(Object.entries(given));
  const unknown = [...values.keys()].find((label) => !labels.includes(label));
  if (unknown !== undefined)
    throw new RangeError(`${name} names "${unknown}", which is not one of the model's labels`);
  return [...labels.map((label) => checkedNumber(option, values.get(label))), option.default];
}

/**
 * Open the pipelines and the models at once. Their progress is told as one.
 *
 * @type {(manifest: TaskManifest, files: File[], options: Options, host: Host, client?: any) => Promise<Model[]>}
 */
async function openAll({ graphs, models }, files, options, host, client) {
  const progress = [graphs, ...models].map(() => ({ loaded: 0, total: 0 }));
  const sum = (/** @type {"loaded" | "total"} */ key) =>
    progress.reduce((total, each) => total + each[key], 0);
  /** @type {(part: number) => Options["onProgress"]} */
  const reporter = (part) => (own) => {
    progress[part] = own;
    options.onProgress?.({ loaded: sum("loaded"), total: sum("total") });
  };
  const outcomes = await Promise.allSettled([
    open(graphs, files, { ...options, backend: "wasm", onProgress: reporter(0) }, undefined, host),
    ...models.map((model, i) => open(model, files, { ...options, onProgress: reporter(i + 1) }, client)),
  ]);
  const opened = outcomes.flatMap((each) => (each.status === "fulfilled" ? [each.value] : []));
  const failure = outcomes.find((each) => each.status === "rejected");
  if (!failure) return opened;
  for (const model of opened) model.abort();
  throw failure.reason;
}

/**
 * @param {TaskManifest} manifest
 * @param {File[]} files
 * @param {OpenReader} openReader
 * @param {Options} options
 * @param {any} [client] If the export has Python.
 * @returns {Promise<Task<any, any, any, any, any>>}
 */
export async function openTask(manifest, files, openReader, options = {}, client = undefined) {
  const [host, stop] = [new Host(), new AbortController()];
  const reading = Promise.resolve(openReader(manifest.reader, files, options));
  reading.catch(() => {}); // it is awaited below
  const [graphs, ...models] = await openAll(manifest, files, options, host, client);
  const queue = new Queue(stop.signal);
  const abort = () => {
    queue.isOpen = false;
    stop.abort(new Error("the model is closed"));
    for (const each of [graphs, ...models]) each.abort();
  };
  const read = await reading.catch((error) => {
    abort();
    throw error;
  });

  /** @type {Data[] | undefined} The outputs of the present pipeline's first run, if a batch has made them. */
  let batched;

  /** @type {(inputs: Data[], settings: { model: number, signature?: string }) => Promise<Data[]>} */
  async function run(inputs, settings) {
    const made = batched;
    batched = undefined;
    if (made) return made;
    const model = models[settings.model];
    await model.reset();
    return outputsOf(model.signatures[settings.signature ?? ""] ?? model, inputs);
  }

  /** @type {(inputs: Data[], settings: { signature: string | null }) => Promise<Data[]>} */
  async function runInOrder(inputs, { signature }) {
    const running = signature
      ? outputsOf(models[0].signatures[signature], inputs)
      : run(inputs, { model: 0 });
    return [...(await running), Uint8Array.of(1)];
  }

  /**
   * A model of any length has a signature for each length that its pipeline asks for.
   *
   * @type {(inputs: any[], settings: { model: number, output: number, shape: number[] }) => Promise<Data[]>}
   */
  async function runCut([[length], ...inputs], { model, output, shape: [most, size] }) {
    const cut = inputs.map((x) => x.subarray(0, length));
    /** @type {any} */
    const values = (await run(cut, { model, signature: String(length) }))[output];
    const rows = new values.constructor(most * size);
    rows.set(values);
    return [rows, Int32Array.of(values.length / size)];
  }

  host.runs = { run, run_cut: runCut, run_in_order: runInOrder };
  host.callee = ({ name, settings }) =>
    name === "run" ? Reflect.get(models[settings.model], AS_CALLEE)() : undefined;

  /**
   * Check a call's options. The function that this gives runs the pipeline on a medium.
   *
   * @type {(name: string, options: Record<string, unknown>) => (medium: any, memory?: Memory) => Promise<any>}
   */
  function withOptions(name, options) {
    const [pipeline, graph] = [manifest.pipelines[name], graphs.signatures[name]];
    const names = [...pipeline.options.map((option) => option.name), ...manifest.reader_options];
    const unknown = Object.keys(options).find((key) => !names.includes(key));
    if (unknown) throw new TypeError(`the options are ${JSON.stringify(names)}, and not "${unknown}"`);
    const numbers = pipeline.options.map((option) => checked(option, options[option.name]));
    return async (medium, memory = { state: [] }) => {
      const values = [1, ...pipeline.inputs.map((input) => medium[input]), ...numbers];
      const inputs = graph.inputs.map(({ dataType, shape }, i) =>
        i < values.length
          ? arrayType(dataType).from([values[i]].flat())
          : (memory.state[i - values.length] ?? new (arrayType(dataType))(shape.reduce((a, b) => a * b, 1))),
      );
      host.medium = medium;
      try {
        const outputs = await runAsGiven(graph, inputs);
        memory.state = outputs.slice(outputs.length - pipeline.state_count).map(({ data }) => data);
        return filled(pipeline.form, outputs, medium);
      } finally {
        host.medium = batched = undefined;
        medium.close?.();
      }
    };
  }

  /** @type {(name: string, given: unknown, options: Record<string, unknown>, memory?: Memory) => Promise<any>} */
  async function answer(name, given, options, memory) {
    const pipeline = withOptions(name, options);
    return queue.add(async () => pipeline(await read(given, options), memory));
  }

  /**
   * The answers to the items of a list, each with its options. Texts have their first windows run in batches.
   *
   * @type {(items: [unknown, Record<string, unknown>][], options: Record<string, unknown>) => Promise<any[]>}
   */
  async function answerAll(items, options) {
    const [answers, sizes] = [new Array(items.length), manifest.batch_sizes];
    if (items.length < 2 || !Object.keys(sizes).length) {
      for (const [i, item] of items.entries()) answers[i] = await answer("run", ...item);
      return answers;
    }
    const [first, pipeline] = [withOptions("window", {}), withOptions("run", options)];
    return queue.add(async () => {
      const media = items.map((item) => read(...item));
      /** @type {import("./batches.js").Window[]} */
      const windows = [];
      for (const medium of media) windows.push(await first(medium));
      const lengths = windows.map(({ length }) => length);
      for await (const batch of batches(lengths, sizes, withOptions("batch", {}))) {
        const own = batch.map((i) => windows[i]);
        const outputs = own.length > 1 ? await runBatch(own, sizes, run) : [];
        for (const [row, i] of batch.entries()) {
          batched = outputs[row];
          answers[i] = await pipeline(media[i]);
        }
      }
      return answers;
    });
  }

  /**
   * What is given may be a list, and so may the reader's options. Their items go together in order.
   *
   * @type {(given: unknown, options?: Record<string, unknown>) => Promise<any>}
   */
  async function call(given, options = {}) {
    const listed = manifest.reader_options.filter((name) => Array.isArray(options[name]));
    const lists = [given, ...listed.map((name) => options[name])].filter(Array.isArray);
    if (!manifest.lists || !lists.length) return answer("run", given, options);
    if (lists.some(({ length }) => length !== lists[0].length))
      throw new RangeError(`there are ${lists[0].length} items, but ${listed} has ${lists.at(-1)?.length}`);
    /** @type {[unknown, Record<string, unknown>][]} */
    const items = [...lists[0].keys()].map((i) => {
      const item = (/** @type {unknown} */ x) => (Array.isArray(x) ? x[i] : x);
      const own = Object.fromEntries(listed.map((name) => [name, item(options[name])]));
      return [item(given), { ...options, ...own }];
    });
    const answers = await answerAll(items, options);
    if (manifest.lists === "listed") return answers;
    return stacked(manifest.pipelines.run.form, answers, graphs.signatures.run.outputs);
  }

  function tracker() {
    if (!manifest.pipelines.track) throw new TypeError("a tracker is for the frames of a video");
    /** @type {Memory & { time?: number }} */
    const memory = { state: [] };
    return {
      /** @type {(frame: unknown, options?: { time?: number }) => Promise<any>} */
      async run(frame, { time, ...options } = {}) {
        if (time !== undefined && !Number.isFinite(time))
          throw new RangeError(`time must be a number of seconds, not ${time}`);
        const elapsed = time === undefined || memory.time === undefined ? undefined : time - memory.time;
        memory.time = time;
        return answer("track", frame, { ...options, elapsed }, memory);
      },
    };
  }

  return {
    kind: manifest.kind,
    spec: manifest.spec,
    get backend() {
      return models[0].backend;
    },
    get reason() {
      return models[0].reason;
    },
    get threads() {
      return models[0].threads;
    },
    run: call,
    tracker,
    close() {
      queue.isOpen = false;
      return queue.idle.then(abort);
    },
    abort,
  };
}

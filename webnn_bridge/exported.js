// An exported model. It takes the first route that works in this browser, and Python only if none can run a call.

import { readPicture } from "./pictures.js";
import { arrayType, OutOfRange } from "./route.js";
import { Ways } from "./ways.js";

/**
 * @import { Exported, Options, Signature, Tensor } from "./exported.js"
 * @import { File, Given, Manifest, Port, Way } from "./ways.js"
 */

const BACKENDS = ["webnn", "webgpu", "wasm"];
const AUTOMATIC = ["webnn", "wasm"];

const ignore = () => {};

/**
 * A copy of an input, which has been checked.
 *
 * @param {Port} info
 * @param {any} given
 * @returns {Given}
 */
function checked({ name, dataType, shape: stored, shapeSignature, picture }, given) {
  if (/Element$|^(Image(Data|Bitmap)|VideoFrame|OffscreenCanvas)$/.test(given?.[Symbol.toStringTag])) {
    if (!picture)
      throw new TypeError(
        `input "${name}" takes no picture. If it is for one, export the model with a range`,
      );
    const [height, width] = picture.shape;
    return {
      data: new Uint8Array(readPicture(given, width, height)),
      shape: picture.shape,
      isPixels: "entry" in picture,
    };
  }
  const { data, shape } = ArrayBuffer.isView(given) ? { data: given, shape: stored } : (given ?? {});
  const type = arrayType(dataType);
  if (
    !data ||
    !shape ||
    !(data instanceof type || (dataType === "uint8" && data instanceof Uint8ClampedArray))
  ) {
    throw new TypeError(`input "${name}" must be a ${type.name}`);
  }
  /** @type {number[]} */
  const sizes = [...shape];
  const fits =
    sizes.length === stored.length && sizes.every((size, i) => [-1, size].includes(shapeSignature[i]));
  if (!fits || sizes.reduce((a, b) => a * b, 1) !== data.length) {
    throw new RangeError(
      `input "${name}" must have the shape [${shapeSignature}], not ${data.length} values as [${sizes}]`,
    );
  }
  return { data: new type(data), shape: sizes };
}

/** @type {(ports: Port[], inputs: any) => Given[]} */
function inOrder(ports, inputs) {
  const names = ports.map(({ name }) => name);
  const given = Array.isArray(inputs) ? inputs : names.map((name) => inputs[name]);
  const keys = inputs[Symbol.toStringTag] ? null : Object.keys(inputs);
  if (keys?.length !== names.length || given.some((x) => x === undefined)) {
    const wrong = Array.isArray(inputs)
      ? `an array of ${keys?.length}`
      : keys
        ? JSON.stringify(keys)
        : "bare data";
    throw new TypeError(
      `the model's inputs are ${JSON.stringify(names)}, in an array or by name, not ${wrong}`,
    );
  }
  return ports.map((port, i) => checked(port, given[i]));
}

/** @param {Options} options */
function backendsOf({ backend = "auto", threads = 1 }) {
  const backends = backend === "auto" ? AUTOMATIC : [backend].flat();
  if (!backends.length || backends.some((name) => !BACKENDS.includes(name))) {
    throw new TypeError(
      `backend must be "auto", "webnn", "webgpu", "wasm" or a list of those three, not ${JSON.stringify(backend)}`,
    );
  }
  if (!Number.isInteger(threads) || threads < 1 || threads > 32)
    throw new RangeError(`threads must be from 1 to 32, not ${threads}`);
  return backends;
}

/**
 * @param {Manifest} manifest
 * @param {File[]} files
 * @param {Options} options
 * @param {() => Promise<typeof import("./client.js")>} [client] If the export has Python.
 * @returns {Promise<Exported & Signature>}
 */
export async function open(manifest, files, options = {}, client = undefined) {
  const backends = backendsOf(options);
  const stop = new AbortController();
  const ways = new Ways(manifest, files, options, stop.signal);
  const isAutomatic = (options.backend ?? "auto") === "auto";
  const isOnCpu = isAutomatic && (options.device ?? "cpu") === "cpu";
  /** @type {Set<string>} Why it has passed over those before. */
  const reasons = new Set(
    isOnCpu && manifest.notOnCpu && globalThis.navigator?.ml ? [manifest.notOnCpu] : [],
  );
  let left = backends.flatMap((name) =>
    name !== "webnn" ? [name] : reasons.size ? [] : ["webnn", "portable"],
  );
  const mayTakeGpu = isAutomatic && options.device !== "cpu" && globalThis.navigator?.gpu;
  if (mayTakeGpu && manifest.trial) left.splice(-1, 0, "webgpu");
  /** @type {Way} */
  let way;
  const begin = (/** @type {string} */ name) =>
    name === "webgpu" && isAutomatic ? ways.onTrial() : ways.route(name);

  /**
   * Go on to the next way that works, with the state so far. The present one is kept until then, since that may fail.
   *
   * @param {string} why
   * @param {number} entry
   * @param {boolean} isPythonsAlone
   */
  async function moveOn(why, entry, isPythonsAlone = false) {
    const state = await way?.runner
      ?.state()
      .catch(() => Promise.reject(new Error(`${why}, and its state is lost: reset the model`)));
    const [causes, rest] = [why ? [why] : [], isPythonsAlone ? [] : [...left]];
    let next;
    try {
      while (!next && rest.length) {
        const name = String(rest.shift());
        const lacks = manifest.routes[name].lacks?.[entry];
        next = await (lacks ? Promise.reject(new Error(lacks)) : begin(name)).catch((error) => {
          stop.signal.throwIfAborted();
          if (error.isFinal) throw error;
          if (!error.isQuiet) causes.push(error.message);
        });
      }
      const cause = [...new Set(causes)].join("; ");
      if (!next && !(client && backends.includes("wasm")))
        throw new Error(`the model can't run here: ${cause}`);
      if (!next && state?.size)
        throw new Error(`the model needs Python (${cause}), which can't take its state over: reset it first`);
      next ??= await ways.python(/** @type {any} */ (client), backends).catch((error) => {
        stop.signal.throwIfAborted();
        throw new Error(`the model needs Python (${cause}), which failed: ${error.message}`, {
          cause: error,
        });
      });
    } finally {
      ways.settle();
    }
    if (stop.signal.aborted) next.close();
    stop.signal.throwIfAborted();
    if (next.runner && state) next.runner.written = state;
    for (const cause of causes) reasons.add(cause);
    way?.close();
    [way, left] = [next, rest];
  }

  /** @type {(entry: number, inputs: Given[]) => Promise<Tensor[]>} */
  async function run(entry, inputs) {
    const ports = manifest.entries[entry].inputs;
    if (
      way.runner &&
      inputs.some(({ shape, isPixels }, i) => !isPixels && `${shape}` !== `${ports[i].shape}`)
    ) {
      await moveOn("an input's shape is not the one that the plan was made for", entry, true);
    }
    for (;;) {
      try {
        if (way.lacks[entry]) throw new Error(way.lacks[entry]);
        return await way.run(entry, inputs);
      } catch (error) {
        stop.signal.throwIfAborted();
        const isLast = way.backend === "wasm" || way.backend === "python";
        if (error instanceof OutOfRange || (isLast && !way.lacks[entry])) throw error;
        await moveOn(/** @type {Error} */ (error).message, entry);
      }
    }
  }

  const closed = new Error("the model is closed");
  let isOpen = true;
  /** @type {Promise<unknown>} */
  let queue = Promise.resolve();
  /** @type {<T>(job: () => T | Promise<T>) => Promise<T>} */
  const inTurn = async (job) => {
    if (!isOpen) throw closed;
    const result = queue.then(() => stop.signal.throwIfAborted()).then(job);
    queue = result.then(ignore, ignore);
    return result;
  };
  function abort() {
    isOpen = false;
    stop.abort(closed);
    way.close();
    // The kernels' memory goes only with the last reference to it, and the page may keep this model for ever.
    const { backend, threads } = way;
    way = { backend, threads, lacks: [], close: ignore, reset: ignore, run: () => Promise.reject(closed) };
  }

  const cancel = () => stop.abort(options.signal?.reason);
  options.signal?.throwIfAborted();
  options.signal?.addEventListener("abort", cancel);
  await moveOn("", 0).finally(() => options.signal?.removeEventListener("abort", cancel));

  const reason = () => [...reasons].join("; ") || null;
  const signatures = manifest.entries.map(({ inputs, outputs }, entry) => ({
    inputs,
    outputs,
    async run(/** @type {unknown} */ given = []) {
      const copies = inOrder(inputs, given);
      const results = await inTurn(() => run(entry, copies));
      return Object.fromEntries(outputs.map(({ name }, i) => [name, results[i]]));
    },
  }));
  return {
    ...signatures[0],
    signatures: Object.fromEntries(
      manifest.entries.flatMap(({ name }, i) => (name === null ? [] : [[name, signatures[i]]])),
    ),
    get backend() {
      return way.backend;
    },
    get threads() {
      return way.threads;
    },
    get reason() {
      return reason();
    },
    get pythonReason() {
      return way.backend === "python" ? reason() : null;
    },
    reset: () => inTurn(async () => void (await way.reset())),
    close() {
      isOpen = false;
      return queue.then(abort);
    },
    abort,
  };
}

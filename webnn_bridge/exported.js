// An exported model. It runs on WebNN by its plan, and loads Python only where that can't be done.

import { openEngine } from "./engines/webnn.js";

/**
 * @import { Data, Model, Tensor, TensorInfo } from "./exported.js"
 * @import { Plan } from "./engines/engine.js"
 * @import { Body } from "./engines/webnn.js"
 */

/**
 * `model.json`. `weights` is the plan for WebNN, and has the offset and the size of each buffer in
 * `weights.bin`. Python reads `source` and `source.bin` likewise, or else `model.tflite`.
 *
 * @typedef {object} Manifest
 * @property {number} version
 * @property {TensorInfo[]} inputs
 * @property {TensorInfo[]} outputs
 * @property {string | null} signature
 * @property {string | null} needsPython Why there is no plan.
 * @property {Plan<Body> & { weights: [number, number][] }} [weights]
 * @property {object} [source]
 * @property {Record<string, { size: number, sha256: string }>} files For each `.bin` or `.tflite` file.
 *
 * @typedef {{ run(inputs: Tensor[]): Promise<Tensor[]>, reset?(): Promise<void> }} Engine
 */

const VERSION = 2;
const here = (/** @type {string} */ name) => new URL(name, import.meta.url).href;
const bytesOf = (/** @type {Data} */ data) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);

/** A value that the model itself can't take, so that no other engine would do better. */
class OutOfRange extends RangeError {}

/** @type {(dataType: string) => any} */
function arrayType(dataType) {
  const name = dataType === "bool" ? "uint8" : dataType;
  return Reflect.get(
    globalThis,
    `${/int64/.test(name) ? "Big" : ""}${name[0].toUpperCase()}${name.slice(1)}Array`,
  );
}

/** @type {(data: Data, dataType: string) => Data} */
const converted = (data, dataType) =>
  data instanceof arrayType(dataType) ? data : arrayType(dataType).from(data);

/** @param {string} name */
async function download(name) {
  try {
    const response = await fetch(here(name));
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    return await response.arrayBuffer();
  } catch (error) {
    throw new Error(`can't fetch ${here(name)}: ${/** @type {Error} */ (error).message}`);
  }
}

/** @returns {Promise<Manifest>} */
async function downloadManifest() {
  const manifest = await new Response(await download("model.json")).json().catch(() => null);
  if (!manifest?.version)
    throw new Error(`${here("model.json")} is not an export's JSON. Is it an error page?`);
  if (manifest.version !== VERSION)
    throw new Error(`model.json has version ${manifest.version}, not ${VERSION}`);
  return manifest;
}

/**
 * Wherever there is WebNN, there is `crypto.subtle`: both need a secure origin.
 *
 * @param {Manifest} manifest
 * @param {ArrayBuffer} weights
 */
async function verify(
  {
    files: {
      "weights.bin": { size, sha256 },
    },
  },
  weights,
) {
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", weights));
  if (Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("") === sha256) return;
  const how =
    weights.byteLength === size ? "its hash differs" : `it has ${weights.byteLength} bytes, not ${size}`;
  throw new Error(`${here("weights.bin")} is not the file that model.json was exported with: ${how}`);
}

/**
 * @param {Manifest} manifest
 * @param {ReturnType<typeof openEngine>} opening
 * @param {any} weights An `ArrayBuffer`, if there is a plan and a device.
 * @returns {Promise<Engine>}
 */
async function onWebNN({ weights: plan, outputs, needsPython }, opening, weights) {
  if (!plan) throw new Error(String(needsPython));
  const device = await opening;
  await device.load(
    0,
    plan,
    plan.weights.map(([start, size]) => new Uint8Array(weights, start, size)),
  );
  const { ports } = plan.body;
  return {
    async run(inputs) {
      const given = inputs.map(({ data }, i) => (ports[i] ? converted(data, ports[i].dataType) : data));
      const results = /** @type {MLOperandDescriptor[]} */ (ports.slice(inputs.length)).map(
        ({ dataType, shape }) => new (arrayType(dataType))(shape.reduce((a, b) => a * b, 1)),
      );
      const fault = await device.run(0, [...given, ...results].map(bytesOf));
      if (fault) throw new OutOfRange(fault);
      return outputs.map(({ dataType, shape }, i) => ({
        data: converted(results[i], dataType),
        shape: [...shape],
      }));
    },
  };
}

/**
 * @param {Manifest} manifest
 * @param {AbortSignal} signal
 * @returns {Promise<Engine>}
 */
async function onPython(manifest, signal) {
  const { PythonWorker } = await import("./client.js");
  signal.throwIfAborted();
  const files = [here(manifest.source ? "source.bin" : "model.tflite")];
  const python = new PythonWorker("data:,from litewebnn.export.in_worker import *", { files });
  signal.onabort = () => python.close();
  await python.call("start", JSON.stringify(manifest)).catch((error) => {
    python.close();
    throw error;
  });
  return {
    async run(inputs) {
      /** @type {{ outputs: { bytes: Uint8Array, shape: number[] }[], fault?: string }} */
      const { outputs, fault } = await python.call(
        "run",
        inputs.map(({ data, shape }) => ({ bytes: bytesOf(data), shape })),
      );
      if (fault) throw new OutOfRange(fault);
      return outputs.map(({ bytes, shape }, i) => ({
        data: new (arrayType(manifest.outputs[i].dataType))(bytes.buffer),
        shape,
      }));
    },
    reset: () => python.call("reset"),
  };
}

/**
 * A copy of an input, which has been checked.
 *
 * @param {TensorInfo} info
 * @param {Data | Tensor | undefined} given
 * @returns {Tensor}
 */
function checked({ name, dataType, shape: stored, shapeSignature }, given) {
  const { data, shape } = ArrayBuffer.isView(given) ? { data: given, shape: stored } : (given ?? {});
  const type = arrayType(dataType);
  if (
    !data ||
    !shape ||
    !(data instanceof type || (dataType === "uint8" && data instanceof Uint8ClampedArray))
  ) {
    throw new TypeError(`input "${name}" must be a ${type.name}`);
  }
  const fits =
    shape.length === stored.length && shape.every((size, i) => [-1, size].includes(shapeSignature[i]));
  if (!fits || shape.reduce((a, b) => a * b, 1) !== data.length) {
    throw new RangeError(
      `input "${name}" must have the shape [${shapeSignature}], not ${data.length} values as [${shape}]`,
    );
  }
  return { data: new type(data), shape: [...shape] };
}

/**
 * @param {{ device?: string }} options
 * @returns {Promise<Model>}
 */
export async function load({ device } = {}) {
  const opening = openEngine(device);
  const discard = () => opening.then((opened) => opened.close()).catch(() => {});
  opening.catch(() => {});
  const stop = new AbortController();

  /** @type {string | null} */
  let pythonReason = null;
  /** The device is kept until Python has started, since that may fail. */
  async function toPython(/** @type {Error} */ { message }) {
    const python = await onPython(manifest, stop.signal).catch((cause) => {
      stop.signal.throwIfAborted();
      throw new Error(`the model needs Python (${message}), which failed: ${cause.message}`, { cause });
    });
    pythonReason = message;
    discard();
    return python;
  }

  /** @type {Manifest} */
  let manifest;
  /** @type {Engine} */
  let engine;
  try {
    manifest = await downloadManifest();
    const weights = manifest.weights && (await opening.catch(() => {})) && (await download("weights.bin"));
    const verifying = weights && verify(manifest, weights); // on another thread, while the graph is built
    const building = onWebNN(manifest, opening, weights);
    building.catch(() => {});
    await verifying;
    engine = await building.catch(toPython);
  } catch (error) {
    discard();
    throw error;
  }

  /** @param {Tensor[]} inputs */
  async function run(inputs) {
    if (pythonReason === null) {
      try {
        if (inputs.some(({ shape }, i) => `${shape}` !== `${manifest.inputs[i].shape}`)) {
          throw new Error("an input's shape is not the one that the plan was made for");
        }
        return await engine.run(inputs);
      } catch (error) {
        if (error instanceof OutOfRange) throw error;
        engine = await toPython(/** @type {Error} */ (error));
      }
    }
    return engine.run(inputs);
  }

  const closed = new Error("the model is closed");
  let isOpen = true;
  /** @type {Promise<unknown>} */
  let queue = Promise.resolve();
  /** @type {<T>(job: () => T | Promise<T>) => Promise<T>} */
  const inTurn = async (job) => {
    if (!isOpen) throw closed;
    const result = queue.then(job);
    queue = result.catch(() => {});
    return result;
  };
  function abort() {
    isOpen = false;
    stop.abort(closed);
    discard();
  }

  return {
    inputs: manifest.inputs,
    outputs: manifest.outputs,
    get pythonReason() {
      return pythonReason;
    },
    async run(inputs = []) {
      const names = manifest.inputs.map(({ name }) => name);
      const given = Array.isArray(inputs) ? inputs : names.map((name) => inputs[name]);
      const keys = ArrayBuffer.isView(inputs) ? null : Object.keys(inputs);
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
      const copies = manifest.inputs.map((info, i) => checked(info, given[i]));
      const results = await inTurn(() => run(copies));
      return Object.fromEntries(manifest.outputs.map(({ name }, i) => [name, results[i]]));
    },
    reset: () => inTurn(() => engine.reset?.()),
    close() {
      isOpen = false;
      return queue.then(abort);
    },
    abort,
  };
}

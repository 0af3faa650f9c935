// An exported model. It runs on WebNN by its plan, and loads Python only where that can't be done.

import { openDevice } from "./webnn.js";

/**
 * @import { Data, Model, Tensor, TensorInfo } from "./exported.js"
 * @import { Plan } from "./webnn.js"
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
 * @property {Plan & { weights: [number, number][] }} [weights]
 * @property {object} [source]
 *
 * @typedef {{ run(inputs: Tensor[]): Promise<Tensor[]>, reset?(): Promise<void>, close(): void }} Engine
 */

const VERSION = 1;
const here = (/** @type {string} */ name) => new URL(name, import.meta.url).href;
const bytesOf = (/** @type {Data} */ data) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);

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
  const response = await fetch(here(name));
  if (!response.ok) throw new Error(`can't fetch ${here(name)}: the server answered ${response.status}`);
  return response;
}

/**
 * @param {Manifest} manifest
 * @param {ReturnType<typeof openDevice>} opening
 * @returns {Promise<Engine>}
 */
async function onWebNN({ weights: plan, outputs, needsPython }, opening) {
  if (!plan) throw new Error(String(needsPython));
  const [device, weights] = await Promise.all([
    opening,
    opening.then(async () => (await download("weights.bin")).arrayBuffer()),
  ]);
  const graph = await device.build(
    plan,
    plan.weights.map(([start, size]) => new Uint8Array(weights, start, size)),
  );
  const ports = plan.inputs.filter(({ host }) => host);
  return {
    async run(inputs) {
      const given = ports.map(({ name, descriptor }) =>
        converted(inputs[Number(name.slice("input".length))].data, descriptor.dataType),
      );
      const results = plan.outputs.map(
        ({ descriptor: { dataType, shape } }) => new (arrayType(dataType))(shape.reduce((a, b) => a * b, 1)),
      );
      await device.run(graph, [...given, ...results].map(bytesOf));
      return outputs.map(({ dataType, shape }, i) => ({
        data: converted(results[i], dataType),
        shape: [...shape],
      }));
    },
    close: () => device.close(),
  };
}

/**
 * @param {Manifest} manifest
 * @returns {Promise<Engine>}
 */
async function onPython(manifest) {
  const { PythonWorker } = await import("./client.js");
  const files = [here(manifest.source ? "source.bin" : "model.tflite")];
  const python = await PythonWorker.start("data:,from litewebnn.exported import *", { files });
  await python.call("start", JSON.stringify(manifest));
  return {
    async run(inputs) {
      /** @type {{ outputs: { bytes: Uint8Array, shape: number[] }[] }} */
      const { outputs } = await python.call(
        "run",
        inputs.map(({ data, shape }) => ({ bytes: bytesOf(data), shape })),
      );
      return outputs.map(({ bytes, shape }, i) => ({
        data: new (arrayType(manifest.outputs[i].dataType))(bytes.buffer),
        shape,
      }));
    },
    reset: () => python.call("reset"),
    close: () => python.close(),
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
  const opening = openDevice(device);
  const discard = () => opening.then((opened) => opened.close()).catch(() => {});
  opening.catch(() => {});
  /** @type {Manifest} */
  const manifest = await (await download("model.json")).json();
  if (manifest.version !== VERSION)
    throw new Error(`model.json has version ${manifest.version}, not ${VERSION}`);

  /** @type {string | null} */
  let pythonReason = null;
  const toPython = (/** @type {string} */ reason) => {
    pythonReason = reason;
    discard();
    return onPython(manifest);
  };
  let engine = await onWebNN(manifest, opening).catch((error) => toPython(error.message));

  /** @param {Tensor[]} inputs */
  async function run(inputs) {
    if (pythonReason === null) {
      try {
        if (inputs.some(({ shape }, i) => `${shape}` !== `${manifest.inputs[i].shape}`)) {
          throw new Error("an input's shape is not the one that the plan was made for");
        }
        return await engine.run(inputs);
      } catch (error) {
        engine = await toPython(/** @type {Error} */ (error).message);
      }
    }
    return engine.run(inputs);
  }

  /** @type {Promise<unknown> | null} */
  let queue = Promise.resolve();
  /** @type {<T>(job: () => T | Promise<T>) => Promise<T>} */
  const inTurn = async (job) => {
    if (!queue) throw new Error("the model is closed");
    const result = queue.then(job);
    queue = result.catch(() => {});
    return result;
  };

  return {
    inputs: manifest.inputs,
    outputs: manifest.outputs,
    get pythonReason() {
      return pythonReason;
    },
    async run(inputs) {
      const names = manifest.inputs.map(({ name }) => name);
      const given = Array.isArray(inputs) ? inputs : names.map((name) => inputs[name]);
      if (Object.keys(inputs).length !== names.length)
        throw new TypeError(`the model's inputs are ${JSON.stringify(names)}`);
      const copies = manifest.inputs.map((info, i) => checked(info, given[i]));
      const results = await inTurn(() => run(copies));
      return Object.fromEntries(manifest.outputs.map(({ name }, i) => [name, results[i]]));
    },
    reset: () => inTurn(() => engine.reset?.()),
    async close() {
      const closing = queue?.then(() => engine.close());
      queue = null;
      await closing;
    },
  };
}

// Replays plans on WebGPU. A run is one pass, one submit and one read-back, but a long one has several submits.

import { newCanvas, readyToShrink } from "../pictures.js";
import { findAdapter } from "./adapter.js";
import { borrow, item, kinds } from "./lists.js";

/**
 * @import { Found } from "./adapter.js"
 * @import { Arrays, Engine, List, Plan, Values } from "./engine.js"
 */

/**
 * A step binds its `words` as a uniform, and then its `regions`, of which it writes the first. Region 0 is the status:
 * the number of the check that failed, from 1, and the value that failed it. Then come the inputs, the outputs, the
 * weights and the `buffers`.
 *
 * @typedef {object} Body
 * @property {string[]} shaders
 * @property {{ shader: number, grid: [number, number], words: number[], regions: number[] }[]} steps
 * @property {number[]} cuts The steps before which a new submit starts.
 * @property {number[]} sizes The bytes of each input and then each output.
 * @property {number[]} buffers The bytes of each.
 * @property {(number | null)[]} inPlace For each output, the input that it starts out as.
 * @property {string[][]} checks The words around a value that fails each.
 *
 * @typedef {{ buffer: GPUBuffer, size: number, pool: Pool, written?: Promise<void> }} Tensor
 * @typedef {[GPUBuffer, number, (bytes: Uint8Array) => void]} Read So many bytes of a buffer, and what takes them.
 */

const [MAP_READ, COPY_SRC, COPY_DST, UNIFORM, STORAGE, QUERY_RESOLVE] = [1, 4, 8, 64, 128, 512];
const [TENSOR, STAGING] = [STORAGE | COPY_SRC | COPY_DST, MAP_READ | COPY_DST];
const [TEXTURE_COPY_DST, TEXTURE_BINDING, RENDER_ATTACHMENT] = [2, 4, 16];
const [STATUS_BYTES, UNIFORM_ALIGNMENT, MOST_QUERIES] = [16, 256, 4096];
const [MOST_PIPELINES, MOST_GROUPS, MOST_PICTURE_SIZES] = [512, 4, 4];
const [MOST_EAGER_MS, POLLING_MS] = [10, 2];

const PIXELS = `
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var<storage, read_write> pixels: array<u32>;
@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) at: vec3u) {
  let size = textureDimensions(picture);
  if (all(at.xy < size)) { pixels[at.y * size.x + at.x] = pack4x8unorm(textureLoad(picture, at.xy, 0)); }
}`;

const roundedUp = (/** @type {number} */ size, unit = 16) => Math.ceil(size / unit) * unit;
const total = (/** @type {number[]} */ sizes) => sizes.reduce((sum, size) => sum + roundedUp(size), 0);

/**
 * What a map has under a key, or else makes. Past its `most`, it drops what was used longest ago.
 *
 * @template T
 * @param {Map<string, T>} map
 * @param {string} key
 * @param {number} most
 * @param {() => T} make
 * @param {(dropped: T) => void} [drop]
 */
function recent(map, key, most, make, drop) {
  const value = map.get(key) ?? make();
  map.delete(key);
  map.set(key, value);
  for (const [old, dropped] of map) {
    if (map.size <= most) break;
    map.delete(old);
    drop?.(dropped);
  }
  return value;
}

/** Keeps the buffer that was last given back, so that runs use the same few again. */
class Pool {
  /** @type {GPUBuffer | undefined} */
  #spare;
  #isOpen = true;

  /**
   * @param {GPUDevice} device
   * @param {number} usage
   */
  constructor(device, usage) {
    this.create = (/** @type {number} */ size) => device.createBuffer({ size: roundedUp(size), usage });
  }

  /** @param {number} size */
  take(size) {
    if (this.#spare && (this.#spare.size < size || this.#spare.size > 4 * size + 65536)) this.empty();
    const buffer = this.#spare ?? this.create(size);
    this.#spare = undefined;
    return buffer;
  }

  /** @param {GPUBuffer} buffer */
  giveBack(buffer) {
    if (this.#isOpen && !this.#spare) this.#spare = buffer;
    else buffer.destroy();
  }

  empty() {
    this.#spare?.destroy();
    this.#spare = undefined;
  }

  close() {
    this.#isOpen = false;
    this.empty();
  }
}

/** Records commands, as one command buffer for each submit. */
class Recording {
  /** @type {GPUCommandBuffer[]} */
  finished = [];
  #device;

  /** @param {GPUDevice} device */
  constructor(device) {
    this.#device = device;
    this.encoder = device.createCommandEncoder();
  }

  finish() {
    this.finished.push(this.encoder.finish());
  }

  /** Later commands go into another submit. */
  cut() {
    this.finish();
    this.encoder = this.#device.createCommandEncoder();
  }

  submit() {
    for (const commands of this.finished) this.#device.queue.submit([commands]);
  }
}

/** A plan on the device. */
class Loaded {
  /** @type {GPUComputePipeline[]} */
  pipelines = [];
  /** @type {Float64Array | undefined} The milliseconds of each step, in the last run that was timed. */
  times;
  /** @type {{ buffers: GPUBuffer[], group: GPUBindGroup }[][]} */
  #groups;
  #device;
  #uniform;
  #starts = [0];

  /**
   * @param {GPUDevice} device
   * @param {Body} body
   * @param {GPUBuffer[]} weights
   */
  constructor(device, body, weights) {
    const { steps, sizes, buffers, inPlace } = body;
    const create = (/** @type {number} */ size) =>
      device.createBuffer({ size: roundedUp(size), usage: TENSOR });
    this.#device = device;
    this.#groups = steps.map(() => []);
    this.body = body;
    this.inputs = sizes.length - inPlace.length;
    this.weights = weights;
    this.status = create(STATUS_BYTES);
    this.buffers = buffers.map(create);
    this.ports = sizes.map(() => new Pool(device, TENSOR));
    this.staging = new Pool(device, STAGING);
    for (const [i, { words }] of steps.entries())
      this.#starts.push(this.#starts[i] + roundedUp(4 * words.length, UNIFORM_ALIGNMENT));
    const all = new Uint32Array(this.#starts[steps.length] / 4);
    for (const [i, { words }] of steps.entries()) all.set(words, this.#starts[i] / 4);
    this.#uniform = device.createBuffer({ size: all.byteLength, usage: UNIFORM | COPY_DST });
    device.queue.writeBuffer(this.#uniform, 0, all);
  }

  /** Make all that a run from arrays to arrays needs. */
  prepare() {
    const { sizes, steps, inPlace } = this.body;
    const buffers = this.ports.map((port, i) => (inPlace.includes(i) ? undefined : port.take(sizes[i])));
    const regions = this.regions(buffers);
    for (const i of steps.keys()) this.group(i, regions);
    for (const [i, buffer] of buffers.entries()) if (buffer) this.ports[i].giveBack(buffer);
    const read = STATUS_BYTES + total(sizes.slice(this.inputs).filter((_, y) => inPlace[y] === null));
    if (read <= this.#device.limits.maxBufferSize) this.staging.giveBack(this.staging.take(read));
  }

  /** @param {(GPUBuffer | undefined)[]} ports */
  regions(ports) {
    return /** @type {GPUBuffer[]} */ ([this.status, ...ports, ...this.weights, ...this.buffers]);
  }

  /**
   * A step's bind group. Tensors that stay take turns in a few buffers, so it keeps a few.
   *
   * @param {number} index
   * @param {GPUBuffer[]} all
   */
  group(index, all) {
    const [{ shader, regions }, made] = [this.body.steps[index], this.#groups[index]];
    const found = made.find(({ buffers }) => buffers.every((buffer, i) => buffer === all[regions[i]]));
    if (found) return found.group;
    const [buffers, offset] = [regions.map((region) => all[region]), this.#starts[index]];
    const numbers = { buffer: this.#uniform, offset, size: this.#starts[index + 1] - offset };
    const group = this.#device.createBindGroup({
      layout: this.pipelines[shader].getBindGroupLayout(0),
      entries: [numbers, ...buffers.map((buffer) => ({ buffer }))].map((resource, binding) => ({
        binding,
        resource,
      })),
    });
    if (made.unshift({ buffers, group }) > MOST_GROUPS) made.pop();
    return group;
  }

  /**
   * @param {Recording} recording
   * @param {GPUBuffer[]} regions
   * @param {GPUQuerySet} [querySet] With this, each step has a pass of its own between two timestamps.
   */
  encode(recording, regions, querySet) {
    /** @type {GPUComputePassEncoder | undefined} */
    let pass;
    for (const [i, { shader, grid }] of this.body.steps.entries()) {
      const isCut = this.body.cuts.includes(i);
      if (querySet || isCut) pass?.end();
      if (isCut) recording.cut();
      const timestampWrites = querySet && {
        querySet,
        beginningOfPassWriteIndex: 2 * i,
        endOfPassWriteIndex: 2 * i + 1,
      };
      if (querySet || isCut || !pass) pass = recording.encoder.beginComputePass({ timestampWrites });
      pass.setPipeline(this.pipelines[shader]);
      pass.setBindGroup(0, this.group(i, regions));
      pass.dispatchWorkgroups(...grid);
    }
    pass?.end();
  }

  close() {
    for (const pool of [...this.ports, this.staging]) pool.close();
    for (const buffer of [this.status, this.#uniform, ...this.buffers]) buffer.destroy();
  }
}

/** @implements {Engine} */
class Gpu {
  #device;
  #found;
  #staging;
  /** @type {Map<number, Tensor>} */
  #tensors = new Map();
  /** @type {Map<number, Loaded>} */
  #plans = new Map();
  /** @type {Map<string, Promise<GPUComputePipeline>>} */
  #pipelines = new Map();
  /** @type {Map<string, { context: OffscreenCanvasRenderingContext2D, texture: GPUTexture, pool: Pool,
   *   groups: WeakMap<GPUBuffer, GPUBindGroup> }>} */
  #frames = new Map();
  /** @type {GPUComputePipeline | undefined} */
  #pixels;
  isLost = false;

  /**
   * @param {GPUDevice} device
   * @param {Found} found
   */
  constructor(device, found) {
    this.#device = device;
    this.#found = found;
    this.#staging = new Pool(device, STAGING);
    device.lost.then(() => Object.assign(this, { isLost: true }));
  }

  /** As JSON. */
  facts() {
    const { maxStorageBufferBindingSize, maxBufferSize } = this.#device.limits;
    const bindingBytes = Math.min(maxStorageBufferBindingSize, maxBufferSize, 2 ** 31);
    const { name, isSoftware } = this.#found;
    return JSON.stringify({ name, isSoftware, bindingBytes: bindingBytes - (bindingBytes % 16) });
  }

  /**
   * @param {number} number
   * @param {Plan<Body> | string} given A plan, or its JSON.
   * @param {List<number>} numbers Those of the tensors that are its weights.
   */
  async load(number, given, numbers) {
    /** @type {Plan<Body>} */
    const { body } = typeof given === "string" ? JSON.parse(given) : given;
    const weights = this.#listed(numbers);
    const pipelines = await Promise.all(body.shaders.map((code) => this.#pipeline(code)));
    await Promise.all(weights.map(({ written }) => written));
    await this.#watched(() => {
      const loaded = new Loaded(
        this.#device,
        body,
        weights.map(({ buffer }) => buffer),
      );
      this.#plans.set(number, Object.assign(loaded, { pipelines }));
      loaded.prepare();
    });
  }

  /**
   * @param {number} number
   * @param {Values} values
   * @param {boolean} isTimed
   */
  async run(number, values, isTimed = false) {
    const loaded = this.#plans.get(number);
    if (!loaded) throw new Error("the plan is closed");
    const [{ sizes, steps, checks }, given] = [loaded.body, kinds(values)];
    const wanted = [...given.keys()].filter((i) => i >= loaded.inputs && given[i] === true);
    const count = isTimed && this.#device.features.has("timestamp-query") ? 2 * steps.length : 0;
    /** @type {(() => void)[]} */
    const afterwards = [];
    /** @type {string | undefined} */
    let fault;
    const inputs = given.slice(0, loaded.inputs).filter((kind) => typeof kind === "number");
    const reading = this.#readBack(loaded.staging, (recording) => {
      const ports = this.#ports(loaded, values, given, recording.encoder, afterwards);
      const querySet =
        count && count <= MOST_QUERIES
          ? this.#device.createQuerySet({ type: "timestamp", count })
          : undefined;
      if (checks.length) recording.encoder.clearBuffer(loaded.status);
      loaded.encode(recording, loaded.regions(ports), querySet);
      /** @type {Read[]} */
      const reads = wanted.map((i) => [
        ports[i],
        sizes[i],
        (bytes) => borrow(values, i, (array) => array.set(bytes)),
      ]);
      reads.push([
        loaded.status,
        8,
        ({ buffer, byteOffset }) => {
          const [check, value] = new Int32Array(buffer, byteOffset, 2);
          fault = checks[check - 1]?.join(String(value));
        },
      ]);
      if (querySet) reads.push(this.#timestamps(loaded, recording.encoder, querySet, afterwards));
      return reads;
    });
    const released = reading.finally(() => {
      for (const release of afterwards) release();
    });
    await Promise.all([...this.#listed(inputs).map(({ written }) => written), released]);
    return fault;
  }

  /** @param {number} number */
  takeTimes(number) {
    return this.#plans.get(number)?.times;
  }

  /**
   * It doesn't wait. If it fails, so does whatever uses the tensor.
   *
   * @param {number} number
   * @param {Arrays} arrays Just one.
   */
  write(number, arrays) {
    borrow(arrays, 0, (bytes) =>
      this.#made(number, bytes.length, new Pool(this.#device, TENSOR), (buffer) =>
        this.#write(buffer, bytes),
      ).close(),
    );
  }

  /**
   * Make a tensor of a picture's RGBA pixels, which stay on the GPU. It gives false if they are better off as bytes.
   *
   * @param {number} number
   * @param {CanvasImageSource | ImageData} picture
   * @param {number} width
   * @param {number} height
   */
  takePicture(number, picture, width, height) {
    const device = this.#device;
    const { maxTextureDimension2D, maxStorageBufferBindingSize } = device.limits;
    const fits =
      Math.max(width, height) <= maxTextureDimension2D && 4 * width * height <= maxStorageBufferBindingSize;
    if (picture instanceof ImageData || !fits) return false;
    const usage = TEXTURE_COPY_DST | TEXTURE_BINDING | RENDER_ATTACHMENT;
    const { context, texture, pool, groups } = recent(
      this.#frames,
      `${width} ${height}`,
      MOST_PICTURE_SIZES,
      () => ({
        context: newCanvas(width, height, false),
        texture: device.createTexture({ size: [width, height], format: "rgba8unorm", usage }),
        pool: new Pool(device, TENSOR),
        groups: new WeakMap(),
      }),
      (old) => [old.texture.destroy(), old.pool.close()],
    );
    context.globalCompositeOperation = "copy";
    context.drawImage(readyToShrink(picture, width, height, false), 0, 0, width, height);
    try {
      device.queue.copyExternalImageToTexture({ source: context.canvas }, { texture }, [width, height]);
    } catch {
      context.canvas.width = width; // a picture from another origin has tainted it
      return false;
    }
    this.#made(number, 4 * width * height, pool, (buffer) => {
      this.#pixels ??= device.createComputePipeline({
        layout: "auto",
        compute: { module: device.createShaderModule({ code: PIXELS }) },
      });
      if (!groups.has(buffer)) {
        const entries = [texture.createView(), { buffer }].map((resource, binding) => ({
          binding,
          resource,
        }));
        groups.set(buffer, device.createBindGroup({ layout: this.#pixels.getBindGroupLayout(0), entries }));
      }
      const encoder = device.createCommandEncoder();
      const pass = encoder.beginComputePass();
      pass.setPipeline(this.#pixels);
      pass.setBindGroup(0, groups.get(buffer) ?? null);
      pass.dispatchWorkgroups(Math.ceil(width / 8), Math.ceil(height / 8));
      pass.end();
      device.queue.submit([encoder.finish()]);
    });
    return true;
  }

  /**
   * @param {List<number>} numbers
   * @param {Arrays} arrays
   */
  async read(numbers, arrays) {
    const tensors = this.#listed(numbers);
    const reading = this.#readBack(this.#staging, () =>
      tensors.map(({ buffer, size }, i) => [
        buffer,
        size,
        (bytes) => borrow(arrays, i, (array) => array.set(bytes)),
      ]),
    );
    await Promise.all([...tensors.map(({ written }) => written), reading]);
  }

  /** @param {number} number */
  free(number) {
    const tensor = this.#tensors.get(number);
    tensor?.pool.giveBack(tensor.buffer);
    this.#plans.get(number)?.close();
    this.#tensors.delete(number);
    this.#plans.delete(number);
  }

  /** Free the device and everything on it. */
  close() {
    this.#device.destroy();
  }

  /** @param {List<number>} numbers */
  #listed(numbers) {
    const { length } = numbers;
    return Array.from({ length }, (_, i) => /** @type {Tensor} */ (this.#tensors.get(item(numbers, i))));
  }

  /** @param {string} code */
  #pipeline(code) {
    return recent(this.#pipelines, code, MOST_PIPELINES, async () => {
      const module = this.#device.createShaderModule({ code });
      try {
        return await this.#device.createComputePipelineAsync({ layout: "auto", compute: { module } });
      } catch (error) {
        this.#pipelines.delete(code);
        const first = (await module.getCompilationInfo()).messages.find(({ type }) => type === "error");
        throw first ? new Error(`${first.message}, in ${code.split("\n")[first.lineNum - 1]}`) : error;
      }
    });
  }

  /**
   * Do something at once. WebGPU would pass over its errors in silence, and here they reject the promise.
   *
   * @param {() => void} work
   */
  async #watched(work) {
    /** @type {GPUErrorFilter[]} */
    const filters = ["validation", "internal", "out-of-memory"];
    for (const filter of filters) this.#device.pushErrorScope(filter);
    let errors;
    try {
      work();
    } finally {
      errors = Promise.all(filters.map(() => this.#device.popErrorScope()));
    }
    const error = (await errors).find(Boolean);
    if (this.isLost) throw new Error(`the device was lost (${(await this.#device.lost).message})`);
    if (error) throw Object.assign(new Error(error.message.split("\n")[0]), { name: error.constructor.name });
  }

  /**
   * A new tensor.
   *
   * @param {number} number
   * @param {number} size
   * @param {Pool} pool
   * @param {(buffer: GPUBuffer) => void} fill
   */
  #made(number, size, pool, fill) {
    const written = this.#watched(() => {
      const buffer = pool.take(size);
      this.#tensors.set(number, { buffer, size, pool });
      fill(buffer);
    });
    written.catch(() => pool.close()); // its buffer may be invalid
    Object.assign(this.#tensors.get(number) ?? {}, { written });
    return pool;
  }

  /**
   * WebGPU writes whole words.
   *
   * @param {GPUBuffer} buffer
   * @param {Uint8Array} bytes
   */
  #write(buffer, bytes) {
    const [whole, last] = [bytes.length - (bytes.length % 4), new Uint8Array(4)];
    this.#device.queue.writeBuffer(buffer, 0, bytes, 0, whole);
    last.set(bytes.subarray(whole));
    if (whole < bytes.length) this.#device.queue.writeBuffer(buffer, whole, last);
  }

  /**
   * The buffers of a run's inputs, which it fills, and of its outputs.
   *
   * @param {Loaded} loaded
   * @param {Values} values
   * @param {ReturnType<typeof kinds>} given
   * @param {GPUCommandEncoder} encoder
   * @param {(() => void)[]} afterwards
   */
  #ports({ body: { sizes, inPlace }, ports, inputs }, values, given, encoder, afterwards) {
    const held = given.map((kind) =>
      typeof kind === "number" ? this.#tensors.get(kind)?.buffer : undefined,
    );
    const buffers = ports.map((pool, i) => {
      const [kind, size] = [given[i], sizes[i]];
      if (held[i] || inPlace.includes(i)) {
        pool.empty();
        return /** @type {GPUBuffer} */ (held[i]);
      }
      const buffer = pool.take(size);
      if (typeof kind === "number") this.#tensors.set(kind, { buffer, size, pool });
      else afterwards.push(() => pool.giveBack(buffer));
      return buffer;
    });
    for (const [y, x] of inPlace.entries()) if (x !== null) buffers[x] = buffers[inputs + y];
    for (const [i, buffer] of buffers.slice(0, inputs).entries()) {
      const source = held[i];
      if (source && source !== buffer) encoder.copyBufferToBuffer(source, 0, buffer, 0, roundedUp(sizes[i]));
      else if (given[i] === true) borrow(values, i, (bytes) => this.#write(buffer, bytes));
      else if (!source) encoder.clearBuffer(buffer);
    }
    return buffers;
  }

  /**
   * Submit some commands, and then read some buffers through one mapping.
   *
   * @param {Pool} pool
   * @param {(recording: Recording) => Read[]} encode
   */
  async #readBack(pool, encode) {
    /** @type {Read[]} */
    let reads = [];
    let staging = /** @type {GPUBuffer | undefined} */ (undefined);
    const starts = [0];
    const recording = new Recording(this.#device);
    let submitted = this.#watched(() => {
      reads = encode(recording);
      for (const [i, [, size]] of reads.entries()) starts.push(starts[i] + roundedUp(size));
      staging = pool.take(starts[reads.length]);
      for (const [i, [buffer]] of reads.entries())
        recording.encoder.copyBufferToBuffer(buffer, 0, staging, starts[i], starts[i + 1] - starts[i]);
      recording.finish();
      if (recording.finished.length === 1) recording.submit();
    });
    if (!staging) return submitted;
    try {
      if (recording.finished.length > 1) {
        await submitted; // all must be valid before any runs, since one may update the state in place
        submitted = this.#watched(() => recording.submit());
      }
      const mapped = staging.mapAsync(MAP_READ, 0, starts[reads.length]);
      mapped.catch(() => {}); // an error of the commands says more
      await submitted;
      this.#hurry(mapped).catch(() => {}); // the mapping fails too
      await mapped;
      const bytes = new Uint8Array(staging.getMappedRange(0, starts[reads.length]));
      for (const [i, [, size, take]] of reads.entries()) take(bytes.subarray(starts[i], starts[i] + size));
      staging.unmap();
      pool.giveBack(staging);
    } catch (error) {
      staging.destroy();
      await this.#watched(() => {}); // if the device was lost, this throws, and says so
      throw error;
    }
  }

  /**
   * A browser looks for finished work whenever a submit comes, and else on a timer: of 2 ms in Chromium, and of 100 ms
   * in Firefox. So this keeps sending empty ones. At first each follows the last at once, unless the adapter is
   * software and needs the processor itself.
   *
   * @param {Promise<unknown>} mapped
   */
  async #hurry(mapped) {
    let isPending = true;
    const stop = () => {
      isPending = false;
    };
    mapped.then(stop, stop);
    const eagerUntil = this.#found.isSoftware ? 0 : performance.now() + MOST_EAGER_MS;
    while (isPending) {
      this.#device.queue.submit([]);
      if (performance.now() < eagerUntil) {
        this.#device.pushErrorScope("validation");
        await this.#device.popErrorScope(); // a round trip, which is quicker than any timer
      } else await new Promise((resolve) => setTimeout(resolve, POLLING_MS));
    }
  }

  /**
   * @param {Loaded} loaded
   * @param {GPUCommandEncoder} encoder
   * @param {GPUQuerySet} querySet
   * @param {(() => void)[]} afterwards
   * @returns {Read}
   */
  #timestamps(loaded, encoder, querySet, afterwards) {
    const { count } = querySet;
    const resolved = this.#device.createBuffer({ size: 8 * count, usage: QUERY_RESOLVE | COPY_SRC });
    encoder.resolveQuerySet(querySet, 0, count, resolved, 0);
    afterwards.push(() => [resolved.destroy(), querySet.destroy()]);
    /** @param {Uint8Array} bytes */
    const take = ({ buffer, byteOffset }) => {
      const ns = new BigInt64Array(buffer, byteOffset, count);
      loaded.times = Float64Array.from(
        loaded.body.steps,
        (_, i) => Math.max(Number(ns[2 * i + 1] - ns[2 * i]), 0) / 1e6,
      );
    };
    return [resolved, 8 * count, take];
  }
}

export async function openEngine() {
  const found = await findAdapter();
  const { adapter } = found;
  const { maxStorageBufferBindingSize, maxBufferSize } = adapter.limits;
  /** @type {GPUFeatureName[]} */
  const requiredFeatures = adapter.features.has("timestamp-query") ? ["timestamp-query"] : [];
  const requiredLimits = { maxStorageBufferBindingSize, maxBufferSize };
  try {
    return new Gpu(await adapter.requestDevice({ requiredFeatures, requiredLimits }), found);
  } catch (error) {
    throw new Error(`this browser refused a WebGPU device (${error})`);
  }
}

// Crops pictures and paints masks with `kernels/resampler.c`, for Python and for exports alike.

import { borrow } from "./engines/lists.js";

/**
 * @import { Arrays } from "./engines/engine.js"
 * @import { Pixels } from "./exported.js"
 * @import { Still } from "./stills.js"
 *
 * @typedef {{ width: number, height: number, outside: number | null, sampling: string }} CropSettings
 * @typedef {[width: number, height: number, channels: number, classes: number, threshold: number]} ScoreMap
 *   It is a `Map` of `io/resampling.py`.
 */

const PAGE = 1 << 16;
/** A kernel may read or pad this far past the end of a block. */
const SLACK = 128;
const [MOST_BYTES, LONGEST_SIDE] = [2 ** 31 - 2 * PAGE, 2 ** 22];
const TOO_LARGE = "the picture is too large to be resampled";
/** A memory that a large photo has grown beyond this is given up once the pictures are small again. */
const MOST_IDLE_BYTES = 1 << 26;
const SAMPLINGS = ["area", "centre", "corner"];

export class Resampler {
  #module;
  /** @type {any} */
  #kernels;
  /** @type {WebAssembly.Memory} */
  #memory = newMemory();
  /** @type {WeakSet<Pixels>} The one picture that is at the start of the memory, if any is. */
  #loaded = new WeakSet();

  /** @param {BufferSource} code */
  constructor(code) {
    this.#module = new WebAssembly.Module(code);
  }

  /**
   * The RGBA bytes of a region, as `crop` in `io/resampling.py` gives them. The view lasts until the next call.
   *
   * @param {Still} still
   * @param {number} width
   * @param {number} height
   * @param {number | null | undefined} outside
   * @param {string} sampling
   * @param {number[]} region
   */
  crop(still, width, height, outside, sampling, ...region) {
    const mayShrink = sampling === "area" && region[4] === 0;
    const pixels = still.pixels(mayShrink ? Math.min(region[2] / width, region[3] / height) : 1);
    const [across, down, bytes] = [pixels.width, pixels.height, 4 * width * height];
    if (Math.max(across, down) > LONGEST_SIDE) throw new RangeError(TOO_LARGE);
    const sumsAndMeans = 8 * (across + 4) + 2 * (across + 1) * (down + 1);
    const [picture, out, scratch] = this.#blocks(4 * across * down, bytes, sumsAndMeans);
    if (!this.#loaded.has(pixels)) {
      this.#bytes(picture, pixels.data.length).set(pixels.data);
      this.#kernels.flatten(picture, across * down, pixels.data.length / across / down);
      this.#loaded = new WeakSet([pixels]);
    }
    const how = [outside ?? -1, SAMPLINGS.indexOf(sampling), scratch];
    const zooms = [across / still.size[0], down / still.size[1]];
    const inPixels = region.map((number, i) => (i < 4 ? number * zooms[i % 2] : number));
    this.#kernels.crop(picture, across, down, out, width, height, ...how, ...inPixels);
    return this.#bytes(out, bytes);
  }

  /**
   * The function `crop` of a task's pipeline, for one picture.
   *
   * @param {Still} still
   * @returns {{ crop(inputs: Float32Array[], settings: CropSettings): Uint8Array[] }}
   */
  cropping(still) {
    return {
      crop: ([region], { width, height, outside, sampling }) => [
        this.crop(still, width, height, outside, sampling, ...region),
      ],
    };
  }

  /**
   * A mask and the counts of its classes, as `paint` in `io/resampling.py` gives them. The views last until the next call.
   *
   * @param {Arrays} arrays A list of one array: the bytes of float32 scores.
   * @param {number} width
   * @param {number} height
   * @param {ScoreMap} map
   */
  paint(arrays, width, height, ...map) {
    const [across, down, channels, classes] = map;
    const type = classes > 1 << 16 ? Uint32Array : classes > 1 << 8 ? Uint16Array : Uint8Array;
    const [size, scoreBytes] = [type.BYTES_PER_ELEMENT, 4 * across * down * (channels || 1)];
    const tables = 4 * (across * down + 3 * (across + 1 + width) + channels);
    const [scores, mask, counts, scratch] = this.#blocks(
      scoreBytes,
      size * width * height,
      4 * classes,
      tables,
    );
    this.#loaded = new WeakSet();
    borrow(arrays, 0, (bytes) => this.#bytes(scores, scoreBytes).set(bytes));
    this.#kernels.paint(scores, ...map, mask, width, height, size, counts, scratch);
    const { buffer } = this.#memory;
    return [new type(buffer, mask, width * height), new Int32Array(buffer, counts, classes)];
  }

  /** @type {(start: number, length: number) => Uint8Array} */
  #bytes(start, length) {
    return new Uint8Array(this.#memory.buffer, start, length);
  }

  /**
   * Where blocks of these sizes start, end to end.
   *
   * @param {number[]} sizes
   */
  #blocks(...sizes) {
    const room = sizes.map((size) => (Math.ceil(size / SLACK) + 1) * SLACK);
    const total = room.reduce((a, b) => a + b);
    if (!(total < MOST_BYTES)) throw new RangeError(TOO_LARGE);
    if (this.#memory.buffer.byteLength > Math.max(MOST_IDLE_BYTES, 16 * total))
      [this.#memory, this.#kernels, this.#loaded] = [newMemory(), undefined, new WeakSet()];
    const imports = /** @type {any} */ ({ Math, env: { memory: this.#memory } });
    this.#kernels ??= new WebAssembly.Instance(this.#module, imports).exports;
    let end = this.#kernels.__heap_base.value;
    const missing = end + total - this.#memory.buffer.byteLength;
    if (missing > 0) this.#memory.grow(Math.ceil(missing / PAGE));
    return room.map((size) => {
      end += size;
      return end - size;
    });
  }
}

function newMemory() {
  return new WebAssembly.Memory({ initial: 2, maximum: 1 << 15 });
}

/**
 * @param {Arrays} arrays A list of one array: the module.
 * @returns Nothing if this browser has no SIMD.
 */
export function openResampler(arrays) {
  const code = borrow(arrays, 0, (bytes) => bytes.slice());
  return WebAssembly.validate(code) ? new Resampler(code) : undefined;
}

// What a pipeline reads of a picture, and makes of it. `tasks/pictures.py` is the same medium in Python.

import { bytesOf, converted } from "../arrays.js";
import { openPicture } from "../picture_files.js";
import { isPicture } from "../pictures.js";
import { Resampler } from "../resampler.js";
import { Still } from "../stills.js";

/**
 * @import { Data, Pixels, Tensor } from "../exported.js"
 * @import { ScoreMap } from "../resampler.js"
 */

class Medium {
  #resampler;
  #still;
  #decoded;
  /** None of its functions waits, so the kernels may call them. */
  immediate = this;
  /** @type {Tensor | undefined} */
  mask;
  /** @type {Tensor[]} */
  masks = [];

  /**
   * @param {Resampler} resampler
   * @param {Still} still
   * @param {ImageBitmap} [decoded] The picture, if it is the medium's own.
   */
  constructor(resampler, still, decoded) {
    this.#resampler = resampler;
    this.#still = still;
    this.#decoded = decoded;
    this.size = still.size;
    this.crop = resampler.cropping(still).crop;
  }

  close() {
    this.#still.close();
    this.#decoded?.close();
  }

  /**
   * Make `mask` of a model's scores, and give the counts of its classes. One that isn't wanted has no pixels.
   *
   * @type {(inputs: Data[], settings: { map: ScoreMap }) => Data[]}
   */
  paint([scores, isWanted], { map }) {
    const [width, height] = isWanted[0] ? this.size : [0, 0];
    const floats = bytesOf(converted(scores, "float32"));
    const [mask, counts] = this.#resampler.paint([floats], width, height, ...map);
    this.mask = { data: mask.slice(), shape: [height, width] };
    return [counts.slice()];
  }

  /**
   * Make a row's mask in `masks`, of that size, and give the counts of its classes.
   *
   * @type {(inputs: [Float32Array, Int32Array, Int32Array], settings: { map: ScoreMap }) => Data[]}
   */
  paint_thing([logits, [width, height], [row]], { map }) {
    const [mask, counts] = this.#resampler.paint([bytesOf(logits)], width, height, ...map);
    this.masks[row] = { data: mask.slice(), shape: [height, width] };
    return [counts.slice()];
  }

  /**
   * Make a tensor of the answer's, which is too large for nested lists.
   *
   * @type {(inputs: Data[], settings: { key: string, shape: number[] }) => Data[]}
   */
  keep([data], { key, shape }) {
    Object.assign(this, { [key]: { data: data.slice(), shape: [...shape] } });
    return [Uint8Array.of(1)];
  }
}

/** @type {(given: any) => Pixels} */
function checkedPixels(given) {
  const { data, width, height } = given ?? {};
  if (!data) throw new TypeError(`the task takes a picture, not ${String(given).slice(0, 60)}`);
  if (!/^Uint8(Clamped)?Array$/.test(data[Symbol.toStringTag]))
    throw new TypeError("the pixels' data must be a Uint8Array or a Uint8ClampedArray");
  const areSides = [width, height].every((side) => Number.isInteger(side) && side > 0);
  if (!areSides || ![1, 3, 4].includes(data.length / width / height))
    throw new RangeError(`${data.length} bytes are not grey, RGB or RGBA pixels of ${width} by ${height}`);
  return { data, width, height };
}

/** @param {Blob} file */
function decode(file) {
  if (!globalThis.createImageBitmap)
    throw new TypeError("only a browser decodes a picture file: pass its pixels as { data, width, height }");
  return openPicture(file).catch((cause) => {
    throw new TypeError("the Blob is not a picture that the browser can read", { cause });
  });
}

/** @param {{ resampler: string }} settings The resampler's module, in base64. */
export function openReader(settings) {
  const resampler = new Resampler(Uint8Array.from(atob(settings.resampler), (x) => x.charCodeAt(0)));
  return async (/** @type {unknown} */ given) => {
    const decoded = given instanceof Blob ? await decode(given) : undefined;
    const still = new Still(decoded ?? (isPicture(given) ? given : checkedPixels(given)));
    if (!Math.min(...still.size))
      throw new RangeError("the picture has no pixels: it is closed, or hasn't loaded yet");
    await still.read();
    return new Medium(resampler, still, decoded);
  };
}

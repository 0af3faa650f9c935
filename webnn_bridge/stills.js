// Gets the pixels of one frame of a picture, by the quickest way that the browser has.

import { isPicture, readPicture, shrinksSmoothly, sizeOf } from "./pictures.js";

/** @import { Picture, Pixels } from "./exported.js" */

/** A photo of more pixels than this takes longer to read whole than the browser takes to shrink it. */
const LARGE = 1920 * 1080;
/** @type {any} */
const AS_RGBA = { format: "RGBA" };
/** @type {Uint8Array | undefined} The bytes of a closed still. New ones take longer to get than to fill. */
let spare;
/** @type {boolean | undefined} */
let canConvert;

/** Whether a video frame can be copied as RGBA. A browser that doesn't know the option copies the frame's own format. */
function convertsFrames() {
  if (!globalThis.VideoFrame) return false;
  const frame = new VideoFrame(new Uint8Array(6), {
    format: "I420",
    codedWidth: 2,
    codedHeight: 2,
    timestamp: 0,
  });
  try {
    return frame.allocationSize(AS_RGBA) === 16;
  } finally {
    frame.close();
  }
}

/** @param {Uint8Array} rgba */
function isOpaque({ buffer }) {
  const pixels = new Int32Array(buffer);
  let all = -1;
  for (let i = 0; i < pixels.length; i++) all &= pixels[i];
  return all >> 24 === -1;
}

/**
 * The picture's RGBA bytes, by way of a video frame, which is several times as quick as a canvas.
 *
 * @param {CanvasImageSource} picture
 * @param {number[]} size
 * @returns {Promise<Uint8Array | undefined>} Nothing if only a canvas gives the pixels as they are shown.
 */
async function copied(picture, [width, height]) {
  canConvert ??= convertsFrames();
  if (!canConvert) return;
  const frame = new VideoFrame(picture, { timestamp: 0 });
  try {
    const { visibleRect: stored, format, rotation, flip } = /** @type {any} */ (frame);
    if (rotation || flip || stored.width !== width || stored.height !== height) return;
    const bytes = spare?.length === 4 * width * height ? spare : new Uint8Array(4 * width * height);
    spare = undefined;
    await frame.copyTo(bytes, AS_RGBA);
    // Where pixels are transparent, some frames have their colours multiplied by that, and some don't.
    if (/^(I4\d\d|NV12)$/.test(format) || isOpaque(bytes)) return bytes;
  } finally {
    frame.close();
  }
}

/** A picture as it is when it is first read. All its crops see that frame, even of a video that plays on. */
export class Still {
  #picture;
  /** Whether the picture is one that never changes, and that the browser should shrink for us. */
  #isLargePhoto;
  /** @type {Map<number, Pixels>} By how many times smaller they are than the picture. */
  #levels = new Map();
  /** @type {Uint8Array | undefined} */
  #copy;

  /** @param {Picture | Pixels} picture */
  constructor(picture) {
    const kind = Reflect.get(picture, Symbol.toStringTag);
    this.size = sizeOf(picture);
    this.#picture = /** @type {Picture} */ (picture);
    this.#isLargePhoto = /^(ImageBitmap|HTMLImageElement)$/.test(kind) && this.size[0] * this.size[1] > LARGE;
    if (!isPicture(picture)) this.#levels.set(1, picture);
  }

  /** Read the picture now, if there is a quicker way than that of `pixels`. That one says what is wrong with a picture. */
  async read() {
    if (this.#isLargePhoto || "data" in this.#picture) return;
    const [width, height] = this.size;
    this.#copy = await copied(this.#picture, this.size).catch(() => undefined);
    if (this.#copy) this.#levels.set(1, { data: this.#copy, width, height });
  }

  /**
   * All of the picture. A large photo may come smaller, by no more than `step` times.
   *
   * @param {number} step
   */
  pixels(step) {
    const shrinks = this.#isLargePhoto && step >= 2 && step < Math.min(...this.size) && shrinksSmoothly();
    const factor = shrinks ? 2 ** Math.floor(Math.log2(step)) : 1;
    if (!this.#levels.has(factor)) {
      const [width, height] = this.size.map((side) => Math.ceil(side / factor));
      this.#levels.set(factor, { data: readPicture(this.#picture, width, height), width, height });
    }
    return /** @type {Pixels} */ (this.#levels.get(factor));
  }

  close() {
    [spare, this.#copy] = [this.#copy ?? spare, undefined];
    this.#levels.clear();
  }
}

/** @type {(picture: Picture | Pixels) => Still} */
export const stillOf = (picture) => new Still(picture);

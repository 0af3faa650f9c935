// Reads the pixels of the browser's own pictures.

/**
 * @import { Picture } from "./exported.js"
 * @typedef {OffscreenCanvasRenderingContext2D} Context
 */

const [MOST_CANVASES, MOST_KEPT_PIXELS] = [6, 3840 * 2160];
/** The share of an axis's wanted pixels that a mipmap must keep, for the loss not to show. */
const LEAST_DETAIL = 0.8;
/** @type {Map<string, Context>} */
const canvases = new Map();
/** @type {boolean | undefined} */
let isSmooth;

/** @type {(width: number, height: number, willReadFrequently?: boolean) => Context} */
export function newCanvas(width, height, willReadFrequently = true) {
  const context = /** @type {Context} */ (
    new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently })
  );
  return Object.assign(context, { imageSmoothingQuality: "medium" });
}

/** @type {(width: number, height: number, use?: string, willReadFrequently?: boolean) => Context} */
function usedCanvas(width, height, use = "", willReadFrequently = true) {
  const key = `${width} ${height} ${use} ${willReadFrequently}`;
  const context = canvases.get(key) ?? newCanvas(width, height, willReadFrequently);
  context.globalCompositeOperation = "copy"; // nothing of the last picture shows through
  canvases.delete(key);
  if (width * height <= MOST_KEPT_PIXELS) canvases.set(key, context);
  if (canvases.size > MOST_CANVASES) canvases.delete(String(canvases.keys().next().value));
  return context;
}

/** Firefox and WebKit don't, whatever `imageSmoothingQuality` says. They see only this square's clear middle. */
export function shrinksSmoothly() {
  if (isSmooth !== undefined) return isSmooth;
  const [large, small] = [newCanvas(64, 64), newCanvas(1, 1)];
  large.fillRect(0, 0, 64, 64);
  large.clearRect(24, 24, 16, 16);
  small.drawImage(large.canvas, 0, 0, 1, 1);
  isSmooth = small.getImageData(0, 0, 1, 1).data[3] > 200;
  return isSmooth;
}

/**
 * @param {any} given
 * @returns {given is Picture}
 */
export const isPicture = (given) =>
  /Element$|^(Image(Data|Bitmap)|VideoFrame|OffscreenCanvas)$/.test(given?.[Symbol.toStringTag]);

/**
 * The width and the height.
 *
 * @param {any} picture
 * @returns {number[]}
 */
export function sizeOf(picture) {
  const prefix = ["display", "video", "natural"].find((each) => `${each}Width` in picture);
  return prefix ? [picture[`${prefix}Width`], picture[`${prefix}Height`]] : [picture.width, picture.height];
}

/**
 * The picture, or a smaller one of it, that this browser can draw at that size with neither aliasing nor blur.
 *
 * @param {CanvasImageSource} picture
 * @param {number} width
 * @param {number} height
 * @param {boolean} willReadFrequently False for a picture that is to stay on the GPU.
 */
export function readyToShrink(picture, width, height, willReadFrequently = true) {
  const [size, wanted] = [sizeOf(picture), [width, height]];
  if (!shrinksSmoothly()) return halved(picture, wanted, true);
  // Chromium smooths with a mipmap, which halves both axes as often as the one that shrinks more needs.
  const factors = size.map((side, i) => Math.max(side / wanted[i], 1));
  const [least, most] = [Math.min(...factors), Math.max(...factors)];
  if (least >= LEAST_DETAIL * 2 ** Math.floor(Math.log2(most))) return picture;
  // So the mipmap does only what both axes need, and linear steps do the rest.
  const [across, down] = size.map((side) => Math.round(side / least));
  const context = usedCanvas(across, down, "mipmap", willReadFrequently);
  context.drawImage(picture, 0, 0, across, down);
  return halved(context.canvas, wanted, willReadFrequently, true);
}

/**
 * The picture at no more than twice the wanted size, by the steps that `halvings` in `io/pixels.py` takes in a graph.
 *
 * @param {CanvasImageSource} picture
 * @param {number[]} wanted The width and the height.
 * @param {boolean} willReadFrequently
 * @param {boolean} underTwice Whether to halve exactly twice the size too, which Chromium would draw from a mipmap.
 */
function halved(picture, wanted, willReadFrequently, underTwice = false) {
  /** @type {(side: number, axis: number) => boolean} */
  const isLong = (side, axis) => (underTwice ? side >= 2 * wanted[axis] : side > 2 * wanted[axis]);
  for (let size = sizeOf(picture); size.some(isLong); ) {
    size = size.map((side, i) => {
      if (!isLong(side, i)) return side;
      return side % 2 ? wanted[i] * 2 ** Math.floor(Math.log2(side / wanted[i])) : side / 2;
    });
    const context = newCanvas(size[0], size[1], willReadFrequently);
    context.imageSmoothingQuality = "low";
    context.drawImage(picture, 0, 0, size[0], size[1]);
    picture = context.canvas;
  }
  return picture;
}

/**
 * Its RGBA bytes. If it is of another size, the browser scales it.
 *
 * @param {Picture} picture
 * @param {number} width
 * @param {number} height
 */
export function readPicture(picture, width, height) {
  if (picture instanceof ImageData && picture.width === width && picture.height === height)
    return picture.data;
  const context = usedCanvas(width, height);
  context.drawImage(readyToShrink(drawable(picture), width, height), 0, 0, width, height);
  return context.getImageData(0, 0, width, height).data;
}

/** @type {(picture: Picture) => CanvasImageSource} */
function drawable(picture) {
  if (!(picture instanceof ImageData)) return picture;
  const context = usedCanvas(picture.width, picture.height);
  context.putImageData(picture, 0, 0);
  return context.canvas;
}

// Reads the pixels of the browser's own pictures.

/**
 * @import { Picture } from "./exported.js"
 * @typedef {OffscreenCanvasRenderingContext2D} Context
 */

const MOST_CANVASES = 6;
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
  canvases.set(key, context);
  if (canvases.size > MOST_CANVASES) canvases.delete(String(canvases.keys().next().value));
  return context;
}

/** Firefox and WebKit don't, whatever `imageSmoothingQuality` says. They see only this square's clear middle. */
function shrinksSmoothly() {
  const [large, small] = [newCanvas(64, 64), newCanvas(1, 1)];
  large.fillRect(0, 0, 64, 64);
  large.clearRect(24, 24, 16, 16);
  small.drawImage(large.canvas, 0, 0, 1, 1);
  return small.getImageData(0, 0, 1, 1).data[3] > 200;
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
  isSmooth ??= shrinksSmoothly();
  const [size, wanted] = [sizeOf(picture), [width, height]];
  if (!isSmooth) return halved(picture, wanted, true);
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

/**
 * The RGBA bytes of a region, over white. Beyond the picture they have the grey level `outside`, or else its edge's.
 *
 * @param {Picture} picture
 * @param {number} width
 * @param {number} height
 * @param {number | undefined} outside
 * @param {boolean} smooth Whether all pixels count, or just the four nearest to each.
 * @param {number[]} region Its centre's x and y, its width, its height and its angle.
 */
export function readRegion(picture, width, height, outside, smooth, ...region) {
  const [x, y, across, down, angle] = region;
  const [right, bottom] = sizeOf(picture);
  const scaled = [(right * width) / across, (bottom * height) / down].map(Math.ceil);
  const source = smooth ? readyToShrink(drawable(picture), scaled[0], scaled[1]) : drawable(still(picture));
  const context = usedCanvas(width, height, "region");
  context.save();
  try {
    context.globalCompositeOperation = "source-over";
    if (!smooth) context.imageSmoothingQuality = "low";
    context.fillStyle = outside === undefined ? "white" : `rgb(${outside} ${outside} ${outside})`;
    context.fillRect(0, 0, width, height);
    context.setTransform(width / across, 0, 0, height / down, width / 2, height / 2);
    context.rotate(-angle);
    context.translate(-x, -y);
    if (outside === undefined) {
      const reach = Math.hypot(x, y) + Math.hypot(across, down);
      repeatEdges(context, source, [right, bottom], reach, 2 * Math.max(across / width, down / height));
    } else {
      context.fillStyle = "white";
      context.fillRect(0, 0, right, bottom);
    }
    context.drawImage(source, 0, 0, right, bottom);
  } finally {
    context.restore();
  }
  return context.getImageData(0, 0, width, height).data;
}

/**
 * Stretches the corners and then the edges of a picture outward from where it will be drawn.
 *
 * @param {Context} context
 * @param {CanvasImageSource} source
 * @param {number[]} size The width and the height at which it will be drawn.
 * @param {number} reach How far they go.
 * @param {number} overlap How far each goes under the next, so that no seam shows when they are turned.
 */
function repeatEdges(context, source, size, reach, overlap) {
  // Along each axis, the start and the length of a span of the source, and then of where it goes. Only the outer
  // half of the last pixel is read, as smoothing mixes the inner half with its neighbour.
  const [columns, rows] = sizeOf(source).map((side, i) => [
    [0, 0.5, -reach, reach + overlap],
    [side - 0.5, 0.5, size[i] - overlap, reach + overlap],
    [0, side, 0, size[i]],
  ]);
  const pieces = rows.flatMap((row) => columns.map((column) => [column, row]));
  for (const [[left, width, x, across], [top, height, y, down]] of pieces.slice(0, -1))
    context.drawImage(source, left, top, width, height, x, y, across, down);
}

/**
 * Chromium smooths a video as it shrinks it, whatever `imageSmoothingQuality` says.
 *
 * @type {(picture: Picture) => Picture}
 */
function still(picture) {
  if (!("displayWidth" in picture || "videoWidth" in picture)) return picture;
  const [width, height] = sizeOf(picture);
  const context = usedCanvas(width, height);
  context.drawImage(picture, 0, 0);
  return context.canvas;
}

/** @type {(picture: Picture) => CanvasImageSource} */
function drawable(picture) {
  if (!(picture instanceof ImageData)) return picture;
  const context = usedCanvas(picture.width, picture.height);
  context.putImageData(picture, 0, 0);
  return context.canvas;
}

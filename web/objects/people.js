// MediaPipe's detector scarcely scores a person who fills much of a picture, but finds the same person from afar.

import { sharedArea } from "./labels.js";

/** @import { Found } from "../common/viewer.js" */

/** The share of each side that the picture takes when it is seen from afar. */
const ZOOM = 0.4;
/** The side of the detector's input. */
const SIDE = 300;
/** Two boxes that share more than this of their union are of one thing. */
export const OVERLAP = 0.45;

const canvas = new OffscreenCanvas(SIDE, SIDE);
const [inner, margin] = [SIDE * ZOOM, (SIDE * (1 - ZOOM)) / 2];

/** @type {(a: Found, b: Found) => boolean} */
function isSame({ label, box: a }, { label: other, box: b }) {
  const shared = sharedArea(a, b);
  return label === other && shared > OVERLAP * (sharedArea(a, a) + sharedArea(b, b) - shared);
}

/**
 * What the detector finds in a picture, with the further people that it finds in a small copy on grey.
 *
 * @param {(picture: OffscreenCanvas) => Promise<Found[]>} detect
 * @param {OffscreenCanvas} picture
 */
export async function withPeopleUpClose(detect, picture) {
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
  Object.assign(context, { fillStyle: "grey", imageSmoothingQuality: "high" }).fillRect(0, 0, SIDE, SIDE);
  context.drawImage(picture, margin, margin, inner, inner);
  /** @type {(value: number, i: number) => number} */
  const placed = (value, i) =>
    Math.min(Math.max((value - margin) / inner, 0), 1) * (i % 2 ? picture.height : picture.width);

  const near = await detect(picture);
  const people = (await detect(canvas))
    .map((each) => ({ ...each, box: each.box.map(placed) }))
    .filter(({ label, box }) => label === "Person" && sharedArea(box, box));
  /** @type {Found[]} */
  const kept = [];
  for (const each of [...near, ...people].sort((a, b) => b.score - a.score))
    if (!kept.some((better) => isSame(better, each))) kept.push(each);
  return kept;
}

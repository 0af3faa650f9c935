// Boxes with their labels, laid out for the size at which the screen shows the picture.

import { element, make } from "../common/shell.js";

/** The size of the letters, in the screen's pixels. */
const FONT_SIZE = 13;
const ruler = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));
ruler.font = `600 ${FONT_SIZE}px system-ui, sans-serif`;

/** @type {(a: number[], b: number[]) => number} Of two boxes, each with its left, top, right and bottom. */
function sharedArea(a, b) {
  const [width, height] = [0, 1].map((i) => Math.min(a[i + 2], b[i + 2]) - Math.max(a[i], b[i]));
  return width > 0 && height > 0 ? width * height : 0;
}

/** @type {(start: number, length: number, limit: number) => number} */
const within = (start, length, limit) => Math.max(0, Math.min(start, limit - length));

/**
 * Each label goes to the first free corner of its box, inside the picture. The best things choose first, and a label
 * that finds no room is left out.
 *
 * @param {import("../common/viewer.js").Found[]} found The best first.
 * @param {OffscreenCanvas} picture
 */
export function labelledBoxes(found, picture) {
  const { clientWidth, clientHeight } = element("photo");
  const scale = Math.max(picture.width / clientWidth, picture.height / clientHeight);
  const [size, height] = [FONT_SIZE * scale, 1.4 * FONT_SIZE * scale];
  /** @type {number[][]} */
  const taken = [];
  const labels = found.flatMap(({ label, score, box: [left, top, right, bottom] }) => {
    const text = `${label} ${score.toFixed(2)}`;
    const width = Math.min(ruler.measureText(text).width * scale + size / 2, picture.width);
    const area = [top - height, top, bottom - height]
      .flatMap((y) =>
        [left, right - width].map((x) => [
          within(x, width, picture.width),
          within(y, height, picture.height),
        ]),
      )
      .map(([x, y]) => [x, y, x + width, y + height])
      .find((corner) => !taken.some((other) => sharedArea(corner, other)));
    if (!area) return [];
    taken.push(area);
    const [x, y] = area;
    const letters = { "font-size": size, textLength: width - size / 2, lengthAdjust: "spacingAndGlyphs" };
    return [
      make("svg:path", { d: `M${x} ${y}h${width}v${height}h${-width}z` }),
      make("svg:text", { x: x + size / 4, y: y + size * 1.05, ...letters }, text),
    ];
  });
  const boxes = found.map(({ box: [x, y, right, bottom] }) =>
    make("svg:rect", { x, y, width: right - x, height: bottom - y }),
  );
  return [...boxes, ...labels];
}

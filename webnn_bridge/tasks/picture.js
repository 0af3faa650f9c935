// What a pipeline reads of a picture. `tasks/pictures.py` gives it the same in Python.

import { isPicture, readRegion, sizeOf } from "../pictures.js";

/** @import { Picture } from "../exported.js" */

class Medium {
  #picture;

  /** @param {Picture} picture */
  constructor(picture) {
    this.#picture = picture;
    this.size = sizeOf(picture);
    if (!Math.min(...this.size))
      throw new RangeError("the picture has no pixels: it is closed, or hasn't loaded yet");
  }

  /** @type {(inputs: Float32Array[], settings: { width: number, height: number, outside: number | null, sampling: string }) => Uint8ClampedArray[]} */
  crop([region], { width, height, outside, sampling }) {
    let [x, y, across, down, angle] = region;
    if (sampling === "corner") {
      const [right, below, cos, sin] = [
        across / width / 2,
        down / height / 2,
        Math.cos(angle),
        Math.sin(angle),
      ];
      [x, y] = [x + 0.5 - right * cos + below * sin, y + 0.5 - right * sin - below * cos];
    }
    return [
      readRegion(
        this.#picture,
        width,
        height,
        outside ?? undefined,
        sampling === "area",
        x,
        y,
        across,
        down,
        angle,
      ),
    ];
  }
}

export function openReader() {
  return (/** @type {unknown} */ given) => {
    if (!isPicture(given)) throw new TypeError(`the task takes a picture, not ${String(given).slice(0, 60)}`);
    return new Medium(given);
  };
}

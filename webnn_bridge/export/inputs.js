// Checks and copies what a page feeds an exported model.

import { arrayType } from "../arrays.js";
import { isPicture, readPicture } from "../pictures.js";

/** @import { Given, Port } from "./formats.js" */

/**
 * A copy of an input, which has been checked.
 *
 * @param {Port} info
 * @param {any} given
 * @returns {Given}
 */
function checked({ name, dataType, shape: stored, shapeSignature, picture }, given) {
  if (isPicture(given)) {
    if (!picture)
      throw new TypeError(
        `input "${name}" takes no picture. If it is for one, export the model with a range`,
      );
    const [height, width] = picture.shape;
    return {
      data: new Uint8Array(readPicture(given, width, height)),
      shape: picture.shape,
      isPixels: "entry" in picture,
    };
  }
  const { data, shape } = ArrayBuffer.isView(given) ? { data: given, shape: stored } : (given ?? {});
  const type = arrayType(dataType);
  if (
    !data ||
    !shape ||
    !(data instanceof type || (dataType === "uint8" && data instanceof Uint8ClampedArray))
  ) {
    throw new TypeError(`input "${name}" must be a ${type.name}`);
  }
  /** @type {number[]} */
  const sizes = [...shape];
  const fits =
    sizes.length === stored.length && sizes.every((size, i) => [-1, size].includes(shapeSignature[i]));
  if (!fits || sizes.reduce((a, b) => a * b, 1) !== data.length) {
    throw new RangeError(
      `input "${name}" must have the shape [${shapeSignature}], not ${data.length} values as [${sizes}]`,
    );
  }
  return { data: new type(data), shape: sizes };
}

/** @type {(ports: Port[], inputs: any) => Given[]} */
export function inOrder(ports, inputs) {
  const names = ports.map(({ name }) => name);
  const given = Array.isArray(inputs) ? inputs : names.map((name) => inputs[name]);
  const keys = inputs[Symbol.toStringTag] ? null : Object.keys(inputs);
  if (keys?.length !== names.length || given.some((x) => x === undefined)) {
    const wrong = Array.isArray(inputs)
      ? `an array of ${keys?.length}`
      : keys
        ? JSON.stringify(keys)
        : "bare data";
    throw new TypeError(
      `the model's inputs are ${JSON.stringify(names)}, in an array or by name, not ${wrong}`,
    );
  }
  return ports.map((port, i) => checked(port, given[i]));
}

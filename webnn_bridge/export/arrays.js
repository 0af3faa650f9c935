// Typed arrays by the names of their data types.

/** @import { Data } from "../exported.js" */

/** @type {(dataType: string) => any} */
export function arrayType(dataType) {
  const name = dataType === "bool" ? "uint8" : dataType;
  return Reflect.get(
    globalThis,
    `${/int64/.test(name) ? "Big" : ""}${name[0].toUpperCase()}${name.slice(1)}Array`,
  );
}

/** @type {(data: Data, dataType: string) => Data} */
export function converted(data, dataType) {
  const type = arrayType(dataType);
  if (data instanceof type) return data;
  // A typed array of 64-bit integers can't be made of another kind, nor the other way round.
  const [isBig, wasBig] = [/int64/.test(dataType), typeof data[0] === "bigint"];
  return isBig === wasBig ? new type(data) : type.from(data, isBig ? BigInt : Number);
}

/** @type {(data: Data) => Uint8Array} */
export const bytesOf = (data) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);

/** @type {(type: MLOperandDescriptor) => Data} */
export const zeros = ({ dataType, shape }) => new (arrayType(dataType))(shape.reduce((a, b) => a * b, 1));

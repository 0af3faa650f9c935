// Typed arrays by the names of their data types.

/** @import { Data } from "./exported.js" */

/** @type {Record<string, any>} */
const TYPES = {
  bool: Uint8Array,
  uint8: Uint8Array,
  int8: Int8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  uint64: BigUint64Array,
  int64: BigInt64Array,
  float16: Reflect.get(globalThis, "Float16Array"),
  float32: Float32Array,
  float64: Float64Array,
};

export const arrayType = (/** @type {string} */ dataType) => TYPES[dataType];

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

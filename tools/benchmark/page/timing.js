// What the contenders in JavaScript share.

const ARRAYS = { float32: Float32Array, int32: Int32Array, int8: Int8Array, uint8: Uint8Array };

/** @typedef {{ name: string, url: string, dtype: keyof typeof ARRAYS, shape: number[] }} Input */

/** @param {Input[]} inputs */
export const fetched = (inputs) =>
  Promise.all(
    inputs.map(async ({ name, url, dtype, shape }) => ({
      name,
      data: new ARRAYS[dtype](await (await fetch(url)).arrayBuffer()),
      shape,
    })),
  );

/** @param {ArrayBufferView} data */
export const base64 = ({ buffer, byteOffset, byteLength }) =>
  new Uint8Array(buffer, byteOffset, byteLength).toBase64();

/**
 * The milliseconds of each run, for about `ms`.
 *
 * @param {() => Promise<unknown>} run
 * @param {number} ms
 */
export async function timesOf(run, ms) {
  const times = [];
  for (const end = performance.now() + ms; performance.now() < end; ) {
    const started = performance.now();
    await run();
    times.push(performance.now() - started);
  }
  return times;
}

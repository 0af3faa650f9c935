// Groups the texts of a list into batches, and runs one. `tasks/text/batches.py` explains the rule.

/**
 * @import { Data } from "../exported.js"
 *
 * @typedef {{ length: number, inputs: Record<number, { data: Int32Array }> }} Window
 */

/** @type {(lengths: number[], sizes: Record<number, number>) => Generator<number[]>} */
export function* batches(lengths, sizes) {
  const waiting = [...lengths.keys()].sort((a, b) => lengths[a] - lengths[b]);
  while (waiting.length) {
    const longest = lengths[waiting[waiting.length - 1]];
    const size = sizes[longest] ?? 1;
    const tokens = waiting.slice(-size).reduce((sum, i) => sum + lengths[i], 0);
    yield waiting.splice(3 * tokens < 2 * size * longest ? -1 : -size).reverse();
  }
}

/**
 * The model's outputs for each window. The last one fills the rows that are left.
 *
 * @param {Window[]} windows
 * @param {Record<number, number>} sizes
 * @param {(inputs: Data[], settings: { model: number, signature: string }) => Promise<Data[]>} run
 */
export async function runBatch(windows, sizes, run) {
  const [{ length, inputs }] = windows;
  const size = sizes[length];
  const stacked = Object.keys(inputs).map((_, input) => {
    const rows = new Int32Array(size * length);
    for (let row = 0; row < size; row++)
      rows.set(
        windows[Math.min(row, windows.length - 1)].inputs[input].data.subarray(0, length),
        row * length,
      );
    return rows;
  });
  const outputs = await run(stacked, { model: 0, signature: `${size}x${length}` });
  return windows.map((_, row) =>
    outputs.map((y) => y.subarray((row * y.length) / size, ((row + 1) * y.length) / size)),
  );
}

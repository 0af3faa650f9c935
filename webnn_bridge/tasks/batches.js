// Groups the texts of a list into batches, and runs one. `tasks/text/batches.py` has the rule.

/**
 * @import { Data } from "../exported.js"
 *
 * @typedef {{ length: number, inputs: Record<number, { data: Int32Array }> }} Window
 */

/**
 * The places of the texts in each batch.
 *
 * @param {number[]} lengths
 * @param {Record<number, number>} sizes
 * @param {(waiting: { lengths: number[] }) => Promise<number>} count The pipeline that says how many make the next.
 */
export async function* batches(lengths, sizes, count) {
  const order = [...lengths.keys()].sort((a, b) => lengths[b] - lengths[a]);
  const length = Math.max(...Object.values(sizes));
  while (order.length)
    yield order.splice(0, await count({ lengths: Array.from({ length }, (_, i) => lengths[order[i]] ?? 0) }));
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

// Hands out blocks of a WebAssembly memory.

const PAGE = 1 << 16;
/** Blocks start at multiples of this, and a kernel may read as far past the end of one. */
const SLACK = 128;

/** @typedef {{ start: number, size: number }} Block */

/** @type {(size: number) => number} */
const footprint = (size) => (Math.ceil(size / SLACK) + 1) * SLACK;

class Heap {
  #memory;
  /** What is free, in order. The last has no end: the memory grows as far as it is used. */
  #gaps;
  #bytes;

  /**
   * @param {WebAssembly.Memory} memory
   * @param {number} start
   */
  constructor(memory, start) {
    this.#memory = memory;
    this.#gaps = [{ start: footprint(start), end: Infinity }];
    this.#bytes = new Uint8Array(memory.buffer);
  }

  /**
   * The first block that fits, so that a run gets the same ones as the run before.
   *
   * @param {number} size
   * @returns {Block}
   */
  allocate(size) {
    const index = this.#gaps.findIndex(({ start, end }) => end - start >= footprint(size));
    const gap = this.#gaps[index];
    const { start } = gap;
    const missing = start + footprint(size) - this.#bytes.length;
    if (missing > 0) this.#grow(missing);
    gap.start += footprint(size);
    if (gap.start === gap.end) this.#gaps.splice(index, 1);
    return { start, size };
  }

  /**
   * A large memory is slow to grow, so it takes a sixteenth more if it can. Pages cost nothing until they are written.
   *
   * @param {number} missing
   */
  #grow(missing) {
    try {
      this.#memory.grow(Math.ceil(Math.max(missing, this.#bytes.length / 16) / PAGE));
    } catch {
      this.#memory.grow(Math.ceil(missing / PAGE));
    }
    this.#bytes = new Uint8Array(this.#memory.buffer);
  }

  /** @param {Block} block */
  free({ start, size }) {
    const gaps = this.#gaps;
    const index = gaps.findIndex((gap) => gap.start > start);
    const joinsBefore = gaps[index - 1]?.end === start;
    const joinsAfter = gaps[index].start === start + footprint(size);
    gaps.splice(index - Number(joinsBefore), Number(joinsBefore) + Number(joinsAfter), {
      start: joinsBefore ? gaps[index - 1].start : start,
      end: joinsAfter ? gaps[index].end : start + footprint(size),
    });
  }

  /**
   * A view, which goes stale when the memory grows.
   *
   * @param {Block} block
   */
  bytes({ start, size }) {
    return this.#bytes.subarray(start, start + size);
  }

  /**
   * A view as a typed array of this `type`, which also goes stale when the memory grows.
   *
   * @param {Block} block
   * @param {any} type
   */
  view({ start, size }, type) {
    return new type(this.#bytes.buffer, start, size / type.BYTES_PER_ELEMENT);
  }
}

/**
 * @param {WebAssembly.Memory} memory
 * @param {number} start Where the module's own data and stack end.
 */
export function openHeap(memory, start) {
  return new Heap(memory, start);
}

// Inflates gzip files. A browser does that on the thread that asks, which a start needs for Python itself.

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

/**
 * Inflate into one array. That takes a third less time than to have a `Response` gather the pieces.
 * A worker gets this function as text, so it may use nothing else of this module.
 *
 * @param {Bytes} packed A gzip file, whose last four bytes give the inflated size.
 */
export async function gunzip(packed) {
  const PIECE_BYTES = 2 ** 16;
  const bytes = new Uint8Array(new DataView(packed.buffer).getUint32(packed.length - 4, true));
  const input = new ReadableStream({
    start(stream) {
      for (let at = 0; at < packed.length; at += PIECE_BYTES)
        stream.enqueue(packed.subarray(at, at + PIECE_BYTES));
      stream.close();
    },
  });
  const reader = input.pipeThrough(new DecompressionStream("gzip")).getReader();
  for (let count = 0; ; ) {
    const piece = (await reader.read()).value;
    if (!piece) return bytes;
    bytes.set(piece, count);
    count += piece.length;
  }
}

/** A worker's script. It answers each file on the port that came with it, with null if the file is damaged. */
const SCRIPT = `onmessage = async ({ data, ports: [port] }) => {
  const bytes = await (${gunzip})(data).catch(() => null);
  port.postMessage(bytes, bytes ? [bytes.buffer] : []);
}`;

/** Inflates in a worker. Where a page's policy forbids that, or the worker fails, this thread does it. */
export class Inflater {
  #url = URL.createObjectURL(new Blob([SCRIPT], { type: "text/javascript" }));
  /** @type {Worker | undefined} */
  #worker;
  /** @type {Promise<null>} */
  #failure = new Promise((resolve) => {
    this.#worker = new Worker(this.#url, { name: "litewebnn inflater" });
    this.#worker.onerror = (event) => resolve(event.preventDefault());
  }).then(
    () => null,
    () => null,
  );

  /** @type {(packed: Bytes) => Promise<Bytes>} */
  gunzip = async (packed) => {
    const { port1, port2 } = new MessageChannel();
    const answer = new Promise((resolve) => (port1.onmessage = ({ data }) => resolve(data)));
    this.#worker?.postMessage(packed, [port2]);
    const bytes = await Promise.race([answer, this.#failure]);
    port1.close();
    return bytes ?? gunzip(packed);
  };

  /** In a worker it lasts as long as that does: Chromium can't terminate a worker while one of its own is ending. */
  close() {
    if (globalThis.document) this.#worker?.terminate();
    URL.revokeObjectURL(this.#url);
  }
}

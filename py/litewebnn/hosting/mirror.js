// Sends each change to Python's files to `mirror.py`, and what it stores to `store.py`.

const PIECE_BYTES = 1 << 26;
/** A request takes milliseconds. So beyond this many writes in a second, the rest wait for the next, or a close. */
const WRITES_A_SECOND = 50;

/** @type {(action: string, details: Record<string, any>) => URL} */
const urlOf = (action, details) => new URL(`${action}?${new URLSearchParams(details)}`, import.meta.url);

/**
 * @param {string} action
 * @param {string} name
 * @param {Blob} [body]
 */
async function askStore(action, name, body) {
  const response = await fetch(urlOf(action, { name }), { method: "POST", body });
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? undefined : new Uint8Array(await response.arrayBuffer());
}

/** @type {import("../../../webnn_bridge/storage.js").Store} */
export const store = {
  get: (name) => askStore("get", name),
  put: (name, bytes) => askStore("put", name, new Blob([bytes])),
};

/**
 * Start to mirror. Requests are synchronous: a file is on disk when its `close` returns, though Python never yields.
 *
 * @param {import("pyodide").PyodideAPI} python
 * @param {string[]} skipped Folders whose files are not the script's work.
 * @returns {() => void} Sends the writes that wait.
 */
export function mirror(python, skipped) {
  const FS = /** @type {any} */ (python.FS);
  const home = `${FS.cwd()}/`;
  /** Emscripten's nodes of the files that the disk has, but for the ranges that wait. */
  const sent = new WeakSet();
  /** The nodes of files that are being written from nothing, and of files that the disk holds as drafts. */
  const [emptied, drafts] = [new WeakSet(), new WeakSet()];
  /** @type {Map<any, [number, number]>} */
  const waiting = new Map();
  let [second, writes] = [0, 0];

  /**
   * @param {string} action
   * @param {Record<string, any>} details
   * @param {Blob} [body]
   */
  function ask(action, details, body) {
    const request = new XMLHttpRequest();
    try {
      request.open("POST", urlOf(action, details), false);
      request.send(body);
    } catch {} // its status is then 0. Any other error than the file system's own would kill Python
    if (![200, 204].includes(request.status)) throw new FS.ErrnoError(python.ERRNO_CODES.EIO);
    return request.responseText;
  }

  /**
   * A file's path, from the working folder if it is in there. One that is deleted or skipped has none.
   *
   * @param {any} node
   * @returns {string | undefined}
   */
  function nameOf(node) {
    if (!FS.isFile(node.mode) || node.parent.contents?.[node.name] !== node) return;
    const path = FS.getPath(node);
    if (path.includes("/__pycache__/") || skipped.some((folder) => path.startsWith(`${folder}/`))) return;
    return path.startsWith(home) ? path.slice(home.length) : path;
  }

  /** @type {(node: any, start: number, end: number) => void} */
  function touch(node, start, end) {
    const [first, last] = waiting.get(node) ?? [start, end];
    if (nameOf(node)) waiting.set(node, [Math.min(first, start), Math.max(last, end)]);
  }

  /** @type {(node: any, name: string, range: [number, number]) => void} */
  function send(node, name, range) {
    const [size, isNew] = [node.usedBytes, !sent.delete(node)]; // after a failure, all of it is sent again
    let [start, end] = isNew ? [0, size] : range.map((place) => Math.min(place, size));
    do {
      const piece = node.contents.subarray(start, Math.min(start + PIECE_BYTES, end));
      const anew = isNew && !start ? "yes" : "";
      if (ask("write", { name, start, size, anew }, new Blob([piece]))) drafts.add(node);
      start += PIECE_BYTES;
    } while (start < end);
    sent.add(node);
    if (isNew && !emptied.delete(node)) finish(node); // it was mounted or moved here, so it is whole
  }

  function flush() {
    for (const [node, range] of waiting) {
      waiting.delete(node);
      const name = nameOf(node);
      if (name) send(node, name, range);
    }
  }

  /** @param {any} node */
  function finish(node) {
    const name = nameOf(node);
    if (drafts.delete(node) && name && sent.has(node)) ask("finish", { name });
  }

  /** @type {(node: any) => any[]} */
  const filesIn = (node) => (FS.isDir(node.mode) ? Object.values(node.contents).flatMap(filesIn) : [node]);
  const nodeAt = (/** @type {string} */ path) => FS.lookupPath(path).node;

  /** @type {(method: string, around: (call: () => any, ...args: any[]) => any) => void} */
  function wrap(method, around) {
    const original = FS[method];
    FS[method] = (/** @type {any[]} */ ...args) => around(() => original(...args), ...args);
  }

  /** @type {(method: string, then: (result: any, ...args: any[]) => void) => void} */
  const after = (method, then) =>
    wrap(method, (call, ...args) => {
      const result = call();
      then(result, ...args);
      return result;
    });

  after("mknod", (node) => {
    emptied.add(node);
    touch(node, 0, 0);
  });
  after("doTruncate", (_, _stream, node, size) => {
    if (!size) {
      sent.delete(node);
      emptied.add(node);
    }
    touch(node, size, size);
  });
  after("msync", (_, { node }, _bytes, start, length) => {
    touch(node, start, start + length);
    flush();
  });
  after("write", (count, stream, _bytes, _offset, _length, position) => {
    const start = position ?? stream.position - count;
    touch(stream.node, start, start + count);
    if (!waiting.size) return;
    if (performance.now() > second) {
      [second, writes] = [performance.now() + 1000, 0];
      setTimeout(flush, 1000);
    }
    if (++writes <= WRITES_A_SECOND) flush();
  });
  after("close", (_, { node, isWrite }) => {
    flush();
    if (isWrite) finish(node);
  });
  wrap("unlink", (call, path) => {
    const node = nodeAt(path);
    const name = nameOf(node);
    call();
    if (name && (sent.has(node) || emptied.has(node))) ask("remove", { name });
  });
  wrap("rename", (call, path) => {
    flush();
    const before = filesIn(nodeAt(path)).map((node) => [node, nameOf(node)]);
    call();
    for (const [node, name] of before) {
      const to = nameOf(node);
      if (to === name) continue;
      if (to && sent.has(node)) ask("move", { name, to });
      else if (sent.delete(node)) ask("remove", { name });
      else touch(node, 0, 0);
    }
    flush();
  });
  return flush;
}

// What a page's exports have in common, such as the kernels' engine. It lasts as long as any of them uses it.

/** @typedef {{ opening: Promise<any>, stop: AbortController, users: number }} Shared */

/** Each export has its own copy of this script, so the things are kept where all the copies find them. */
const KEY = Symbol.for("litewebnn.shared");
if (!(KEY in globalThis)) Reflect.set(globalThis, KEY, new Map());
/** @type {Map<string, Shared>} */
const things = Reflect.get(globalThis, KEY);

/**
 * Become a user of the thing of this name, until `release`.
 *
 * @template T
 * @param {string} name
 * @param {(unused: AbortSignal) => Promise<T>} open Called for the first user. Its signal fires as the last one leaves.
 * @param {AbortSignal} [signal] It ends this user's wait, and no other's.
 * @returns {{ opening: Promise<T>, release(): void }}
 */
export function share(name, open, signal) {
  const stop = new AbortController();
  const shared = things.get(name) ?? { opening: open(stop.signal), stop, users: 0 };
  things.set(name, shared);
  shared.users++;
  let isReleased = false;
  return {
    opening: signal ? unlessAborted(shared.opening, signal) : shared.opening,
    release() {
      if (isReleased) return;
      isReleased = true;
      if (--shared.users) return;
      things.delete(name);
      shared.stop.abort();
    },
  };
}

/** @type {<T>(promise: Promise<T>, signal: AbortSignal) => Promise<T>} */
function unlessAborted(promise, signal) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

// Pyodide never ends an `await` whose promise rejects with something that it doesn't take for an error. That is any
// string or plain object, and even Chromium's `QuotaExceededError`, which has no stack. A call's promise is a future
// before Python sees it, so only JavaScript can convert the reason.

/**
 * A view of an object whose methods' promises reject only with errors.
 *
 * @param {any} object
 */
export function guarded(object) {
  return new Proxy(object, {
    get(_, name) {
      const member = object[name];
      if (typeof member !== "function") return member;
      return (/** @type {unknown[]} */ ...args) => {
        const result = member.apply(object, args);
        return result instanceof Promise ? result.catch(throwAsError) : result;
      };
    },
  });
}

/** @param {any} reason */
function throwAsError(reason) {
  if (reason instanceof Error && "stack" in reason) throw reason;
  const error = new Error("a promise was rejected with no reason");
  try {
    if (reason !== undefined && reason !== null) error.message = String(reason.message ?? reason);
    error.name = String(reason?.name ?? "Error");
  } catch {} // an object may refuse to be read, or to become a string
  throw error;
}

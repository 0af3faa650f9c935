// Makes a page cross-origin isolated, which threads need, on a host that can't set headers.
// A page loads this as a classic script. That registers the same file as a service worker, which adds them.

if (globalThis.document)
  isolatePage().catch((error) => crossOriginIsolated || console.warn(`litewebnn has one thread: ${error}`));
else serveHeaders(self);

/** A page gets its headers only as it loads, so the first visit takes one reload. */
async function isolatePage() {
  const { src } = /** @type {HTMLScriptElement} */ (document.currentScript);
  const scope = new URL(".", src).href;
  const [visit] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  // The mark alone can be stale: what an isolated page removes, Chromium may still show to one that isn't.
  const wasTried = sessionStorage.getItem(src) && visit?.type !== "navigate";
  sessionStorage.removeItem(src);
  if (crossOriginIsolated || self !== top) return;
  if (!navigator.serviceWorker) throw new Error("the page can't have a service worker");
  if (wasTried || navigator.serviceWorker.controller?.scriptURL === src)
    throw new Error("the service worker didn't isolate the page");
  if (!location.href.startsWith(scope)) throw new Error(`${src} isolates only the pages in ${scope}`);

  let isInUse = false;
  for (const act of ["pointerdown", "keydown", "click", "input", "change", "dragenter", "drop"])
    addEventListener(act, () => (isInUse = true), true);

  const present = await navigator.serviceWorker.getRegistration(scope);
  const script = (present?.installing ?? present?.waiting ?? present?.active)?.scriptURL ?? src;
  if (present?.scope === scope && script.split("?")[0] !== src.split("?")[0])
    throw new Error(`${scope} has a service worker of its own`);
  await navigator.serviceWorker.register(src);
  await navigator.serviceWorker.ready;
  if (isInUse) return; // what the visitor has done matters more, and their next page is isolated
  sessionStorage.setItem(src, "reloaded");
  location.reload();
}

/** @param {any} worker The service worker's global scope. */
function serveHeaders(worker) {
  const ownName = String(location.pathname.split("/").pop());
  const notebooks = new URL("jupyter/", location.href).href;
  // The browsers of iOS are all WebKit, which has no `credentialless`, and go by other names than these.
  const embedding = /(Chrome|Firefox)\//.test(navigator.userAgent) ? "credentialless" : "require-corp";

  /** @param {Response} response */
  function isolated(response) {
    if (!response.ok) return response;
    const headers = new Headers(response.headers);
    headers.set("Cross-Origin-Opener-Policy", "same-origin");
    headers.set("Cross-Origin-Embedder-Policy", embedding);
    return new Response(response.body, { status: response.status, headers });
  }

  /**
   * Isolation takes some things from a page, so only those that load this script get it.
   *
   * @param {Response} response
   */
  async function isolatedIfAsked(response) {
    const isPage = response.headers.get("Content-Type")?.includes("html");
    return isPage && (await response.clone().text()).includes(ownName) ? isolated(response) : response;
  }

  /**
   * JupyterLite takes whichever service worker serves it for its own. With none it registers that,
   * which from then on comes before this one in its folder.
   *
   * @param {string} url
   */
  async function giveWay(url) {
    await worker.registration.unregister();
    return Response.redirect(url, 307);
  }

  worker.oninstall = () => worker.skipWaiting();
  worker.onfetch = (/** @type {any} */ event) => {
    const { request } = event;
    if (request.destination === "worker") event.respondWith(fetch(request).then(isolated));
    if (request.mode !== "navigate" || request.method !== "GET") return;
    event.respondWith(
      request.url.startsWith(notebooks) ? giveWay(request.url) : fetch(request).then(isolatedIfAsked),
    );
  };
}

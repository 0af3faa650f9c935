// The types of `python.js`. Those of Pyodide itself are in the npm package `pyodide`.

import type { Options } from "./client.js";

/** Start Python on this thread. `files` are fetched meanwhile, and put in its working folder. */
export function startPython<Pyodide = any>(options?: Options): Promise<Pyodide>;

/** For `worker.js`, which the page tells where the runtime's files are. */
export function startFrom(runtime: object, files: NonNullable<Options["files"]>): Promise<any>;

/** The bytes at a URL. It rejects unless the server has them. */
export function download(url: string | URL): Promise<Uint8Array<ArrayBuffer>>;

/** The text at a URL. It rejects unless that is UTF-8. */
export function downloadText(url: string | URL): Promise<string>;

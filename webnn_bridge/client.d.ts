// The types of `client.js`.

export type TypedArray =
  | Float32Array
  | Float64Array
  | Int8Array
  | Uint8Array
  | Uint8ClampedArray
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | BigInt64Array
  | BigUint64Array;

/** A NumPy array of rank 2 or more. A vector is a bare typed array. */
export interface Tensor<Data extends TypedArray = TypedArray> {
  data: Data;
  shape: number[];
}

/** With its SHA-256 in hex, a file is checked, and is kept for the next visit whatever its server says. */
export type Source = string | URL | { url: string | URL; sha256: string; size?: number };

/** By name, or in a list. There each is named by the last part of its URL, so those must differ. */
export type Files = Source[] | Record<string, Source>;

export interface Options {
  /** They are fetched while Python starts, and put in its working folder. */
  files?: Files;
}

/** In bytes, over all that the worker has begun to download. */
export interface Progress {
  loaded: number;
  total: number;
}

export type Listener<Detail> = (event: CustomEvent<Detail>) => void;

/** A Python script in a worker. It fires "progress", and the events that the script sends by `lw.page.send`. */
export class PythonWorker extends EventTarget {
  /** Start one, and wait until it is `ready`. */
  static start(script: string | URL, options?: Options): Promise<PythonWorker>;
  /** The script may `await` at the top level. `lw.fetch` takes relative URLs from its folder. */
  constructor(script: string | URL, options?: Options);
  /** Settles when the script has run. Calls need not wait for it. */
  readonly ready: Promise<void>;
  /**
   * Call one of the script's functions, which may be `async`. A Python error rejects with its traceback.
   *
   * Numbers, strings, typed arrays, tensors and frames cross, in arrays and objects. A video, a canvas or a loaded image
   * arrives as a `VideoFrame` of what it shows. Python's copy of a frame is closed when the call ends.
   */
  call<Result = any>(name: string, ...args: unknown[]): Promise<Result>;
  /** Stop the worker. Calls that are under way fail. */
  close(): void;
  addEventListener(type: "progress", listener: Listener<Progress>, options?: AddEventListenerOptions): void;
  addEventListener<Detail = any>(
    type: string,
    listener: Listener<Detail>,
    options?: AddEventListenerOptions,
  ): void;
  addEventListener(...args: Parameters<EventTarget["addEventListener"]>): void;
  removeEventListener<Detail>(type: string, listener: Listener<Detail>): void;
  removeEventListener(...args: Parameters<EventTarget["removeEventListener"]>): void;
}

declare global {
  /** The worker of `<script type="module" src="…/client.js" data-python="app.py">`. */
  var python: PythonWorker;
}

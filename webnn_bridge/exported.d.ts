// The types that all exports share. Each one's `model.d.ts` adds its own inputs and outputs.

export type Data =
  | Float32Array
  | Float16Array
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

export interface Tensor<T extends Data = Data> {
  data: T;
  shape: number[];
}

/** Bare data has the stored shape. */
export type Input<T extends Data = Data> = (T extends Uint8Array ? T | Uint8ClampedArray : T) | Tensor<T>;

export type Picture = Exclude<CanvasImageSource, SVGImageElement> | ImageData;

/** Grey, RGB or RGBA bytes, row by row. */
export interface Pixels {
  data: Uint8Array | Uint8ClampedArray;
  width: number;
  height: number;
}

export interface TensorInfo {
  name: string;
  /** NumPy's name. A bool is a `Uint8Array` of ones and zeros. */
  dataType: string;
  shape: number[];
  /** `shape`, with -1 for each dimension that may vary. */
  shapeSignature: number[];
  quantization?: { scale: number; zeroPoint: number };
  normalization?: { mean: number[]; std: number[] };
  labels?: string[];
}

export interface Signature<
  InOrder = (Input | Picture)[],
  ByName = Record<string, Input | Picture>,
  Outputs = Record<string, Tensor>,
> {
  readonly inputs: TensorInfo[];
  readonly outputs: TensorInfo[];
  /** Run on inputs in the model's order, or by name. They are copied at once. */
  run(inputs: InOrder | ByName): Promise<Outputs & Record<string, Tensor>>;
}

export interface Exported<Signatures = Record<string, Signature>> {
  /** They share the weights and the state. */
  readonly signatures: Signatures;
  /** What runs the model now. With "webnn" or "webgpu", the kernels may do a part, such as a detector's last step. */
  readonly backend: "webnn" | "webgpu" | "wasm" | "python";
  /** Why it has passed over a backend before this one, or null. */
  readonly reason: string | null;
  /** That reason if the backend is "python", or else null. */
  readonly pythonReason: string | null;
  /** How many the kernels may work on. More than one takes a page that is cross-origin isolated. */
  readonly threads: number;
  /** Put the model's variables back as they were before any run. */
  reset(): Promise<void>;
  /** Free the model, once the runs that it has accepted have ended. */
  close(): Promise<void>;
  /** Free the model at once. Runs that are under way fail, even one whose loop would never end. */
  abort(): void;
}

export type Backend = "webnn" | "webgpu" | "wasm";

export interface Options {
  /** One of the three rejects rather than fall back. A list is tried in order. "auto" moves a large model to "webgpu" only once that has proved faster on this device. */
  backend?: "auto" | Backend | Backend[];
  device?: "cpu" | "gpu" | "npu";
  /** By default the cores, up to 8. */
  threads?: number;
  /** Whether to run in a worker, so that the page's own thread stays free. */
  worker?: boolean;
  /** Told of the bytes of the model's files as they arrive. */
  onProgress?(progress: { loaded: number; total: number }): void;
  /** Stops the loading. */
  signal?: AbortSignal;
}

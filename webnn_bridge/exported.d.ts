// The types of an exported model's `model.js`.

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

export interface Tensor {
  data: Data;
  shape: number[];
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

export interface Model {
  readonly inputs: TensorInfo[];
  readonly outputs: TensorInfo[];
  /** Why Python is running the model, or null while WebNN does with no Python. */
  readonly pythonReason: string | null;
  /** Run on inputs in the model's order, or by name. They are copied at once. Bare data has the stored shape. */
  run(inputs: (Data | Tensor)[] | Record<string, Data | Tensor>): Promise<Record<string, Tensor>>;
  /** Put the model's variables back as they were before any run. */
  reset(): Promise<void>;
  /** Free the model, once the runs that it has accepted have ended. */
  close(): Promise<void>;
  /** Free the model at once. Runs that are under way fail, even one whose loop would never end. */
  abort(): void;
}

export function load(options?: { device?: "cpu" | "gpu" | "npu" }): Promise<Model>;

// What Python writes into an export, and what runs it. A file is known by its place in the list in `model.js`.

import type { Plan } from "../engines/engine.js";
import type { Backend, Data, Exported, Options, Tensor, TensorInfo } from "../exported.js";

export interface File {
  /** For a file that a bundler has embedded, a function that gives its bytes. */
  url: URL | string | (() => Promise<Uint8Array<ArrayBuffer>>);
  size: number;
  sha256: string;
}

/** What `export/package.py` writes in `model.js` beside the manifests. */
export interface Package {
  /** That of `model.js`, and a hash of its text. */
  url: string;
  stamp: string;
  files: File[];
  /** The file that has the script of a worker. */
  workerFile: number;
  /** Imports `embedded.js`, which imports each file as bytes. */
  embedded(nothing: ""): Promise<{ files: (() => Promise<{ default: Uint8Array<ArrayBuffer> }>)[] }>;
  /** If the export has Python. */
  client?(): Promise<typeof import("../client.js")>;
}

export type Loader = "load" | "loadTask";
export type Opener = (manifest: any, files: File[], options: Options, client?: any) => Promise<any>;

/** An input or an output. If it takes a picture, the `entry` makes it of RGBA pixels. */
export type Port = TensorInfo & { picture?: { shape: number[]; entry?: number } };

/** `export/writer.py` puts it in `model.js`. */
export interface Manifest {
  entries: { name: string | null; inputs: Port[]; outputs: Port[] }[];
  /** A route is absent for its `reason`, or else says why it `lacks` any entry. */
  routes: Record<
    string,
    {
      reason?: string;
      backend: Backend;
      lacks: (string | null)[];
      engines: string[];
      plan: number;
      files: number[];
    }
  >;
  /** What to try, for each backend that the page names, and for "auto" on each device. See `export/orders.py`. */
  orders: { named: Record<string, Attempt[]>; auto: Record<string, Attempt[]> };
  /** The file of each build of the kernels. Exports share an engine if they have the same `version` of it. */
  kernels: { version: string; builds: Record<string, number> };
  python: { file: number } | null;
}

/** `tasks/exporting.py` puts it in `model.js`. */
export interface TaskManifest {
  kind: string;
  spec: Record<string, unknown>;
  /** The settings of the script that reads what a call is given. */
  reader: object;
  /** The options of a call that go to that script. */
  reader_options: string[];
  /** What a call gives for a list, if it takes one. `tasks/pipeline.py` explains it. */
  lists: "listed" | "stacked" | null;
  /** For a task of text: how many texts of each padded length make a batch. */
  batch_sizes: Record<number, number>;
  /** The models that the pipelines run. */
  models: Manifest[];
  /** It has a signature for each pipeline. */
  graphs: Manifest;
  /** `tasks/pipeline.py` explains them. */
  pipelines: Record<string, { inputs: string[]; options: CallOption[]; state_count: number; form: Form }>;
}

/** `tasks/options.py` explains it. */
export interface CallOption {
  name: string;
  data_type: "float32" | "int32";
  least: number;
  most: number;
  wanted: string;
  default: number;
  none: number;
  labels: string[];
}

/** `tasks/forms.py` explains it. */
export type Form = [tag: string, first: any, second?: any];

export interface Attempt {
  route: string;
  /** In the place of a route: why one is passed over. */
  reason?: string;
  /** The layout that WebNN must prefer. */
  layout?: string;
  /** A route to move to if it proves faster, and the name by which that verdict is remembered. */
  trial?: { route: string; name: string };
}

/** A tensor in one of the files. With no source, it is zeros. */
export type Stored = MLOperandDescriptor & { source?: number; as?: string };
export type Planned = Plan<any> & { engine: Backend };

/** `export/routes.py` writes it. */
export interface Route {
  /** The numbers are places among the ends of the schedule. `reads` and `writes` pair them with variables. */
  entries: ({
    schedule: number;
    inputs: number[];
    outputs: number[];
    reads: [number, number][];
    writes: [number, number][];
  } | null)[];
  /** Each has the plans and the constants that its numbers stand for. */
  schedules: { schedule: Schedule; plans: number[]; constants: Stored[] }[];
  plans: (Planned & { weights: number[] })[];
  /** Whether each schedule but the first is loaded only when it first runs. */
  is_lazy: boolean;
  /** The first value of each. */
  variables: (Stored | null)[];
  /** The weights that need no preparation. */
  weights: (Stored | null)[];
  preparations: (Planned & { constants: Stored[]; takes: Stored[]; gives: number[] })[];
  /** The file, the start and the end of each. */
  sources: Record<number, [number, number, number]>;
  /** The file -1, in base64: the sources that are too small to be worth a request. */
  inlined: string;
}

/** `runtime/schedule.py` explains it. */
export interface Schedule {
  constants: [number, number][];
  steps: (PlanStep | LoopStep)[];
  outputs: number[];
  kept: number[];
  copies: number[];
  is_one_plan: boolean;
}
export type PlanStep = {
  inputs: number[];
  outputs: number[];
  plan: number;
  kept: number[];
  donated: number[];
};
export type LoopStep = {
  inputs: number[];
  outputs: number[];
  body: Schedule;
  holds: [number, number, number][];
};

/** A checked copy of an input. */
export type Given = Tensor & { isPixels?: boolean };

/** A plan that is all of a model, and the place among the model's inputs of each of its own. */
export type Callee = { engine: unknown; number: number; inputs: number[] };

/** What runs a model's entries: a route, or Python. */
export interface Executor {
  backend: Exported["backend"];
  threads: number;
  /** For each entry, why it can't be run here. */
  lacks: (string | null)[];
  run(entry: number, inputs: Given[]): Promise<Tensor[]>;
  asCallee?(): Callee | undefined;
  reset(): unknown;
  close(): void;
  /** The variables that runs have written. Python has neither of these two. */
  readState?(): Promise<Map<number, Data>>;
  writeState?(state: Map<number, Data>): void;
}

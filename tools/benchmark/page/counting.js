// Counts what a page asks of WebGPU.

const MAKING = ["createBuffer", "createBindGroup", "createComputePipeline", "createComputePipelineAsync"];

/** @type {{ dispatches: number, made: number, pipelines: Set<unknown> }} */
let seen;
/** @type {(() => void)[]} */
const undoing = [];

/** @type {(owner: any, method: string, note: (first: unknown) => unknown) => void} */
function watch({ prototype }, method, note) {
  const real = prototype[method];
  prototype[method] = function (/** @type {unknown[]} */ ...args) {
    note(args[0]);
    return real.apply(this, args);
  };
  undoing.push(() => Object.assign(prototype, { [method]: real }));
}

export function startCounting() {
  seen = { dispatches: 0, made: 0, pipelines: new Set() };
  watch(GPUComputePassEncoder, "dispatchWorkgroups", () => seen.dispatches++);
  watch(GPUComputePassEncoder, "setPipeline", (pipeline) => seen.pipelines.add(pipeline));
  for (const method of MAKING) watch(GPUDevice, method, () => seen.made++);
}

export function stopCounting() {
  for (const undo of undoing.splice(0)) undo();
  return [seen.dispatches, seen.made, seen.pipelines.size];
}

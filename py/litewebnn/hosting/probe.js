// The page's side of `probe.py`.

/**
 * The limits of a context that has got a sum right.
 *
 * @param {string} deviceType
 */
async function tried(deviceType) {
  const context = await navigator.ml.createContext({ deviceType, accelerated: deviceType !== "cpu" });
  try {
    const descriptor = { dataType: "float32", shape: [1] };
    const builder = /** @type {any} */ (new MLGraphBuilder(context));
    const operand = builder.input("x", descriptor);
    const graph = await builder.build({ y: builder.add(operand, operand) });
    const x = await context.createTensor({ ...descriptor, writable: true });
    const y = await context.createTensor({ ...descriptor, readable: true });
    context.writeTensor(x, new Float32Array([21]));
    context.dispatch(graph, { x }, { y });
    const [sum] = new Float32Array(await context.readTensor(y));
    if (sum !== 42) throw new Error(`21 + 21 came out as ${sum}`);
    return context.opSupportLimits();
  } finally {
    context.destroy();
  }
}

/** The facts of the device that the engine opens. */
async function adapter() {
  const engine = await (await import(new URL("engines/webgpu.js", import.meta.url).href)).openEngine();
  try {
    return JSON.parse(engine.facts());
  } finally {
    engine.close();
  }
}

/**
 * `webnn` is "works", "refuses" or "missing". Each of `devices` is its limits, or why it was refused.
 * `webgpu` is its facts, or why there is none.
 */
export async function probe() {
  /** @type {Record<string, object | string>} */
  const devices = {};
  for (const kind of navigator.ml ? ["cpu", "gpu", "npu"] : [])
    devices[kind] = await tried(kind).catch(String);
  const works = Object.values(devices).some((found) => typeof found === "object");
  const webnn = works ? "works" : navigator.ml ? "refuses" : "missing";
  const webgpu = await adapter().catch((error) => error.message);
  return { webnn, devices, webgpu, jspi: "Suspending" in WebAssembly, isolated: crossOriginIsolated };
}

// Finds WebGPU's adapter. A page that only asks what it is need not fetch the engine.

const SOFTWARE = /swiftshader|llvmpipe|lavapipe|\bwarp\b|software|basic render/i;

/** @typedef {{ adapter: GPUAdapter, name: string, isSoftware: boolean }} Found */

/** @returns {Promise<Found>} */
export async function findAdapter() {
  if (!globalThis.navigator?.gpu) throw new Error("this browser has no WebGPU (navigator.gpu is missing)");
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("this browser gives no WebGPU adapter");
  const { vendor, architecture, description, isFallbackAdapter } = adapter.info;
  const name = [vendor, architecture, description].filter(Boolean).join(" ") || "an unnamed adapter";
  return { adapter, name, isSoftware: Boolean(isFallbackAdapter) || SOFTWARE.test(name) };
}

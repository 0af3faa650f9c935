// What a TypeScript user writes. `tsc` checks it.

import { type Progress, PythonWorker, type Tensor } from "../webnn_bridge/client.js";

interface Settings {
  threshold: number;
  weights: Tensor<Float32Array>;
}

export async function use(video: HTMLVideoElement, settings: Settings) {
  const worker = await PythonWorker.start("app.py", { files: ["model.tflite"] });
  const listener = ({ detail }: CustomEvent<Progress>) => detail.loaded / detail.total;
  worker.addEventListener("progress", listener, { once: true });
  worker.removeEventListener("progress", listener);
  const frame = await worker.call<VideoFrame>("work", video, settings, new ArrayBuffer(4));
  // @ts-expect-error The result has the type that was asked for.
  frame.toFixed();
  return frame.displayWidth;
}

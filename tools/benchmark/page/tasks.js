// Runs a whole task on pictures, through an export or through MediaPipe Tasks.

import { timesOf } from "./timing.js";

/**
 * @typedef {object} Job What `tasks.py` asks for.
 * @property {string[]} frames Their URLs. Several are a video, which is played forward and backward.
 * @property {string} [peer] MediaPipe's class. Without one, the export runs.
 * @property {object} settings For loading.
 * @property {object} [options] For each call of the export.
 *
 * @typedef {{ run(frame: ImageBitmap, ms: number): any, plain(answer: any, frame: ImageBitmap): any, close(): unknown }} Contender
 */

const MS_PER_FRAME = 1000 / 30;
const fromPage = (/** @type {string} */ url) => new URL(url, location.href).href;

/** @type {(folder: string, job: Job) => Promise<Contender>} */
async function openExport(folder, { frames, settings, options }) {
  const task = await (await import(fromPage(`${folder}/model.js`))).loadTask(settings);
  if (task.backend !== "wasm") throw new Error(`the export ran on ${task.backend}`);
  const tracker = frames.length > 1 && task.tracker();
  return {
    run: (frame, ms) =>
      tracker ? tracker.run(frame, { ...options, time: ms / 1000 }) : task.run(frame, options),
    plain: ({ found, mask }) => ({ found, mask: mask?.data.toBase64() }),
    close: task.close,
  };
}

/** @type {(folder: string, job: Job) => Promise<Contender>} */
async function openPeer(folder, { frames, peer, settings }) {
  const [model, vision] = await Promise.all([
    fetch(`${folder}/model`),
    import(fromPage("mediapipe/vision_bundle.mjs")),
  ]);
  const task = await vision[String(peer)].createFromOptions(
    await vision.FilesetResolver.forVisionTasks("mediapipe/wasm"),
    {
      baseOptions: { modelAssetBuffer: model.body?.getReader() }, // it arrives while the runtime does
      runningMode: frames.length > 1 ? "VIDEO" : "IMAGE",
      ...settings,
    },
  );
  const verb = ["detect", "segment", "classify", "recognize"].find((name) => name in task);
  return {
    run(frame, ms) {
      const answer = frames.length > 1 ? task[`${verb}ForVideo`](frame, ms) : task[String(verb)](frame);
      const mask = answer.categoryMask?.getAsUint8Array();
      answer.close?.();
      return { ...answer, mask };
    },
    plain: inOurForm,
    close: () => task.close(),
  };
}

/** @type {Contender["plain"]} */
function inOurForm({ detections, classifications, faceLandmarks, landmarks, mask }, { width, height }) {
  const named = (/** @type {any} */ { categoryName, score }) => ({ label: categoryName, score });
  const boxed = (/** @type {any} */ { categories, boundingBox: box }) => ({
    ...named(categories[0]),
    box: [box.originX, box.originY, box.originX + box.width, box.originY + box.height],
  });
  const figure = (/** @type {any[]} */ points) => ({
    points: points.map(({ x, y }) => [x * width, y * height]),
  });
  const found =
    detections?.map(boxed) ??
    classifications?.[0].categories.map(named) ??
    (faceLandmarks ?? landmarks)?.map(figure);
  return { found, mask: mask?.toBase64() };
}

/** @type {(urls: string[]) => Promise<ImageBitmap[]>} */
export const bitmaps = (urls) =>
  Promise.all(urls.map(async (url) => createImageBitmap(await (await fetch(url)).blob())));

/** @type {Map<string, { next(): Promise<unknown>, close(): unknown }>} */
const prepared = new Map();

/**
 * Load a contender, and give the milliseconds to its first answer, with that answer.
 *
 * @type {(name: string, folder: string, job: Job) => Promise<{ ms: number, answer: unknown }>}
 */
export async function prepare(name, folder, job) {
  const frames = await bitmaps(job.frames);
  const film = [...frames, ...frames.slice(1, -1).reverse()];
  const started = performance.now();
  const { run, plain, close } = await (job.peer ? openPeer : openExport)(folder, job);
  let count = 0;
  const next = async () => run(film[count % film.length], MS_PER_FRAME * ++count);
  const answer = await next();
  const ms = performance.now() - started;
  prepared.set(name, { next, close });
  return { ms, answer: plain(answer, frames[0]) };
}

/** @type {(name: string, ms: number) => Promise<number[]>} */
export const measure = (name, ms) => timesOf(Object(prepared.get(name)).next, ms);

export async function closeAll() {
  for (const { close } of prepared.values()) await close();
  prepared.clear();
}

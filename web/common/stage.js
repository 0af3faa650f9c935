// The picture that a demo works on: its sample, the visitor's photo, or the camera's latest frame.

import { Camera } from "./camera.js";
import { answerFirst } from "./first_answer.js";
import { element, giveUp, onFiles, python, refresher, showTiming, watched } from "./shell.js";

/**
 * Marks over the picture, or a frame in its place. Marks that depend on the picture's size on the screen come from a
 * function, which is called once the picture is there.
 *
 * @typedef {{ marks?: Node[] | (() => Node[]), frame?: VideoFrame | ImageBitmap }} Drawing
 */

const LONGEST_SIDE = 960;

/**
 * @param {string} sample Its URL.
 * @param {(picture: OffscreenCanvas, time?: number) => Promise<Drawing & { timing: import("./shell.js").Timing } | undefined>} work
 *   A frame of the camera comes with its time, in seconds.
 * @param {(task: import("./first_answer.js").Task, picture: OffscreenCanvas) => Promise<Drawing>} [first]
 *   The same from the demo's export, while Python starts.
 * @returns A function that does the work again.
 */
export async function stage(sample, work, first) {
  const [picture, canvas] = [new OffscreenCanvas(1, 1), element("photo")];
  const camera = new Camera(() => refresh());
  const { video } = camera;
  const image = Object.assign(new Image(), { src: sample });
  /** @type {HTMLImageElement | ImageBitmap | void} */
  let photo = await watched(image.decode()).then(
    () => image,
    () => giveUp("The sample picture didn't arrive. One of your own will do."),
  );
  let { textContent: caption } = element("caption");

  /** @type {(target: any, source: any, width: number, height: number) => void} */
  function draw(target, source, width, height) {
    const scale = Math.min(1, LONGEST_SIDE / Math.max(width, height));
    Object.assign(target, { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
    const context = target.getContext("2d", { alpha: false });
    context.imageSmoothingQuality = "high";
    context.fillStyle = "white"; // it shows where the picture is transparent
    context.fillRect(0, 0, target.width, target.height);
    context.drawImage(source, 0, 0, target.width, target.height);
  }

  /** @type {(text: string, result?: Drawing) => void} */
  function show(text, { marks = [], frame } = {}) {
    draw(canvas, frame ?? picture, picture.width, picture.height);
    frame?.close();
    element("marks").setAttribute("viewBox", `0 0 ${picture.width} ${picture.height}`);
    element("marks").replaceChildren(...(Array.isArray(marks) ? marks : marks()));
    element("caption").textContent = text;
  }

  const refresh = refresher(async () => {
    await answerFirst(async (task) => {
      if (!first || photo !== image) return false;
      draw(picture, image, image.width, image.height);
      show(caption, await first(task, picture));
      return true;
    });
    const isLive = Boolean(video.srcObject && video.videoWidth);
    if (isLive) draw(picture, video, video.videoWidth, video.videoHeight);
    else if (photo) draw(picture, photo, photo.width, photo.height);
    else return element("caption").replaceChildren("No picture.");
    const shown = isLive ? "The camera, live." : caption;
    const result = await work(picture, isLive ? performance.now() / 1000 : undefined).catch((error) => {
      if (isLive) camera.stop();
      show(isLive ? "The camera's last picture. It is off." : shown);
      throw error;
    });
    show(shown, result);
    if (result) showTiming(result.timing);
    if (isLive) requestAnimationFrame(() => video.srcObject && refresh());
  });

  onFiles("file", async ([file]) => {
    photo = await python.call("open_photo", file, LONGEST_SIDE);
    caption = file.name;
    camera.stop();
    refresh();
  });

  if (photo) draw(canvas, photo, photo.width, photo.height);
  refresh();
  return refresh;
}

// The picture that a demo works on: its sample, the visitor's photo, or the camera's latest frame.

import { element, giveUp, onFiles, python, refresher, refuse, showTiming } from "./shell.js";

const LONGEST_SIDE = 960;

/** @type {Record<string, string>} By the name of the browser's error. */
const ADVICE = {
  NotAllowedError:
    "Allow it in this site's settings, by the address bar, and in the system's. Then try again.",
  NotFoundError: "Connect one, or choose a photo.",
  NotReadableError: "Close any other program that uses it, and try again.",
  TypeError: "A browser gives it only to a page that comes by HTTPS or from localhost.",
};

/**
 * @param {string} sample Its URL.
 * @param {(picture: OffscreenCanvas) => Promise<{ timing: import("./shell.js").Timing, marks?: Node[], frame?: VideoFrame } | undefined>} work
 *   Gives the marks to draw over the picture, or a frame to draw in its place.
 * @returns A function that does the work again.
 */
export async function stage(sample, work) {
  const [picture, canvas, video] = [
    new OffscreenCanvas(1, 1),
    element("photo"),
    document.createElement("video"),
  ];
  const first = Object.assign(new Image(), { src: sample });
  /** @type {HTMLImageElement | ImageBitmap | void} */
  let photo = await first.decode().then(
    () => first,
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

  const refresh = refresher(async () => {
    const isLive = Boolean(video.srcObject && video.videoWidth);
    if (isLive) draw(picture, video, video.videoWidth, video.videoHeight);
    else if (photo) draw(picture, photo, photo.width, photo.height);
    else return element("caption").replaceChildren("No picture.");
    const shown = isLive ? "The camera, live." : caption;
    const result = await work(picture);
    draw(canvas, result?.frame ?? picture, picture.width, picture.height);
    result?.frame?.close();
    element("marks").setAttribute("viewBox", `0 0 ${picture.width} ${picture.height}`);
    element("marks").replaceChildren(...(result?.marks ?? []));
    element("caption").textContent = shown;
    if (result) showTiming(result.timing);
    if (isLive) requestAnimationFrame(() => video.srcObject && refresh());
  });

  function stopCamera() {
    for (const track of /** @type {MediaStream | null} */ (video.srcObject)?.getTracks() ?? []) track.stop();
    video.srcObject = null;
    element("camera").textContent = "Use the camera";
  }

  element("camera").onclick = async () => {
    if (video.srcObject) {
      stopCamera();
      return refresh();
    }
    element("camera").disabled = true;
    try {
      const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 640, facingMode: "user" } });
      stream.getVideoTracks()[0].onended = () => {
        stopCamera();
        refuse("The camera has stopped: it was unplugged, or its permission was taken back.");
        refresh();
      };
      video.srcObject = stream;
      await Object.assign(video, { muted: true, playsInline: true }).play();
      element("camera").textContent = "Stop the camera";
      refresh();
    } catch (error) {
      stopCamera();
      const { name, message } = /** @type {Error} */ (error);
      refuse(`The camera didn't start. ${ADVICE[name] ?? `The browser says: ${message}`}`);
    }
    Object.assign(element("camera"), { disabled: false }).focus();
  };

  onFiles("file", async ([file]) => {
    photo = await python.call("open_photo", file, LONGEST_SIDE);
    caption = file.name;
    stopCamera();
    refresh();
  });

  if (photo) draw(canvas, photo, photo.width, photo.height);
  refresh();
  return refresh;
}

import { afterExport } from "../common/first_answer.js";
import { element, save, settings, startAfter } from "../common/shell.js";
import { stage } from "../common/stage.js";

const python = startAfter(
  afterExport,
  ["blur.py", "../common/runner.py"],
  ["../models/selfie_segmentation.tflite"],
);

element("save").onclick = () =>
  element("photo").toBlob((/** @type {Blob} */ png) => save(png, "blurred.png"));

/** @param {OffscreenCanvas} picture */
async function blur(picture) {
  const result = await python
    .call("blur", picture, element("strength").valueAsNumber, settings())
    .catch((error) => {
      element("save").disabled = true; // the stage now shows the picture as it came
      throw error;
    });
  element("save").disabled = false;
  return result;
}

/**
 * The export gives only the mask. Until Python's blur is ready, the person goes on a small copy that is stretched.
 *
 * @param {import("../common/first_answer.js").Task} task
 * @param {OffscreenCanvas} picture
 */
async function blurRoughly(task, picture) {
  const [{ mask }, { width, height }] = [await task.run(picture), picture];
  const small = await createImageBitmap(picture, {
    resizeWidth: 24,
    resizeHeight: 24,
    resizeQuality: "high",
  });
  const [canvas, person] = [new OffscreenCanvas(width, height), new ImageData(width, height)];
  for (const [i, number] of mask.data.entries()) person.data[4 * i + 3] = 255 * number;
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.putImageData(person, 0, 0);
  Object.assign(context, { globalCompositeOperation: "source-in" }).drawImage(picture, 0, 0);
  Object.assign(context, { globalCompositeOperation: "destination-over", imageSmoothingQuality: "high" });
  context.drawImage(small, 0, 0, width, height);
  return { frame: canvas.transferToImageBitmap() };
}

element("strength").oninput = await stage("../common/astronaut.jpg", blur, blurRoughly);

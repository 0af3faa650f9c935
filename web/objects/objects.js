import { element } from "../common/shell.js";
import { view } from "../common/viewer.js";
import { labelledBoxes } from "./labels.js";

/** MediaPipe's detector scarcely scores a person who fills much of a picture, but finds the same person from afar. */
const MEDIAPIPE_OPTIONS = { afar: { Person: true }, overlap: 0.45 };

const slider = element("threshold");
/** Whether the model is MediaPipe's, for which index.html has the threshold. */
let isUsual = Boolean(element("usual"));

const showThreshold = () => (element("least").textContent = slider.valueAsNumber.toFixed(2));

const refresh = await view({
  script: "objects.py",
  sample: "coffee.jpg",
  files: ["objects.tflite", "objects.txt"],
  options: () => ({ threshold: slider.valueAsNumber, ...(isUsual && MEDIAPIPE_OPTIONS) }),
  marks: labelledBoxes,
  onModel(isOwn, threshold) {
    isUsual &&= isOwn;
    if (isUsual) return;
    element("usual")?.remove();
    slider.value = threshold;
    showThreshold();
  },
});
slider.oninput = () => {
  showThreshold();
  refresh();
};
showThreshold();

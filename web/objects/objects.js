import { element } from "../common/shell.js";
import { view } from "../common/viewer.js";
import { labelledBoxes } from "./labels.js";
import { OVERLAP, withPeopleUpClose } from "./people.js";

const slider = element("threshold");
/** Whether the model is MediaPipe's, for which index.html has the threshold. */
let isUsual = Boolean(element("usual"));

const showThreshold = () => (element("least").textContent = slider.valueAsNumber.toFixed(2));

const refresh = await view({
  script: "objects.py",
  sample: "coffee.jpg",
  files: ["objects.tflite", "objects.txt"],
  find(ask, picture) {
    const threshold = slider.valueAsNumber;
    if (!isUsual) return ask(picture, { threshold });
    return withPeopleUpClose((view) => ask(view, { threshold, overlap: OVERLAP }), picture);
  },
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

import { element, make, settings, start } from "../common/shell.js";
import { stage } from "../common/stage.js";

const python = start(
  ["faces.py", "../common/vision.py", "../common/runner.py"],
  ["../models/face_detection_short_range.tflite"],
);

/** @param {number[][]} face */
function marks([[x, y], [right, bottom], ...features]) {
  const width = right - x;
  const dots = features.map(([cx, cy]) => make("svg:circle", { cx, cy, r: width / 45 }));
  return [make("svg:rect", { x, y, width, height: bottom - y, rx: width / 14 }), ...dots];
}

await stage("../common/astronaut.jpg", async (picture) => {
  const { faces, timing } = await python.call("find", picture, settings());
  element("count").textContent = faces.length;
  return { timing, marks: faces.flatMap(marks) };
});

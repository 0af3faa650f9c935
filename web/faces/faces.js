import { element, make, settings, start } from "../common/shell.js";
import { stage } from "../common/stage.js";

const python = start(["faces.py", "../common/runner.py"], ["../models/face_detection_full_range.tflite"]);

/** @param {{ box: number[], points: number[][] }} face */
function marks({ box: [x, y, right, bottom], points }) {
  const width = right - x;
  const dots = points.map(([cx, cy]) => make("svg:circle", { cx, cy, r: width / 45 }));
  return [make("svg:rect", { x, y, width, height: bottom - y, rx: width / 14 }), ...dots];
}

await stage("../common/astronaut.jpg", async (picture) => {
  const { faces, timing } = await python.call("find", picture, settings());
  element("count").textContent = faces.found.length;
  return { timing, marks: faces.found.flatMap(marks) };
});

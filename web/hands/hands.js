import { element, make, settings, start } from "../common/shell.js";
import { stage } from "../common/stage.js";

const python = start(
  ["hands.py", "../common/runner.py"],
  ["../models/palm_detection_full.tflite", "../models/hand_landmark_full.tflite"],
);

/** @param {{ points: number[][], lines: number[][] }} hand */
function marks({ points, lines }) {
  const r = Math.hypot(points[9][0] - points[0][0], points[9][1] - points[0][1]) / 32;
  const bones = lines.map((ends) => make("svg:polyline", { points: ends.map((i) => points[i]).join(" ") }));
  return [...bones, ...points.map(([cx, cy]) => make("svg:circle", { cx, cy, r }))];
}

await stage("hand.svg", async (picture) => {
  const { hands, timing } = await python.call("find", picture, settings());
  element("count").textContent = hands.found.length;
  return { timing, marks: hands.found.flatMap(marks) };
});

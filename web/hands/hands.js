import { element, make, settings, start } from "../common/shell.js";
import { stage } from "../common/stage.js";

/** The joints that each line goes through: the palm, and then the fingers from the thumb on. */
const BONES = [[0, 5, 9, 13, 17, 0], [0, 1, 2, 3, 4], ...[5, 9, 13, 17].map((i) => [i, i + 1, i + 2, i + 3])];

const python = start(
  ["hands.py", "../common/vision.py", "../common/runner.py"],
  ["../models/palm_detection_full.tflite", "../models/hand_landmark_full.tflite"],
);

/** @param {number[][]} joints */
function marks(joints) {
  const r = Math.hypot(joints[9][0] - joints[0][0], joints[9][1] - joints[0][1]) / 32;
  const lines = BONES.map((bone) => make("svg:polyline", { points: bone.map((i) => joints[i]).join(" ") }));
  return [...lines, ...joints.map(([cx, cy]) => make("svg:circle", { cx, cy, r }))];
}

await stage("hand.svg", async (picture) => {
  const { hands, timing } = await python.call("find", picture, settings());
  element("count").textContent = hands.length;
  return { timing, marks: hands.flatMap(marks) };
});

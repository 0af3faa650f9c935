import { afterExport } from "../common/first_answer.js";
import { element, make, settings, startAfter } from "../common/shell.js";
import { stage } from "../common/stage.js";

const python = startAfter(
  afterExport,
  ["hands.py", "../common/runner.py"],
  ["../models/palm_detection_full.tflite", "../models/hand_landmark_full.tflite"],
);

/** @param {{ points: number[][], lines: number[][] }} hand */
function marks({ points, lines }) {
  const r = Math.hypot(points[9][0] - points[0][0], points[9][1] - points[0][1]) / 32;
  const bones = lines.map((ends) => make("svg:polyline", { points: ends.map((i) => points[i]).join(" ") }));
  return [...bones, ...points.map(([cx, cy]) => make("svg:circle", { cx, cy, r }))];
}

/** @param {{ found: any[] }} answer */
function drawing({ found }) {
  element("count").textContent = found.length;
  return { marks: found.flatMap(marks) };
}

await stage(
  "hand.svg",
  async (picture, time) => {
    const { hands, timing } = await python.call("find", picture, time, settings());
    return { ...drawing(hands), timing };
  },
  async (task, picture) => drawing(await task.run(picture)),
);

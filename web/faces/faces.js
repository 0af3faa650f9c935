import { afterExport } from "../common/first_answer.js";
import { element, make, settings, startAfter } from "../common/shell.js";
import { stage } from "../common/stage.js";

const python = startAfter(
  afterExport,
  ["faces.py", "../common/runner.py"],
  ["../models/face_detection_full_range.tflite"],
);

/** @param {{ box: number[], points: number[][] }} face */
function marks({ box: [x, y, right, bottom], points }) {
  const width = right - x;
  const dots = points.map(([cx, cy]) => make("svg:circle", { cx, cy, r: width / 45 }));
  return [make("svg:rect", { x, y, width, height: bottom - y, rx: width / 14 }), ...dots];
}

/** @param {{ found: any[] }} answer */
function drawing({ found }) {
  element("count").textContent = found.length;
  return { marks: found.flatMap(marks) };
}

await stage(
  "../common/astronaut.jpg",
  async (picture) => {
    const { faces, timing } = await python.call("find", picture, settings());
    return { ...drawing(faces), timing };
  },
  async (task, picture) => drawing(await task.run(picture)),
);

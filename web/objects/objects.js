import { element, make } from "../common/shell.js";
import { view } from "../common/viewer.js";

await view({
  script: "objects.py",
  sample: "coffee.jpg",
  files: ["objects.tflite", "objects.txt"],
  marks(found, { width, height }) {
    const [x, y, right, bottom] = found.box;
    const { clientWidth, clientHeight } = element("photo");
    const size = 14 * Math.max(width / clientWidth, height / clientHeight); // the same on any screen
    const text = `${found.label} ${found.score.toFixed(2)}`;
    return [
      make("svg:rect", { x, y, width: right - x, height: bottom - y }),
      make("svg:text", { x: x + size / 2, y: y + size * 1.3, "font-size": size }, text),
    ];
  },
});

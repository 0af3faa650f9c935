import { element, settings, start } from "../common/shell.js";
import { stage } from "../common/stage.js";

const python = start(["blur.py", "../common/runner.py"], ["../models/selfie_segmentation.tflite"]);

element("strength").oninput = await stage("../common/astronaut.jpg", (picture) =>
  python.call("blur", picture, element("strength").valueAsNumber, settings()),
);

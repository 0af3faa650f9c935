import { view } from "../common/viewer.js";

await view({
  script: "classify.py",
  sample: "cat.jpg",
  files: ["classifier.tflite", "labels.txt"],
  ownRange: "imagenet",
});

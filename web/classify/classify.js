import { askForRange, offerRanges, range } from "../common/range.js";
import { element, provideModel, ranked, settings, start } from "../common/shell.js";
import { stage } from "../common/stage.js";

const python = start(["classify.py", "../common/vision.py", "../common/runner.py"]);

const refresh = await stage("cat.jpg", async (picture) => {
  const result = await python.call("classify", picture, range(), settings());
  element("ranking").replaceChildren(...ranked(result?.best ?? []));
  Object.assign(element("note"), { textContent: result?.note, hidden: !result?.note });
  askForRange(Boolean(result?.asks));
  return result?.asks ? undefined : result;
});
element("range").onchange = refresh;
await provideModel(python, ["classifier.tflite", "labels.txt"], async (model) => {
  // The site's own comes by its URL, and is a ResNet-18.
  if (model)
    offerRanges(await python.call("needs_range"), typeof model === "string" ? "imagenet" : undefined);
  refresh();
});

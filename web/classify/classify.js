import { backend, element, provideModel, ranked, start } from "../common/shell.js";
import { stage } from "../common/stage.js";

const python = start(["classify.py", "../common/vision.py", "../common/runner.py"]);

const refresh = await stage("cat.jpg", async (picture) => {
  const result = await python.call("classify", picture, element("range").value, backend());
  element("ranking").replaceChildren(...ranked(result?.best ?? []));
  Object.assign(element("note"), { textContent: result?.note, hidden: !result?.note });
  return result;
});
element("range").onchange = refresh;
await provideModel(python, ["classifier.tflite", "labels.txt"], refresh);

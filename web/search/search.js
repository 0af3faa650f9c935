import {
  element,
  provideModel,
  ranked,
  refresher,
  settings,
  showTiming,
  start,
  status,
} from "../common/shell.js";

const python = start(["search.py", "../common/runner.py"]);

const refresh = refresher(async () => {
  const query = element("query").value.trim();
  if (!query) {
    element("ranking").replaceChildren();
    return status("Waiting for something to look for", "waiting");
  }
  const sentences = element("sentences").value.match(/\S.*/g) ?? [];
  const result = await python.call("search", query, sentences, settings()).catch((error) => {
    element("ranking").replaceChildren();
    throw error;
  });
  if (!result) return;
  element("ranking").replaceChildren(...ranked(result.best));
  showTiming(result.timing);
});
element("query").oninput = element("sentences").oninput = refresh;
await provideModel(python, ["sentences.tflite", "vocabulary.txt"], refresh);

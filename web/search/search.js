import { element, provideModel, ranked, refresher, settings, showTiming, start } from "../common/shell.js";

const python = start(["search.py", "../common/runner.py"]);

const refresh = refresher(async () => {
  const sentences = element("sentences").value.match(/\S.*/g) ?? [];
  const result = await python.call("search", element("query").value, sentences, settings()).catch((error) => {
    element("ranking").replaceChildren();
    throw error;
  });
  if (!result) return;
  element("ranking").replaceChildren(...ranked(result.best));
  showTiming(result.timing);
});
element("query").oninput = element("sentences").oninput = refresh;
await provideModel(python, ["sentences.tflite", "vocabulary.txt"], refresh);

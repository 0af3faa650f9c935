import { afterExport, answerFirst } from "../common/first_answer.js";
import {
  element,
  provideModel,
  ranked,
  refresher,
  settings,
  showTiming,
  startAfter,
  status,
} from "../common/shell.js";

const python = startAfter(afterExport, ["search.py", "../common/runner.py"]);
let hasModel = false;

/** @returns {{ query: string, sentences: string[] }} */
const asked = () => ({
  query: element("query").value.trim(),
  sentences: element("sentences").value.match(/\S.*/g) ?? [],
});

const refresh = refresher(async () => {
  if (!hasModel) return;
  const { query, sentences } = asked();
  if (!query) {
    element("ranking").replaceChildren();
    return status("Waiting for something to look for", "waiting");
  }
  const result = await python.call("search", query, sentences, settings()).catch((error) => {
    element("ranking").replaceChildren();
    throw error;
  });
  if (!result) return;
  element("ranking").replaceChildren(...ranked(result.best));
  showTiming(result.timing);
});
element("query").oninput = element("sentences").oninput = refresh;

answerFirst(async (task) => {
  const { query, sentences } = asked();
  if (!query) return false;
  /** @type {(text: string) => Promise<Float32Array>} */
  const embed = async (text) => (await task.run(text)).vectors.data;
  const [wanted, ...vectors] = await Promise.all([query, ...sentences].map(embed));
  /** @type {[string, number][]} */
  const scores = sentences.map((text, i) => [text, vectors[i].reduce((sum, x, j) => sum + x * wanted[j], 0)]);
  element("ranking").replaceChildren(...ranked(scores.sort((a, b) => b[1] - a[1]).slice(0, 5)));
  return true;
});
provideModel(["sentences.tflite", "vocabulary.txt"], () => {
  hasModel = true;
  refresh();
});
